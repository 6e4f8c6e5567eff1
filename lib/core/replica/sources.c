/* Chooses which server of a list a replica follows. */
#include "core/replica/sources.h"

/* From worst to best. */
enum rank {
    RANK_EXCLUDED,
    RANK_UNKNOWN_EPOCH,
    RANK_UNREACHABLE, /* the subscription may outlast the connection that watches the term */
    RANK_PUBLISHING,
};

int fs_source_receive(struct source *source, const struct frame *frame, struct error *error)
{
    if (frame->type != FRAME_TERM)
        return fs_frame_reject(frame, "only a term was asked for", error);
    struct term term = {frame->term.number, frame->term.epoch};
    *source = term.epoch != 0 ? (struct source){SOURCE_PUBLISHING, term, frame->term.deposed_by}
                              : (struct source){SOURCE_IDLE};
    return 0;
}

static enum rank rank_of(const struct sources *sources, size_t index, const struct fence *fence)
{
    const struct source *source = &sources->each[index];
    if (source->state == SOURCE_WITHOUT_TERMS)
        return fence->highest.number == 0 ? RANK_UNKNOWN_EPOCH : RANK_EXCLUDED;
    if (source->term.epoch == 0 || fence_excludes(fence, source->term))
        return RANK_EXCLUDED;
    if (source->state == SOURCE_PUBLISHING)
        return RANK_PUBLISHING;
    return index == sources->chosen ? RANK_UNREACHABLE : RANK_EXCLUDED;
}

void fs_sources_choose(struct sources *sources, struct fence *fence)
{
    for (size_t i = 0; i < sources->count; i++)
        if (sources->each[i].state == SOURCE_PUBLISHING)
            fs_fence_hear(fence, sources->each[i].term);
    size_t best = NO_SOURCE;
    enum rank best_rank = RANK_EXCLUDED;
    for (size_t i = 0; i < sources->count; i++) {
        enum rank rank = rank_of(sources, i, fence);
        if (rank != RANK_EXCLUDED &&
            (rank > best_rank || (rank == best_rank && i == sources->chosen))) {
            best = i;
            best_rank = rank;
        }
    }
    sources->chosen = best;
}

size_t fs_sources_find_conflict(const struct sources *sources, const struct fence *fence)
{
    for (size_t i = 0; i < sources->count; i++)
        if (sources->each[i].state == SOURCE_PUBLISHING &&
            terms_conflict(sources->each[i].term, fence->highest))
            return i;
    return NO_SOURCE;
}

struct term fs_sources_term_to_tell(const struct sources *sources, const struct fence *fence,
                                    size_t index)
{
    size_t conflicting = fs_sources_find_conflict(sources, fence);
    return conflicting != NO_SOURCE && terms_are_equal(sources->each[index].term, fence->highest)
               ? sources->each[conflicting].term
               : fence->highest;
}
