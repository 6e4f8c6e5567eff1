/* What each step of `bench replicate` does and measures, at the client. */
#include "bench/replicate/steps.h"

#include "bench/replicate/publisher.h"
#include "os/os.h"
#include "system/process.h"

/* A kernel may keep this much of what is freed for one CPU's own use. */
#define PER_CPU_FREE_LISTS (1024 * MIB)

static double per_second(double count, int64_t elapsed)
{
    return count * (double)SECOND / (double)elapsed;
}

/* The sum over all replicas, each of which received `bytes`. */
static double throughput(const struct repetition *repetition, uint64_t bytes, int64_t elapsed)
{
    return per_second((double)(bytes * repetition->replicas.replication->replicas), elapsed);
}

/* The host of a virtual machine may take back memory that has been free for some seconds, and the
 * next touch is then ten times as slow. */
static int pretouch(struct repetition *repetition, uint64_t size, struct error *error)
{
    if (!repetition->replicas.replication->pretouches || repetition->is_warming_up)
        return 0;
    struct memory memory;
    uint64_t spare = fs_memory_available() / 10 * 9;
    int result = memory_open(&memory, MIN(size + PER_CPU_FREE_LISTS, spare), error);
    for (size_t offset = 0; result == 0 && offset < memory.size; offset += PAGE) {
        memory.bytes[offset] = 1;
        if (offset % (64 * MIB) == 0)
            result = channel_check(repetition->replicas.client->run.channel, error);
    }
    memory_close(&memory);
    return result;
}

/* CPU time so far. Asking the peer takes a round trip, so that stays outside what is timed. */
struct usage {
    uint64_t replicas;
    uint64_t publisher;
};

static int read_usage(struct repetition *repetition, struct usage *usage, struct error *error)
{
    int result =
        replicas_request(&repetition->replicas, "usage", WANT({"cpu", &usage->publisher}), error);
    usage->replicas = (uint64_t)process_cpu_time();
    return result;
}

/* Two figures: this end's CPU time since `before` and the peer's, each divided by `amount`. */
static int compute_cpu(struct repetition *repetition, struct usage before, double amount,
                       double *figures, struct error *error)
{
    struct usage after = {0};
    int result = read_usage(repetition, &after, error);
    figures[0] = (double)(after.replicas - before.replicas) / amount;
    figures[1] = (double)(after.publisher - before.publisher) / amount;
    return result;
}

static int socket_loop(struct repetition *repetition, double *figures, struct error *error)
{
    struct replicas *replicas = &repetition->replicas;
    uint64_t size = replicas->replication->size;
    int result = pretouch(repetition, size, error);
    if (result != 0)
        return result;
    struct memory target;
    result = memory_open(&target, size, error);
    if (result != 0)
        return result;
    int64_t times[BASELINE_COPIES];
    result = replicas_send_request(replicas, "socket", error);
    if (result == 0)
        result = baseline_receive(&replicas->client->side, &target, times, error);
    memory_close(&target);
    if (result != 0)
        return result;
    for (size_t i = 0; i < BASELINE_COPIES; i++)
        figures[i] = repetition->socket_rates[i] = per_second((double)size, times[i]);
    return replicas_await_response(replicas, "socket", NULL, error);
}

static int first_copy(struct repetition *repetition, double *figures, struct error *error)
{
    struct replicas *replicas = &repetition->replicas;
    uint64_t size = replicas->replication->size;
    size_t count = replicas->replication->replicas;
    int result = replicas_find_server(replicas, error);
    if (result != 0)
        return result;
    result = replicas_request(replicas, "publish", NULL, error);
    if (result != 0)
        return result;
    result = pretouch(repetition, size * count, error);
    if (result != 0)
        return result;
    struct usage before;
    result = read_usage(repetition, &before, error);
    if (result != 0)
        return result;
    int64_t began = fs_now();
    result = replicas_subscribe(replicas, error);
    if (result != 0)
        return result;
    result = replicas_await(replicas, 1, error);
    if (result != 0)
        return result;
    figures[0] = repetition->first_copy_rate = throughput(repetition, size, fs_now() - began);
    figures[1] = (double)replicas_wire_bytes(replicas);
    cJSON_Delete(repetition->paths);
    repetition->paths = replicas_describe_paths(replicas);
    figures[2] = figures[0] / repetition->socket_rates[0];
    figures[3] = figures[0] / repetition->socket_rates[1];
    result = compute_cpu(repetition, before, (double)(size * count), &figures[4], error);
    return result != 0 ? result : replicas_verify(replicas, error);
}

