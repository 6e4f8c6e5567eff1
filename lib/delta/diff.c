/* Walks the new version, comparing it with the old one at the shift that matched last. Where that
 * fails, an anchor may give another shift. Anchors are positions of the old version that have the
 * highest rank of their neighbourhood, and so can be recognised in the new one. */
#include "delta/diff.h"

#include "base/hash.h"
#include "delta/compare.h"
#include "delta/rank.h"

#include <stdlib.h>

#define GRANULE ((uint64_t)64)
#define PAGE (4 * KIB)
/* Fewer bytes cost less to send than to move. */
#define SHORTEST_MOVE 256

#define ANCHOR_WINDOW 256
#define FINGERPRINTED 64
#define ANCHOR_REACH (ANCHOR_WINDOW + FINGERPRINTED)
#define ANCHOR_BATCH 32
/* An entry of the table has 1 + an offset, and above that some bits of its fingerprint. */
#define OFFSET_MASK (((uint64_t)1 << 48) - 1)

/* Anchors are looked for in bursts of two spacings. The pause after each is an eighth of the bytes
 * that have differed since the last move, up to this many spacings. */
#define PAUSE_SPACINGS 256

/* A walk in strides misses the cache at each one, so it fetches this many ahead. */
#define STRIDES_AHEAD 8

struct differ {
    struct reader old;
    struct reader new;
    struct diff *diff;

    struct move current;     /* from its first match to its last; it may span changed bytes */
    uint64_t previous_shift; /* of the move before */
    uint64_t floor;          /* the first difference since `current` began */

    uint64_t *anchors; /* made when they are first needed */
    uint64_t anchor_mask;
    uint64_t spacing;
    uint64_t missed;      /* bytes that have differed since `current` began */
    uint64_t burst_start; /* as a value of `missed` */
};

/* ---- Comparing ---- */

static void prefetch(struct reader version, uint64_t at, uint64_t length)
{
    if (!range_fits(at, length, version.left))
        return;
    for (uint64_t line = 0; line < length; line += CACHE_LINE)
        __builtin_prefetch(version.at + at + line);
}

static uint64_t equal_after(const uint8_t *a, const uint8_t *b, uint64_t limit)
{
    uint64_t equal = 0;
    while (limit - equal >= PAGE && memcmp(a + equal, b + equal, PAGE) == 0)
        equal += PAGE;
    while (limit - equal >= 32 && memcmp(a + equal, b + equal, 32) == 0)
        equal += 32;
    while (equal < limit && a[equal] == b[equal])
        equal++;
    return equal;
}

static uint64_t equal_before(const uint8_t *a, const uint8_t *b, uint64_t limit)
{
    uint64_t equal = 0;
    while (limit - equal >= 32 && memcmp(a - equal - 32, b - equal - 32, 32) == 0)
        equal += 32;
    while (equal < limit && *(a - equal - 1) == *(b - equal - 1))
        equal++;
    return equal;
}

/* The longest match at that shift that begins at or after `floor` and has a granule's length from
 * `at` on, or all that is left. It is empty if there is none. */
static struct move match_around(const struct differ *differ, uint64_t at, uint64_t shift,
                                uint64_t floor)
{
    uint64_t source = at + shift;
    if (source >= differ->old.left)
        return (struct move){0};
    const uint8_t *old = differ->old.at + source;
    const uint8_t *new = differ->new.at + at;
    uint64_t limit = MIN(differ->old.left - source, differ->new.left - at);
    if (memcmp(old, new, MIN(limit, GRANULE)) != 0)
        return (struct move){0};
    uint64_t before = equal_before(old, new, MIN(source, at - floor));
    return (struct move){at - before, source - before, before + equal_after(old, new, limit)};
}

/* ---- Anchors ---- */

static uint64_t *entry_for(const struct differ *differ, uint64_t fingerprint)
{
    for (uint64_t slot = fingerprint;; slot++) {
        uint64_t *entry = &differ->anchors[slot & differ->anchor_mask];
        if (*entry == 0 || (*entry & ~OFFSET_MASK) == (fingerprint & ~OFFSET_MASK))
            return entry;
    }
}

/* Finds several before it enters them, so that the table's cache misses overlap. Returns where to
 * go on. */
static uint64_t add_anchors(struct differ *differ, uint64_t at)
{
    uint64_t offsets[ANCHOR_BATCH];
    uint64_t fingerprints[ANCHOR_BATCH];
    size_t count = 0;
    for (; count < ANCHOR_BATCH && at + ANCHOR_REACH <= differ->old.left; at += differ->spacing) {
        prefetch(differ->old, at + STRIDES_AHEAD * differ->spacing, ANCHOR_REACH);
        struct peak peak = fs_highest_rank(differ->old.at + at, ANCHOR_WINDOW);
        if (peak.rank == 0)
            continue;
        offsets[count] = at + peak.offset;
        fingerprints[count] = XXH3_64bits(differ->old.at + offsets[count], FINGERPRINTED);
        __builtin_prefetch(&differ->anchors[fingerprints[count++] & differ->anchor_mask], 1);
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t *entry = entry_for(differ, fingerprints[i]);
        if (*entry == 0)
            *entry = (fingerprints[i] & ~OFFSET_MASK) | (offsets[i] + 1);
    }
    return at;
}

static bool make_anchors(struct differ *differ)
{
    uint64_t entries = 1;
    while (entries <= 2 * (differ->old.left / differ->spacing + 1))
        entries *= 2;
    differ->anchors = calloc(entries, sizeof *differ->anchors);
    if (differ->anchors == NULL)
        return false;
    differ->anchor_mask = entries - 1;
    for (uint64_t at = 0; at + ANCHOR_REACH <= differ->old.left;)
        at = add_anchors(differ, at);
    return true;
}

