/* What a peer survives and refuses. The client is this process, wherever that will do. */
#include "tool.h"

#include "bench/raw/data_path.h"
#include "os/os.h"
#include "peer/framing.h"
#include "peer/server.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

TestSuite(peer, .fini = remove_keys);

static struct error error;

static bool never(void)
{
    return false;
}

static int64_t deadline(void)
{
    return fs_now() + PATIENCE_MS * MILLISECOND;
}

static int try_run(const struct running_peer *peer, const char *job, const char *key,
                   struct run *run)
{
    fabsync_options options = FABSYNC_OPTIONS_INIT;
    options.key_file = key;
    options.peer_timeout_ms = PATIENCE_MS;
    int result = run_configure(&options, never, run, &error);
    if (result == 0)
        result = run_join(peer->address, job, &options, run, &error);
    if (result != 0)
        run_close(run);
    return result;
}

static void open_run(const struct running_peer *peer, const char *key, struct run *run)
{
    cr_assert(try_run(peer, "bench", key, run) == 0 && run_expect(run, "loaded", NULL, &error) == 0,
              "%s", error.text);
}

/* An unknown job is refused by a worker, and costs no loading of libfabric. */
static void check_it_serves(const struct running_peer *peer, const char *key)
{
    struct run run;
    cr_assert_eq(try_run(peer, "juggle", key, &run), FABSYNC_ENOTSUP, "%s", error.text);
    ASSERT_CONTAINS(error.text, "has no job \"juggle\"");
}

static intptr_t connect_to(const struct running_peer *peer)
{
    struct address address;
    intptr_t socket;
    cr_assert(run_parse_address(peer->address, &address, &error) == 0 &&
              socket_connect(&address, SOCKET_BULK, deadline(), never, &socket, &error) == 0);
    return socket;
}

static struct measurement small_measurement(void)
{
    return (struct measurement){.provider = "tcp",
                                .op = RAW_WRITE,
                                .waiting = WAIT_BLOCK,
                                .size = 1000,
                                .window = 4,
                                .connections = 1,
                                .verifies = true};
}

static void expect_refusal(struct run *run, const char *words)
{
    cJSON *response;
    cr_assert(channel_receive(run->channel, deadline(), &response, &error) != 0);
    ASSERT_CONTAINS(error.text, words);
    run_close(run);
}

Test(peer, listening_beyond_loopback_needs_a_key_or_insecure)
{
    struct process process = start(text("exec %s peer --listen 0.0.0.0:0 2>&1", bench_program()));
    ASSERT_CONTAINS(read_line(&process), "--insecure");
    cr_assert_eq(wait_for(&process), 2);
}

Test(peer, a_host_without_a_port_means_7421)
{
    struct address address;
    cr_assert(run_parse_address("[::1]", &address, &error) == 0 && address.port == 7421);
    cr_assert(run_parse_address("host", &address, &error) == 0 && address.port == 7421);
    cr_assert(run_parse_address("[::1]:7420", &address, &error) == 0 && address.port == 7420);
}

Test(peer, both_ends_must_have_the_same_key)
{
    const char *key = new_key();
    struct running_peer keyed = start_peer(text("--key-file %s", key));
    struct running_peer open = start_peer("");
    struct run run;
    cr_assert_eq(try_run(&keyed, "bench", NULL, &run), FABSYNC_EKEY, "%s", error.text);
    ASSERT_CONTAINS(error.text, "the peer has a key");
    await_log(&keyed, "the client has no key");
    cr_assert_eq(try_run(&keyed, "bench", new_key(), &run), FABSYNC_EKEY, "%s", error.text);
    await_log(&keyed, "key");
    cr_assert_eq(try_run(&open, "bench", key, &run), FABSYNC_EKEY, "%s", error.text);
    ASSERT_CONTAINS(error.text, "the peer has no key");
    await_log(&open, "the client has a key");
    check_it_serves(&keyed, key);
    stop_peer(&keyed);
    stop_peer(&open);
}

Test(peer, silent_connections_and_other_protocols_hold_nobody_up)
{
    static const struct reader junk[] = {
        {(const uint8_t *)"GET / HTTP/1.1\r\n\r\n", 18},
        {(const uint8_t *)"fabspeer\0\0\0\0", 12},
        {(const uint8_t *)"fabspeer\1\0\0\0\xff\xff\xff\xff", 16},
        {(const uint8_t *)"fabspeer\1\0\0\0\2\0\0\0[]", 18},
    };
    static const char *const messages[] = {"is not fabsync", "version 0", "the limit is",
                                           "not a JSON object"};
    struct running_peer peer = start_peer("");
    intptr_t silent[5 * PENDING_CLIENT_LIMIT];
    for (size_t i = 0; i < COUNT_OF(silent); i++)
        silent[i] = connect_to(&peer);
    for (size_t i = 0; i < COUNT_OF(junk); i++) {
        intptr_t socket = connect_to(&peer);
        size_t sent;
        cr_assert_eq(socket_send(socket, junk[i].at, junk[i].left, &sent, &error), 0);
        await_log(&peer, messages[i]);
        socket_close(socket);
    }
    check_it_serves(&peer, NULL);
    for (size_t i = 0; i < COUNT_OF(silent); i++)
        socket_close(silent[i]);
    stop_peer(&peer);
}

