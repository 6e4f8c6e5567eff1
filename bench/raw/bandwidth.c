/* Measures bandwidth with streams of messages, each from a source to a sink over a connection of
 * its own.
 *
 * Messages go in batches. After a batch is written, or ready to be read, the source sends a
 * notification. The sink acknowledges each batch with one, once it has the bytes. So the window
 * counts what the sink does not have yet, and the source's clock stops only when the sink has it
 * all. */
#include "bench/raw/data_path.h"

#include "system/process.h"

#include <stdlib.h>

/* Because a batch's size is rounded down, almost twice as many can be in flight. */
#define BATCHES_IN_WINDOW 4

_Static_assert(2 * BATCHES_IN_WINDOW <= NOTIFY_DEPTH,
               "their notifications and an end marker all find a receive");

/* The counters are in messages, and are not reset after the warm-up. */
struct stream {
    struct connection *connection;
    uint64_t offered;   /* source: sent, written or ready; sink: announced */
    uint64_t notified;  /* those that this side has sent a notification for */
    uint64_t delivered; /* source: acknowledged; sink: received and checked */
    uint64_t requested; /* by reads */
    uint64_t read_done_at[WINDOW_LIMIT];
    uint64_t before; /* `delivered` when this phase began */
    bool has_ended;
    bool awaits_client;
};

struct streams {
    struct data_path *path;
    size_t count;
    size_t batch;
    int64_t began;
    int64_t stop_time;
    struct stream all[CONNECTION_LIMIT];
};

static bool is_source(const struct stream *stream)
{
    return stream->connection->out.count > 0;
}

static bool has_room(const struct stream *stream)
{
    return fs_endpoint_transmit_room(stream->connection->endpoint) > 0;
}

static int fail_out_of_step(struct error *error)
{
    return FAIL(error, FABSYNC_EPROTOCOL,
                "an unexpected message arrived; run fabsync diag interop");
}

static int drive_source(const struct streams *streams, struct stream *stream, struct error *error)
{
    struct data_path *path = streams->path;
    const struct measurement *measurement = path->measurement;
    struct connection *connection = stream->connection;
    const uint8_t *unused;
    if (stream->awaits_client && connection_take(path, connection, &unused) == ARRIVED_NOTHING)
        return 0;
    stream->awaits_client = false;
    while (connection_take(path, connection, &unused) != ARRIVED_NOTHING)
        stream->delivered += streams->batch;
    if (stream->delivered > stream->offered)
        return fail_out_of_step(error);
    connection_refill(path, connection);

    while (!stream->has_ended && has_room(stream)) {
        if (stream->offered - stream->notified == streams->batch) {
            if (measurement->op != RAW_SEND)
                connection_notify(path, connection);
            stream->notified = stream->offered;
            /* Return, so that other streams and this one's acknowledgements are served. */
            return 0;
        }
        if (stream->offered == stream->notified && stream->offered > stream->before &&
            path->now >= streams->stop_time) {
            connection_send_end(path, connection);
            stream->has_ended = true;
        } else if (stream->offered - stream->delivered < measurement->window) {
            uint64_t number = stream->offered++;
            int result = payload_make(&path->payload, &connection->out.seal, number,
                                      slot_at(&connection->out, number), error);
            if (result != 0)
                return result;
            if (measurement->op != RAW_READ)
                connection_post(path, connection, number);
        } else {
            break;
        }
    }
    return 0;
}

static int deliver(const struct data_path *path, struct stream *stream, const uint8_t *bytes,
                   struct error *error)
{
    return payload_check(&path->payload, &stream->connection->in.seal, stream->delivered++, bytes,
                         error);
}