/* Times an update from the request to commit until a reader of each replica holds the version. */
static int update(struct repetition *repetition, const char *change, double *figures,
                  struct error *error)
{
    struct replicas *replicas = &repetition->replicas;
    size_t count = replicas->replication->replicas;
    uint64_t changed;
    uint64_t version;
    uint64_t acknowledged;
    int result = replicas_request(replicas, change,
                                  WANT({"changed", &changed}, {"version", &version}), error);
    if (result != 0)
        return result;
    result = pretouch(repetition, replicas->replication->size / 10 * count, error);
    if (result != 0)
        return result;
    struct usage before;
    result = read_usage(repetition, &before, error);
    if (result != 0)
        return result;
    uint64_t wire_before = replicas_wire_bytes(replicas);
    int64_t began = fs_now();
    result = replicas_send_request(replicas, "commit", error);
    if (result != 0)
        return result;
    result = replicas_await(replicas, version + 1, error);
    if (result != 0)
        return result;
    int64_t elapsed = fs_now() - began;
    result = replicas_await_response(replicas, "commit", WANT({"elapsed", &acknowledged}), error);
    if (result != 0)
        return result;
    figures[0] = throughput(repetition, changed, elapsed);
    figures[1] = (double)(replicas_wire_bytes(replicas) - wire_before);
    figures[2] = (double)(changed * count);
    figures[3] = figures[0] / repetition->first_copy_rate;
    figures[4] = (double)acknowledged;
    result = compute_cpu(repetition, before, figures[2], &figures[5], error);
    return result != 0 ? result : replicas_verify(replicas, error);
}

static int contiguous_update(struct repetition *repetition, double *figures, struct error *error)
{
    return update(repetition, "contiguous", figures, error);
}

static int scattered_update(struct repetition *repetition, double *figures, struct error *error)
{
    return update(repetition, "scattered", figures, error);
}

static int tiny_commits(struct repetition *repetition, double *figures, struct error *error)
{
    struct replicas *replicas = &repetition->replicas;
    uint64_t wire_before = replicas_wire_bytes(replicas);
    uint64_t views = 0;
    uint64_t commits;
    uint64_t elapsed;
    int result = replicas_send_request(replicas, "tiny", error);
    if (result != 0)
        return result;
    result = replicas_read(replicas, &views, error);
    if (result != 0)
        return result;
    result = replicas_await_response(replicas, "tiny",
                                     WANT({"commits", &commits}, {"elapsed", &elapsed}), error);
    if (result != 0)
        return result;
    figures[0] = per_second((double)commits, (int64_t)elapsed);
    figures[1] = per_second((double)views, (int64_t)elapsed);
    figures[2] = (double)(replicas_wire_bytes(replicas) - wire_before) / (double)commits;
    return replicas_verify(replicas, error);
}

static int single_commits(struct repetition *repetition, double *figures, struct error *error)
{
    uint64_t p50;
    uint64_t p99;
    int result = replicas_request(&repetition->replicas, "single",
                                  WANT({"p50", &p50}, {"p99", &p99}), error);
    if (result != 0)
        return result;
    figures[0] = (double)p50;
    figures[1] = (double)p99;
    return replicas_verify(&repetition->replicas, error);
}