static bool is_in_burst(struct differ *differ)
{
    if (differ->missed >= differ->burst_start + 2 * differ->spacing)
        differ->burst_start =
            differ->missed + MIN(differ->missed / 8, PAUSE_SPACINGS * differ->spacing);
    return differ->missed >= differ->burst_start;
}

/* If the granule at `at` has an anchor, that is nearly always its position of the highest rank. */
static struct move match_anchor(struct differ *differ, uint64_t at)
{
    bool is_worth_it = differ->anchors != NULL || differ->missed >= SHORTEST_MOVE;
    if (!is_worth_it || at + GRANULE + FINGERPRINTED > differ->new.left ||
        (differ->anchors == NULL && !make_anchors(differ)))
        return (struct move){0};
    at += fs_highest_rank(differ->new.at + at, GRANULE).offset;
    uint64_t entry = *entry_for(differ, XXH3_64bits(differ->new.at + at, FINGERPRINTED));
    if (entry == 0)
        return (struct move){0};
    return match_around(differ, at, (entry & OFFSET_MASK) - 1 - at, differ->floor);
}

/* ---- The walk ---- */

static bool is_new_move(const struct differ *differ, struct move match)
{
    return match.length >= SHORTEST_MOVE && move_shift(match) != move_shift(differ->current);
}

/* After a short stretch from elsewhere, the data most likely goes on as it did before. */
static struct move match_at_other_shift(struct differ *differ, uint64_t at, bool tries_anchors)
{
    const uint64_t shifts[] = {differ->previous_shift, 0};
    for (size_t i = 0; i < COUNT_OF(shifts); i++) {
        if (shifts[i] == move_shift(differ->current))
            continue;
        struct move match = match_around(differ, at, shifts[i], differ->floor);
        if (is_new_move(differ, match))
            return match;
    }
    struct move match = tries_anchors ? match_anchor(differ, at) : (struct move){0};
    return is_new_move(differ, match) ? match : (struct move){0};
}

/* The next match after a difference at `from`, or an empty one at the end. Far into a stretch that
 * differs it looks at a granule of each page only, since a match is then extended backwards. */
static struct move next_match(struct differ *differ, uint64_t from)
{
    for (uint64_t at = from - from % GRANULE; at < differ->new.left;) {
        struct move match = {0};
        if (at >= from)
            match = match_around(differ, at, move_shift(differ->current), from);
        bool tries_anchors = is_in_burst(differ);
        if (match.length == 0)
            match = match_at_other_shift(differ, MAX(at, from), tries_anchors);
        if (match.length > 0)
            return match;
        uint64_t stride = MIN((at + GRANULE - from) / 16, PAGE);
        /* A stride must not pass over the next burst. */
        uint64_t step = tries_anchors ? GRANULE : MIN(stride, differ->burst_start - differ->missed);
        step = round_up(MAX(step, 1), GRANULE);
        uint64_t ahead = at + STRIDES_AHEAD * step;
        prefetch(differ->new, ahead, GRANULE);
        prefetch(differ->old, ahead + move_shift(differ->current), GRANULE);
        at += step;
        differ->missed += step;
    }
    return (struct move){.target = differ->new.left};
}

static void end_move(struct differ *differ, uint64_t limit)
{
    struct move move = differ->current;
    move.length = MIN(move.length, limit - move.target);
    if (move.length > 0 && move_shift(move) != 0 && !fs_script_add(&differ->diff->moves, move))
        fs_block_set_add(&differ->diff->differing, move_target(move));
}

static void begin_move(struct differ *differ, struct move match)
{
    end_move(differ, match.target);
    /* It may reach back over bytes that differed at the shift before. */
    fs_block_set_remove_inside(&differ->diff->differing, move_target(match));
    differ->previous_shift = move_shift(differ->current);
    differ->current = match;
    differ->floor = move_target(match).end;
    differ->missed = differ->burst_start = 0;
}

void fs_diff(struct diff *diff, struct reader old, struct reader new)
{
    *diff = (struct diff){0};
    fs_block_set_reset(&diff->differing, new.left);
    struct differ differ = {old, new, diff, .spacing = ANCHOR_WINDOW};
    /* Any stretch as long as the size's square root has two anchors or more. */
    while (16 * differ.spacing * differ.spacing <= old.left)
        differ.spacing *= 2;
    differ.floor = differ.current.length = equal_after(old.at, new.at, MIN(old.left, new.left));

    for (uint64_t at = differ.floor; at < new.left;) {
        struct move match = next_match(&differ, at);
        fs_block_set_add(&diff->differing, (struct range){at, match.target});
        if (match.length > 0 && move_shift(match) == move_shift(differ.current))
            differ.current.length = move_target(match).end - differ.current.target;
        else if (match.length > 0)
            begin_move(&differ, match);
        at = move_target(match).end;
    }
    end_move(&differ, new.left);
    free(differ.anchors);
}

void fs_diff_changed_in_place(const struct diff *diff, struct reader old, struct reader new,
                              struct block_set *changed)
{
    fs_block_set_reset(changed, old.left);
    fs_block_set_merge(changed, &diff->differing);
    fs_block_set_add(changed, (struct range){new.left, old.left});
    for (size_t i = 0; i < diff->moves.count; i++) {
        struct range target = move_target(diff->moves.moves[i]);
        for (struct range run = {target.start, target.start};
             fs_next_difference(old.at, new.at, MIN(target.end, old.left), PAGE, &run);)
            fs_block_set_add(changed, run);
    }
}

void fs_diff_free(struct diff *diff)
{
    fs_script_free(&diff->moves);
    fs_block_set_free(&diff->differing);
}
