/* One sweep over a debt: windows for long extents, packing for the rest. */
#include "core/pass_internal.h"

#define PREFETCHED (8 * CACHE_LINE)
#define NO_SEEK UINT64_MAX

void fs_pass_start(struct pass *pass, struct debt *debt, uint64_t version, bool staged)
{
    assert(debt_bytes(&pass->debt) == 0 && pass->window_count == 0);
    struct debt empty = pass->debt;
    pass->debt = *debt;
    *debt = empty;
    fs_block_set_reset(&debt->ranges, pass->debt.ranges.size);
    fs_block_set_reset(&pass->sent, pass->debt.ranges.size);
    while (pass->sent.shift < pass->debt.ranges.shift)
        fs_block_set_coarsen(&pass->sent);
    pass->version = version;
    pass->staged = staged;
    pass->total = debt_bytes(&pass->debt);
    pass->moved = 0;
    pass->begun = false;
    pass->windows_denied = false;
    pass->cursor = 0;
    pass->seek = NO_SEEK;
    pass->missed_count = 0;
}

void fs_pass_settle(struct pass *pass, struct range range)
{
    fs_block_set_remove(&pass->debt.ranges, range);
    if (pass->staged)
        fs_block_set_add(&pass->sent, range);
}

static bool is_drained(const struct pass *pass)
{
    return pass->window_count == 0 && pass->pieces_done == pass->pieces_posted &&
           pass->span_count == 0;
}

/* The cursor goes back only when nothing is under way, so that no byte is sent twice. */
bool fs_pass_steer(struct pass *pass)
{
    struct range ahead = {pass->cursor, UINT64_MAX};
    if (pass->seek == NO_SEEK && !fs_block_set_overlaps(&pass->debt.ranges, ahead))
        pass->seek = 0;
    if (pass->seek == NO_SEEK)
        return true;
    if (pass->seek < pass->cursor && !is_drained(pass))
        return false;
    pass->cursor = pass->seek;
    pass->seek = NO_SEEK;
    return true;
}

static bool next_run(const struct pass *pass, uint64_t limit, struct range *run)
{
    return fs_block_set_first(&pass->debt.ranges, (struct range){pass->cursor, UINT64_MAX}, limit,
                              run);
}

static bool suits_window(const struct pass *pass, const struct tuning *tuning, struct range run)
{
    return !pass->windows_denied && range_length(run) >= tuning->window_min;
}

static void ask_for_windows(struct pass *pass, const struct tuning *tuning, struct output *output)
{
    struct range run;
    while (pass->window_count < WINDOW_LIMIT && next_run(pass, tuning->window_max, &run) &&
           suits_window(pass, tuning, run)) {
        SEND_FRAME(&output->message, FRAME_WANT, .want = {run.start, range_length(run)});
        pass->windows[pass->window_count++] = (struct window){.range = run, .cursor = run.start};
        pass->cursor = run.end;
    }
}

struct range fs_pass_cut(const struct pass *pass, struct range run, uint64_t room)
{
    if (range_length(run) > room)
        run.end = run.start + room - room % block_set_granule(&pass->debt.ranges);
    return run;
}

/* Bytes that the writer may be storing into must not be read. Only a pass without a version has
 * any, and the commit will have them sent again, so anything can go in their place. */
void fs_pass_pack(struct pass *pass, const struct publisher *publisher, struct range run,
                  struct writer *records)
{
    const struct transaction *open = &publisher->transaction;
    if (pass->version != 0 || !fs_transaction_overlaps(open, run)) {
        record_write(records, run, publisher->data + run.start);
    } else {
        uint8_t *bytes = records->at + RECORD_HEADER_SIZE;
        fs_transaction_copy_around(open, publisher->data, run, bytes);
        record_write(records, run, bytes);
    }
    fs_pass_settle(pass, run);
    pass->moved += range_length(run);
}

/* The processor cannot guess where a scattered run starts, but does read on from there. */
static void prefetch_next_run(const struct pass *pass, const uint8_t *data)
{
    struct range run;
    if (next_run(pass, PREFETCHED, &run))
        for (uint64_t at = run.start; at < run.end; at += CACHE_LINE)
            __builtin_prefetch(data + at);
}

static void pack_runs(struct pass *pass, const struct publisher *publisher, struct writer *records)
{
    const struct tuning *tuning = &publisher->tuning;
    struct range run;
    while (record_room(records) > 0 &&
           next_run(pass, MAX(records->left, tuning->window_min), &run) &&
           !suits_window(pass, tuning, run)) {
        run = fs_pass_cut(pass, run, record_room(records));
        if (run.start == run.end)
            return;
        pass->cursor = run.end;
        prefetch_next_run(pass, publisher->data);
        fs_pass_pack(pass, publisher, run, records);
    }
}