/* The publisher comes back with a new epoch, in which one page in a hundred differs. */
static int resync(struct repetition *repetition, double *figures, struct error *error)
{
    struct replicas *replicas = &repetition->replicas;
    uint64_t changed;
    int result = replicas_request(replicas, "withdraw", WANT({"changed", &changed}), error);
    if (result != 0)
        return result;
    uint64_t wire_before = replicas_wire_bytes(replicas);
    int64_t began = fs_now();
    result = replicas_request(replicas, "publish", NULL, error);
    if (result != 0)
        return result;
    result = replicas_await(replicas, 1, error);
    if (result != 0)
        return result;
    figures[0] = (double)(fs_now() - began);
    figures[1] = (double)(replicas_wire_bytes(replicas) - wire_before);
    figures[2] = (double)(changed * replicas->replication->replicas);
    return replicas_verify(replicas, error);
}

static int idle(struct repetition *repetition, double *figures, struct error *error)
{
    struct replicas *replicas = &repetition->replicas;
    struct usage before;
    int result = read_usage(repetition, &before, error);
    int64_t began = fs_now();
    for (int64_t end = began + replicas_duration(replicas); result == 0 && fs_now() < end;) {
        socket_wait(NULL, 0, end);
        result = channel_check(replicas->client->run.channel, error);
    }
    if (result != 0)
        return result;
    result = compute_cpu(repetition, before, (double)(fs_now() - began), figures, error);
    if (result != 0 || !repetition->is_warming_up)
        return result;
    repetition->peaks[1] = process_peak_memory();
    return replicas_request(replicas, "usage", WANT({"peak", &repetition->peaks[0]}), error);
}

/* clang-format off */
#define THROUGHPUT {"throughput", UNIT_BYTES_PER_SECOND, BETTER_HIGHER}
#define WIRE_BYTES {"wire_bytes", UNIT_BYTES, BETTER_LOWER}
#define CHANGED {"changed_bytes", UNIT_BYTES, BETTER_NONE}
#define CPU {"local_cpu", UNIT_NANOSECONDS_PER_BYTE, BETTER_NONE}, \
            {"remote_cpu", UNIT_NANOSECONDS_PER_BYTE, BETTER_NONE}
#define UPDATE_METRICS {THROUGHPUT, WIRE_BYTES, CHANGED, {"of_first_copy", UNIT_ONE, BETTER_NONE}, \
                        {"commit_to_ack", UNIT_NANOSECONDS, BETTER_NONE}, CPU}
/* clang-format on */

const struct step replicate_steps[] = {
    {"socket",
     socket_loop,
     {{"throughput", UNIT_BYTES_PER_SECOND, BETTER_NONE},
      {"warm_throughput", UNIT_BYTES_PER_SECOND, BETTER_NONE}}},
    {"first-copy",
     first_copy,
     {THROUGHPUT,
      WIRE_BYTES,
      {"of_socket", UNIT_ONE, BETTER_NONE},
      {"warm_ratio", UNIT_ONE, BETTER_NONE},
      CPU}},
    {"contiguous", contiguous_update, UPDATE_METRICS},
    {"scattered", scattered_update, UPDATE_METRICS},
    {"tiny-commits",
     tiny_commits,
     {{"commit_rate", UNIT_PER_SECOND, BETTER_HIGHER},
      {"view_rate", UNIT_PER_SECOND, BETTER_NONE},
      {"wire_per_commit", UNIT_BYTES, BETTER_NONE}}},
    {"commit-to-ack",
     single_commits,
     {{"roundtrip_p50", UNIT_NANOSECONDS, BETTER_LOWER},
      {"roundtrip_p99", UNIT_NANOSECONDS, BETTER_NONE}}},
    {"resync", resync, {{"time", UNIT_NANOSECONDS, BETTER_LOWER}, WIRE_BYTES, CHANGED}},
    {"idle",
     idle,
     {{"replica_cores", UNIT_ONE, BETTER_NONE}, {"publisher_cores", UNIT_ONE, BETTER_NONE}}},
};