Test(peer, a_second_client_waits_until_the_first_has_vanished)
{
    struct running_peer peer = start_peer("");
    struct run run;
    open_run(&peer, NULL, &run);
    struct process second =
        start_bench(text("pingpong %s " BRIEF " --operations send --sizes 8", peer.address));
    ASSERT_CONTAINS(read_line(&second), "busy with another client");
    struct measurement measurement = small_measurement();
    cr_assert_eq(channel_send(run.channel, measurement_to_request(&measurement), &error), 0);
    run_close(&run);
    struct outcome_of_run outcome = finish_bench(&second);
    cr_assert_eq(outcome.status, 0, "%s", outcome.said);
    cJSON_Delete(outcome.report);
    stop_peer(&peer);
}

Test(peer, a_client_that_falls_silent_loses_its_turn)
{
    struct running_peer peer = start_peer("--timeout 2");
    struct run run;
    cr_assert_eq(try_run(&peer, "bench", NULL, &run), 0, "%s", error.text);
    await_log(&peer, "the client has been silent");
    check_it_serves(&peer, NULL);
    run_close(&run);
    stop_peer(&peer);
}

Test(peer, a_worker_that_crashes_or_hangs_ends_only_its_run)
{
    struct running_peer peer = start_peer("");
    struct run run;
    open_run(&peer, NULL, &run);
    /* Unlike SIGSEGV, no sanitizer catches it, and it leaves no core. */
    kill(worker_of(&peer.process), SIGUSR1);
    expect_refusal(&run, "the worker process crashed");

    open_run(&peer, NULL, &run);
    pid_t stuck = worker_of(&peer.process);
    kill(stuck, SIGSTOP);
    run_close(&run);
    check_it_serves(&peer, NULL);
    cr_assert(kill(stuck, 0) != 0);
    stop_peer(&peer);
}

Test(peer, what_a_client_asks_for_is_bounded)
{
    struct running_peer peer = start_peer("");
    struct run run;
    struct measurement measurement = small_measurement();
    measurement.window = WINDOW_LIMIT + 1;
    open_run(&peer, NULL, &run);
    cr_assert_eq(channel_send(run.channel, measurement_to_request(&measurement), &error), 0);
    expect_refusal(&run, "\"window\" must be from 1 to 256");

    open_run(&peer, NULL, &run);
    cr_assert_eq(channel_send(run.channel, message_new("commit"), &error), 0);
    expect_refusal(&run, "out of turn");
    stop_peer(&peer);
}

static cJSON *request_of_publisher(struct run *run, const char *type, bool has_paths)
{
    cJSON *request = message_new(type);
    message_put_text(&request, "provider", "tcp");
    message_put_number(&request, "size", SMALLEST_DATASET);
    message_put_number(&request, "replicas", 1);
    /* A client of release 1.0 sends no such field. */
    if (has_paths)
        message_put_flag(&request, "paths", true);
    cJSON *response;
    cr_assert(channel_send(run->channel, request, &error) == 0 &&
                  run_expect(run, type, &response, &error) == 0,
              "%s", error.text);
    return response;
}

/* The client reaches the peer at 127.0.0.1, and then tries its publisher at 127.0.0.2. */
static bool publishes_at_another_address(const char *listen, bool has_paths)
{
    const char *key = new_key();
    struct running_peer peer = start_peer(text("--listen %s:0 --key-file %s", listen, key));
    const char *address_on_loopback = text("127.0.0.1%s", strrchr(peer.address, ':'));
    (void)snprintf(peer.address, sizeof peer.address, "%s", address_on_loopback);
    struct run run;
    open_run(&peer, key, &run);
    cJSON_Delete(request_of_publisher(&run, "prepare", has_paths));
    cJSON *response = request_of_publisher(&run, "listen", has_paths);
    struct fields fields = {response, &error};
    struct address address;
    run_field_address(&run, &fields, false, &address);
    cr_assert_eq(fields.result, 0, "%s", error.text);
    cJSON_Delete(response);
    intptr_t socket;
    bool is_there = socket_connect(&(struct address){"127.0.0.2", address.port}, SOCKET_BULK,
                                   deadline(), never, &socket, &error) == 0;
    if (is_there)
        socket_close(socket);
    run_close(&run);
    stop_peer(&peer);
    return is_there;
}