static int receive_from_source(const struct streams *streams, struct stream *stream,
                               struct error *error)
{
    const struct data_path *path = streams->path;
    bool is_sent = path->measurement->op == RAW_SEND;
    const uint8_t *bytes;
    int result = 0;
    for (enum arrival arrival;
         result == 0 && !stream->has_ended &&
         (arrival = connection_take(path, stream->connection, &bytes)) != ARRIVED_NOTHING;) {
        stream->has_ended = arrival == ARRIVED_END;
        if (!stream->has_ended)
            stream->offered += is_sent ? 1 : streams->batch;
        if (!stream->has_ended && is_sent)
            result = deliver(path, stream, bytes, error);
    }
    connection_refill(path, stream->connection);
    if (result == 0 && stream->offered - stream->notified > path->measurement->window)
        return fail_out_of_step(error);
    return result;
}

static bool has_landed(const struct data_path *path, const struct stream *stream)
{
    if (path->measurement->op != RAW_READ)
        return stream->delivered < stream->offered;
    return stream->delivered < stream->requested &&
           stream->read_done_at[stream->delivered % WINDOW_LIMIT] <=
               fs_endpoint_transmitted(stream->connection->endpoint);
}

static int drive_sink(const struct streams *streams, struct stream *stream, struct error *error)
{
    const struct data_path *path = streams->path;
    struct connection *connection = stream->connection;
    int result = receive_from_source(streams, stream, error);
    if (result != 0)
        return result;
    while (path->measurement->op == RAW_READ && stream->requested < stream->offered &&
           has_room(stream)) {
        connection_post(path, connection, stream->requested);
        stream->read_done_at[stream->requested++ % WINDOW_LIMIT] = connection->posted;
    }
    while (result == 0) {
        if (stream->delivered - stream->notified >= streams->batch && has_room(stream)) {
            connection_notify(path, connection);
            stream->notified += streams->batch;
        } else if (has_landed(path, stream)) {
            result = deliver(path, stream, slot_at(&connection->in, stream->delivered), error);
        } else {
            break;
        }
    }
    return result;
}

static bool is_over(const struct stream *stream)
{
    return stream->has_ended && stream->delivered == stream->offered &&
           stream->notified == stream->offered &&
           fs_endpoint_transmitted(stream->connection->endpoint) == stream->connection->posted;
}

/* Waits for the other side, so that both start together with nothing in flight. */
static int start_together(struct data_path *path, struct error *error)
{
    int result = channel_send(path->run->channel, message_new("go"), error);
    if (result == 0)
        result = run_expect(path->run, "go", NULL, error);
    path->now = path->moved_at = fs_now();
    return result;
}

/* What a turn over all streams found. */
struct turn {
    size_t sources; /* that are not over */
    size_t sinks;
    bool is_idle;
};

static int drive_all(struct streams *streams, struct turn *turn, struct error *error)
{
    *turn = (struct turn){.is_idle = true};
    for (struct stream *stream = streams->all; stream < streams->all + streams->count; stream++) {
        uint64_t notified = stream->notified;
        int result = (is_source(stream) ? drive_source : drive_sink)(streams, stream, error);
        if (result != 0)
            return result;
        turn->is_idle &= stream->notified == notified;
        *(is_source(stream) ? &turn->sources : &turn->sinks) += !is_over(stream);
    }
    return 0;
}

/* The messages of this phase that have arrived, from this side's sources or at its sinks. */
static uint64_t count_delivered(const struct streams *streams, bool of_sources)
{
    uint64_t count = 0;
    for (size_t i = 0; i < streams->count; i++)
        if (is_source(&streams->all[i]) == of_sources)
            count += streams->all[i].delivered - streams->all[i].before;
    return count;
}

static void end_interval(const struct streams *streams, struct series *series)
{
    uint64_t size = streams->path->measurement->size;
    const uint64_t bytes[END_TOTAL] = {count_delivered(streams, true) * size,
                                       count_delivered(streams, false) * size};
    series_add_point(series, fs_now(), bytes);
}