static void forget_window(struct pass *pass, size_t index)
{
    pass->window_count--;
    memmove(&pass->windows[index], &pass->windows[index + 1],
            (pass->window_count - index) * sizeof pass->windows[0]);
}

static void write_piece(struct pass *pass, const uint8_t *data, struct range run,
                        struct output *output)
{
    struct window *window = &pass->windows[0];
    struct range piece = fs_pass_cut(pass, run, output->slot_size);
    output->write.source = data + piece.start;
    output->write.length = range_length(piece);
    output->write.extent = range_length(run);
    output->write.target = window->grant;
    output->write.target.address += piece.start - window->range.start;
    SEND_FRAME(&output->message, FRAME_PLACED, .placed = {piece.start, range_length(piece)});
    pass->pieces[pass->pieces_posted++ % PIECE_LIMIT] = piece;
    pass->moved += range_length(piece);
    window->cursor = piece.end;
}

static void fill_windows(struct pass *pass, const uint8_t *data, struct output *output)
{
    while (pass->granted_count > 0) {
        struct range run;
        struct range rest = {pass->windows[0].cursor, pass->windows[0].range.end};
        if (!fs_block_set_first(&pass->debt.ranges, rest, UINT64_MAX, &run)) {
            SEND_FRAME(&output->message, .type = FRAME_RELEASE);
            forget_window(pass, 0);
            pass->granted_count--;
        } else if (output->write.length == 0 &&
                   pass->pieces_posted - pass->pieces_done < PIECE_LIMIT) {
            write_piece(pass, data, run, output);
        } else {
            return;
        }
    }
}

bool fs_pass_output(struct pass *pass, struct publisher *publisher, const struct supply *supply,
                    struct output *output)
{
    if (!pass->begun)
        SEND_FRAME(&output->message, FRAME_BEGIN, .begin = {pass->debt.ranges.size, pass->total});
    pass->begun = true;
    pass->is_starved = false;

    /* Kept bytes go first: they tie up the budget. */
    struct writer records = fs_output_pack(output, supply->ring);
    pass->moved += fs_debt_pack_kept(&pass->debt, &records, pass->staged ? &pass->sent : NULL);
    bool in_spans = supply->in_spans || pass->missed_count > 0;
    if (in_spans) {
        fs_pass_send_span(pass, publisher, supply, records, output);
    } else {
        if (fs_pass_steer(pass))
            pack_runs(pass, publisher, &records);
        fs_output_send_packed(output, supply->ring, records);
    }
    fill_windows(pass, publisher->data, output);
    if (!in_spans && fs_pass_steer(pass))
        ask_for_windows(pass, &publisher->tuning, output);

    if (debt_bytes(&pass->debt) > 0 || !is_drained(pass))
        return false;
    SEND_FRAME(&output->message, FRAME_END, .end = {pass->version});
    fs_block_set_reset(&pass->sent, pass->sent.size);
    return true;
}

int fs_pass_on_grant(struct pass *pass, const struct frame *frame, struct error *error)
{
    if (pass->granted_count == pass->window_count)
        return fs_frame_reject(frame, "no window was asked for", error);
    if (frame->grant.granted) {
        pass->windows[pass->granted_count++].grant =
            (struct grant){frame->grant.address, frame->grant.key};
    } else {
        forget_window(pass, pass->granted_count);
        pass->windows_denied = true;
    }
    return 0;
}

void fs_pass_on_written(struct pass *pass)
{
    assert(pass->pieces_done < pass->pieces_posted);
    fs_pass_settle(pass, pass->pieces[pass->pieces_done++ % PIECE_LIMIT]);
}

void fs_pass_hurry(struct pass *pass, uint64_t offset)
{
    pass->seek = offset - offset % block_set_granule(&pass->debt.ranges);
}

void fs_pass_abandon(struct pass *pass, struct block_set *owed)
{
    pass->version = 0;
    fs_debt_drop_kept(&pass->debt, owed);
    if (!pass->staged)
        return;
    fs_block_set_merge(owed, &pass->sent);
    fs_block_set_merge(owed, &pass->debt.ranges);
    fs_block_set_reset(&pass->debt.ranges, pass->debt.ranges.size);
}

void fs_pass_free(struct pass *pass)
{
    fs_debt_free(&pass->debt);
    fs_block_set_free(&pass->sent);
}