Test(peer, for_paths_it_publishes_at_all_the_addresses_that_it_listens_on)
{
    cr_assert(publishes_at_another_address("0.0.0.0", true));
    cr_assert_not(publishes_at_another_address("0.0.0.0", false));
    cr_assert_not(publishes_at_another_address("127.0.0.1", true));
}

/* The key comes through a pipe, and so cannot be read again for the second run. */
Test(peer, a_client_starts_over_after_a_result_that_was_refused)
{
    const char *key = new_key();
    struct running_peer peer = start_peer(text("--max-size 1M --key-file %s", key));
    struct process client =
        start(text("cat %s | %s bench bandwidth %s " BRIEF " --operations send --sizes 2M,64 "
                   "--key-file /dev/stdin --json - 2>&1",
                   key, bench_program(), peer.address));
    struct outcome_of_run outcome = finish_bench(&client);
    cr_assert_eq(outcome.status, 1);
    ASSERT_CONTAINS(json_text(result_named(outcome.report, "bandwidth/send/2097152"), "error", ""),
                    "--max-size");
    ASSERT_CONTAINS(outcome.said, "send to-peer 2 MiB failed: ");
    cr_assert(metric_of(result_named(outcome.report, "bandwidth/send/64"), "throughput") > 0);
    cJSON_Delete(outcome.report);
    stop_peer(&peer);
}

/* Returns whether the listener took it. */
static bool dial_with(const struct address *address, const struct token *token)
{
    struct selection selection;
    struct fabric *fabric;
    struct endpoint *endpoint;
    cr_assert(fs_provider_select("tcp", &selection, &error) == 0 &&
              fs_fabric_open_towards(selection.first, address, &fabric, &error) == 0 &&
              fs_endpoint_open(fabric, &endpoint, &error) == 0);
    fs_endpoint_set_own_token(endpoint, token);
    cr_assert_eq(fs_endpoint_start(endpoint, &error), 0);
    WAIT_UNTIL(!fs_fabric_progress(fabric) && fs_endpoint_state(endpoint) != ENDPOINT_CONNECTING);
    bool was_taken = fs_endpoint_state(endpoint) == ENDPOINT_CONNECTED;
    fs_endpoint_close(endpoint);
    fs_fabric_close(fabric);
    return was_taken;
}

Test(peer, a_connection_needs_its_own_token_which_is_good_once)
{
    struct running_peer peer = start_peer("");
    struct run run;
    open_run(&peer, NULL, &run);
    struct measurement measurement = small_measurement();
    measurement.connections = 2;
    cJSON *offer;
    cr_assert(channel_send(run.channel, measurement_to_request(&measurement), &error) == 0 &&
              run_expect(&run, "listening", &offer, &error) == 0);
    struct fields fields = {offer, &error};
    struct address address;
    struct token tokens[4];
    run_field_address(&run, &fields, false, &address);
    field_bytes(&fields, "tokens", tokens, sizeof tokens);
    cr_assert_eq(fields.result, 0);
    cr_assert_not(dial_with(&address, &(struct token){0}));
    cr_assert(dial_with(&address, &tokens[0]));
    cr_assert_not(dial_with(&address, &tokens[0]));
    cJSON_Delete(offer);
    run_close(&run);
    stop_peer(&peer);
}

/* The peer sends, and this end then expects something else. */
static void expect_wrong_bytes(const char *key, void (*spoil)(struct data_path *),
                               const char *words)
{
    struct running_peer peer = start_peer(key != NULL ? text("--key-file %s", key) : "");
    struct run run;
    open_run(&peer, key, &run);
    struct measurement measurement = small_measurement();
    measurement.direction = FROM_PEER;
    measurement.verifies = key == NULL;
    struct side side = {.run = &run};
    static struct data_path path;
    cr_assert(channel_send(run.channel, measurement_to_request(&measurement), &error) == 0 &&
                  data_path_open(&path, &side, &measurement, &error) == 0,
              "%s", error.text);
    spoil(&path);
    cr_assert(run_streams(&path, &(struct readings){0}, &error) != 0);
    ASSERT_CONTAINS(error.text, words);
    bool is_plain = memcmp(slot_at(&path.connections[0].in, 0), path.payload.noise.bytes, 900) == 0;
    cr_assert_eq(is_plain, key == NULL);
    data_path_close(&path);
    run_close(&run);
    stop_peer(&peer);
}

static void spoil_last_byte(struct data_path *path)
{
    path->payload.noise.bytes[999] ^= 1;
}

static void skip_a_piece(struct data_path *path)
{
    path->connections[0].in.seal.pieces++;
}

Test(peer, verifying_finds_one_wrong_bit)
{
    expect_wrong_bytes(NULL, spoil_last_byte, "wrong bytes, from offset 999");
}

Test(peer, with_a_key_payloads_are_encrypted_and_checked)
{
    expect_wrong_bytes(new_key(), skip_a_piece, "failed its integrity check");
}