/* `series` may be NULL. */
static int run_phase(struct streams *streams, int64_t duration, struct series *series,
                     struct totals *totals, struct error *error)
{
    struct data_path *path = streams->path;
    for (size_t i = 0; i < streams->count; i++) {
        streams->all[i].has_ended = false;
        streams->all[i].before = streams->all[i].delivered;
    }
    int result = start_together(path, error);
    if (result != 0)
        return result;
    int64_t cpu_before = process_cpu_time();
    streams->began = path->now;
    streams->stop_time = path->now + duration;
    *totals = (struct totals){0};
    if (series != NULL)
        series_begin_sample(series, path->now, duration);
    for (struct turn turn; result == 0 && (result = drive_all(streams, &turn, error)) == 0;) {
        if (turn.sources == 0 && totals->elapsed == 0)
            totals->elapsed = fs_now() - streams->began;
        if (turn.sources + turn.sinks == 0)
            break;
        if (series != NULL && path->now >= series->due)
            end_interval(streams, series);
        if (series != NULL)
            path->next_check = MIN(path->next_check, series->due);
        result = data_path_step(path, turn.is_idle, error);
    }
    totals->cpu = process_cpu_time() - cpu_before;
    totals->delivered = count_delivered(streams, true);
    if (series != NULL)
        end_interval(streams, series);
    return result;
}

/* On each stream that comes from the peer, the client sends first. See `client_sends_first`. */
static void send_first_message(struct streams *streams)
{
    const struct data_path *path = streams->path;
    for (struct stream *stream = streams->all; stream < streams->all + streams->count; stream++) {
        if (path->run->is_peer)
            stream->awaits_client = is_source(stream);
        else if (!is_source(stream))
            connection_notify(path, stream->connection);
    }
}

/* For free(). NULL if memory ran out. */
static struct streams *new_streams(struct data_path *path)
{
    struct streams *streams = calloc(1, sizeof *streams);
    if (streams == NULL)
        return NULL;
    streams->path = path;
    streams->count = path->connection_count;
    streams->batch = MAX(path->measurement->window / BATCHES_IN_WINDOW, 1);
    for (size_t i = 0; i < CONNECTION_LIMIT; i++)
        streams->all[i].connection = &path->connections[i];
    return streams;
}

int run_streams(struct data_path *path, struct readings *readings, struct error *error)
{
    const struct measurement *measurement = path->measurement;
    struct streams *streams = new_streams(path);
    if (streams == NULL)
        return FAIL_NO_MEMORY(error);
    if (measurement->client_sends_first)
        send_first_message(streams);
    int result = measurement->warmup > 0
                     ? run_phase(streams, measurement->warmup, NULL, &readings->own, error)
                     : 0;
    if (result == 0)
        result = run_phase(streams, measurement->duration, readings->series, &readings->own, error);
    free(streams);
    return result;
}

/* ---- The stream beside a ping-pong ---- */

int load_start(struct data_path *path, struct error *error)
{
    struct streams *streams = path->load->streams = new_streams(&path->load->path);
    if (streams == NULL)
        return FAIL_NO_MEMORY(error);
    /* It stops by itself in the end, or its completions would hide a ping-pong that has stalled. */
    streams->began = fs_now();
    streams->stop_time = streams->began + path->measurement->warmup + path->measurement->duration +
                         path->run->timeout;
    return 0;
}

static int drive_load(struct data_path *path, struct turn *turn, struct error *error)
{
    path->load->path.now = path->now;
    return drive_all(path->load->streams, turn, error);
}

int load_step(struct data_path *path, struct error *error)
{
    struct turn turn = {.is_idle = true};
    int result = path->load != NULL ? drive_load(path, &turn, error) : 0;
    return result != 0 ? result : data_path_step(path, turn.is_idle, error);
}

int load_finish(struct data_path *path, struct totals *totals, struct error *error)
{
    struct streams *streams = path->load->streams;
    struct turn turn;
    int result;
    streams->stop_time = 0;
    while ((result = drive_load(path, &turn, error)) == 0 && turn.sources + turn.sinks > 0 &&
           (result = data_path_step(path, turn.is_idle, error)) == 0)
        continue;
    *totals = (struct totals){count_delivered(streams, true), fs_now() - streams->began};
    return result;
}
