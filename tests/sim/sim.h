/* A seeded simulator for the core that ships: a few servers and replicas, joined by a network
 * that delays and cuts, checked against a plain record of every version.
 *
 * Each step, one actor does one thing. The seed decides all of it, sizes included. */
#ifndef FABSYNC_TESTS_SIM_H
#define FABSYNC_TESTS_SIM_H

#include "../support/random.h"
#include "core/publish/session.h"
#include "core/publish/snapshot.h"
#include "core/publish/will_write.h"
#include "core/relay/downstream.h"
#include "core/relay/relay.h"
#include "core/replica/sources.h"
#include "core/replica/subscription.h"
#include "wire/compression.h"
#include "wire/greeting.h"
#include "wire/reorder.h"

#define SIZE_LIMIT (24 * KIB)
#define REPLICA_LIMIT 4
#define SERVER_LIMIT 3
#define VIEW_LIMIT 3
#define SNAPSHOT_LIMIT 3
#define TRANSACTION_LIMIT 12
#define SLOT_LIMIT 2048
#define SLOT_COUNT_LIMIT 3
#define RESPONSE_SIZE (8 * KIB)
#define PATH_COUNT_LIMIT 4
#define PATH_DEPTH_LIMIT 8
#define SPEED_LIMIT 3
#define CATCH_UP_STEP_LIMIT 400000
#define PLACED_HISTORY 64 /* more than a replica ever holds */

/* A message, or an RMA write, on its way. */
struct operation {
    struct operation *next;
    bool is_write;
    struct grant target;
    const uint8_t *borrowed; /* a write from the dataset, which is read some time after posting */
    size_t filled;
    /* Of a message on a path. */
    bool wants_confirmation;
    uint64_t number;
    uint64_t confirms;
    size_t length;
    uint8_t bytes[];
};

struct queue {
    struct operation *first;
    struct operation *last;
    size_t count;
};

struct granted {
    uint64_t key; /* 0 while unused */
    uint8_t *bytes;
    size_t length;
};

enum output_state {
    OUTPUT_NONE,
    OUTPUT_READING,
    OUTPUT_READ, /* the publisher has yet to be told */
    OUTPUT_COMPLETE
};

struct planned_output {
    enum output_state state;
    struct output output;
    struct dataset_read read;
};

enum side {
    AT_PUBLISHER,
    AT_REPLICA,
    SIDE_COUNT
};

enum end_state {
    END_JOINING,
    END_OPEN,
    END_CLOSED
};

struct path_end {
    enum end_state state;
    struct bond_path bond_path;
    int64_t review_at;
    struct queue posted;
    struct queue in_flight; /* from this end */
    struct queue arrived;   /* at this end */
    bool crawls;            /* what this end sends */
    int64_t crawled_at;
    /* Counts of messages. */
    uint64_t taken;
    uint64_t reported;  /* of those taken, to the peer */
    uint64_t confirmed; /* by the peer */
};

/* One link. A path that comes back is another of these, with the same index. */
struct path {
    struct list_node node;
    struct connection *connection;
    size_t index;
    uint64_t speed; /* from 1 to SPEED_LIMIT */
    size_t depth;   /* how many messages may be unconfirmed */
    bool cut;
    struct path_end ends[SIDE_COUNT];

    /* At the publisher. */
    bool is_replaced;
    struct planned_output planned;
    struct bond_message *unfinished; /* the message of that output */

    /* At the replica. */
    struct operation *bounced;    /* the write of the next message, or NULL */
    struct held_message *claimed; /* while that write is being placed */
    int64_t claimed_at;
    size_t placed;
    int64_t paused_until;
};

struct bonding {
    size_t path_count;
    struct list paths;
    struct bond senders[SIDE_COUNT];
    struct reorder receivers[SIDE_COUNT];
    uint64_t placed[PLACED_HISTORY]; /* the numbers of the latest writes that have landed */
    uint64_t idle_number;            /* of the last message that left no update open */
};

enum transport {
    TRANSPORT_DIRECT,  /* one link, whose writes land in their targets */
    TRANSPORT_BOUNCED, /* one link, whose writes the replica moves there */
    TRANSPORT_BONDED
};

struct connection {
    struct connection *next;
    struct node *node; /* NULL once the replica's end has closed */
    struct server *server;
    bool publisher_end_open;
    bool has_session;
    bool cut; /* nothing gets through any more, and each end notices in its own time */
    uint64_t features;
    struct session session;
    struct compressor compressor;
    enum transport transport;
    struct bonding *bonding; /* if it is bonded */
    bool began_at_origin;
    bool had_change_at_accept; /* at the replica, of a term that it may not have saved yet */

    /* Verifying. */
    int64_t opened_at;
    uint64_t bytes_requested;
    bool has_verified_on_demand;
    uint64_t flipped_bits; /* at either end */

    /* If it is not. */
    struct planned_output planned;
    uint8_t *message;
    uint8_t *slot;
    size_t writes_done;
    struct queue posted;    /* by the publisher */
    struct queue in_flight; /* read from the publisher's memory */
    struct queue arrived;   /* what the replica has not read; direct writes overtake it */
    struct queue responses; /* from the replica */
};

/* From a downstream replica to its relay. */
struct relay_link {
    struct node *relay_node; /* NULL while there is none */
    bool is_open;            /* at the relay's end */
    bool cut;
    struct downstream downstream;
    struct relay relay;
    uint8_t ring[SLOT_COUNT_LIMIT * SLOT_LIMIT];
    struct queue requests;
    struct queue responses;
};

/* From a replica with a list to one of its servers. */
struct term_watch {
    bool is_open;
    bool cut;
    struct queue to_server;
    struct queue to_replica;
    struct term told; /* by the replica */
    /* At the server. */
    struct term heard;
    bool conflicts;
    bool has_answered;
    struct frame answer;
};

/* A view that a reader holds. */
struct held {
    bool in_use;
    struct stamp stamp;
    const uint8_t *bytes;
};

struct snapshot_reader {
    bool is_open;
    uint64_t taken_at_version;
    struct snapshot snapshot;
};

struct version_record {
    uint64_t epoch;
    uint64_t version;
    uint64_t size;
    uint64_t hash;
    uint64_t term;
};

struct disk {
    uint8_t observed[SIZE_LIMIT]; /* updated only from what the store's observer is told */
    uint64_t observed_serial;
    size_t observed_size;
    struct stamp saved; /* outlives the process, as do its bytes */
    uint8_t bytes[SIZE_LIMIT];
    struct term highest;
};

/* A replica's process. */
struct node {
    uint64_t id;
    struct store store;
    struct subscription subscription;
    struct connection *connection;
    uint8_t ring[SLOT_COUNT_LIMIT * SLOT_LIMIT];
    struct reader payload_of_message;
    struct granted granted[1 + WINDOW_LIMIT + STAGING_GRANT_LIMIT];
    bool relays;
    bool is_release_1_0; /* it has none of the features that came later */
    bool is_isolated;    /* while there are faults, it reaches no other replica */
    char address[8];
    struct relay_link relay_link;
    struct patch_index patch_index;
    int64_t frozen_until;
    struct held views[VIEW_LIMIT];
    bool bypassed_second_copy; /* in the latest update, which readers may then wait for */
    struct stamp last_seen;
    uint8_t index[SIZE_LIMIT]; /* a reader's own copy, updated only from the changed ranges */
    uint64_t payload;          /* bytes of the dataset that it has been sent */
    uint64_t versions_seen;
    struct disk disk;
    struct version_record restored;
    bool is_damaged; /* a bit of it is flipped, so nothing may read its copy */

    /* Whom it follows. */
    bool has_list;   /* of all servers; else it has one address, which is `followed` */
    size_t followed; /* or NO_SOURCE */
    uint64_t followed_term;
    bool has_term_change;
    struct sources sources;
    struct term_watch watches[SERVER_LIMIT];
    int64_t partitioned_until[SERVER_LIMIT];

    /* The model's own record of that. */
    struct term taken;     /* of the last version that it took; outlives the process with a disk */
    uint64_t known_term;   /* the highest that this process has acted on */
    struct stamp promoted; /* what it became a publisher with; the serial is 0 until then */
};

enum writer_state {
    WRITER_IDLE,
    WRITER_ANNOUNCING,
    WRITER_AWAITING_READS,
    WRITER_WRITING,
    WRITER_DRAINING,
    WRITER_TRUNCATING
};

struct application {
    enum writer_state state;
    struct write_request request;
    struct range requested;
    uint64_t reads_begun; /* when that range was open */
    int64_t wakes_at;
    int64_t waited;
    struct range announced[TRANSACTION_LIMIT];
    size_t announced_count;
    uint8_t *data;
    size_t capacity;
    bool is_truncating;
    uint8_t *other; /* the buffer that is about to replace `data`, or has just been replaced */
    size_t other_size;
    struct diff diff;
    struct block_set unannounced; /* of the ranges that the replace changes */
    int64_t grace_ends;
};

/* One address, and the process that publishes there. */
struct server {
    bool is_publishing;
    bool is_release_1_0;
    struct publisher publisher;
    struct application writer;
    struct snapshot_reader snapshot_readers[SNAPSHOT_LIMIT];
    struct image promoted; /* the memory of the writer's first buffer, after a promotion */
    struct stamp origin;   /* while a replica with that version must need no comparing */
    int64_t promoted_at;
    uint8_t observed[SIZE_LIMIT]; /* updated only from what the publisher's observer is told */
};

/* What the histories have exercised, so that the simulator fails if it stops reaching a path. */
enum tally {
    TALLY_VIEWS,
    TALLY_BORROWED_WRITES,
    TALLY_TOUCHED_IN_FLIGHT,
    TALLY_PACKED,
    TALLY_INLINE,
    TALLY_HASHES,
    TALLY_SAVED,
    TALLY_WAITS,
    TALLY_ABANDONED,
    TALLY_COARSENED,
    TALLY_DENIED,
    TALLY_TOO_BIG,
    TALLY_CUTS,
    TALLY_RESTARTS,
    TALLY_RESTORED,
    TALLY_DAMAGED,
    TALLY_UNCONFIRMED,
    TALLY_REPLACED,
    TALLY_GROWN,
    TALLY_TRUNCATED,
    TALLY_MOVES,
    TALLY_MOVES_COMPOSED,
    TALLY_MOVES_ABANDONED,
    TALLY_MOVES_QUEUED,
    TALLY_MATCHED,
    TALLY_RESYNC_RESTARTED,
    TALLY_ZEROS,
    TALLY_SHIFTS_CHECKED,
    TALLY_SECOND_COPY_VIEWS,
    TALLY_OVERTAKEN_VIEWS,
    TALLY_SECOND_COPY_BYPASSED,
    TALLY_COMPRESSED,
    TALLY_STAGING_WRITES,
    TALLY_RELAYED,
    TALLY_RELAYED_STAGED,
    TALLY_MISSED,
    TALLY_REROUTED,
    TALLY_EXCLUDED,
    TALLY_OVERTAKEN,
    TALLY_CHAINS_CHECKED,
    TALLY_OLD_SNAPSHOTS,
    TALLY_SNAPSHOTS_AWAITING,
    TALLY_SNAPSHOTS_DROPPED,
    TALLY_READS_AWAITED,
    TALLY_OLD_BUFFER_READS,
    TALLY_PARALLEL_READS,
    TALLY_MANY_WINDOWS,
    TALLY_MANY_STAGING_GRANTS,
    TALLY_BOUNCED_ALONE,
    TALLY_EARLY_WRITES,
    TALLY_FULL_SEQUENCE_WINDOWS,
    TALLY_HELD_BACK,
    TALLY_PINGS,
    TALLY_LATE_AT_PUBLISHER,
    TALLY_LATE_AT_REPLICA,
    TALLY_FIRST_PATHS_LOST,
    TALLY_PATHS_REDIALLED,
    TALLY_PATHS_REPLACED,
    TALLY_READ_AGAIN,
    TALLY_LATE_WRITES,
    TALLY_WRITES_AFTER_APPLY,
    TALLY_CONTESTED,
    TALLY_FAILED_PLACEMENTS,
    TALLY_LAST_PATHS_CHECKED,
    TALLY_FREEZES_CHECKED,
    TALLY_PROMOTIONS,
    TALLY_PROMOTED_IN_MID_UPDATE,
    TALLY_PROMOTED_UNAPPLIED,
    TALLY_PROMOTED_SECOND_COPIES,
    TALLY_PROMOTED_RELAYS,
    TALLY_PROMOTED_WITH_PATHS,
    TALLY_PROMOTED_RESTORED,
    TALLY_PROMOTIONS_REFUSED,
    TALLY_SHARED_TERMS,
    TALLY_EMPTY_RESTARTS,
    TALLY_PARTITIONS,
    TALLY_STALE_COMMITS,
    TALLY_TERMS_RESTORED,
    TALLY_TERMS_RISEN,
    TALLY_TERMS_FALLEN,
    TALLY_OLD_SOURCES,
    TALLY_FENCED_FRAMES,
    TALLY_HIGHER_TERMS_REFUSED,
    TALLY_LOWER_TERMS_REFUSED,
    TALLY_CONFLICTS_REFUSED,
    TALLY_DEPOSED_BY_SUBSCRIPTION,
    TALLY_DEPOSALS_CHECKED,
    TALLY_CONFLICTS_CHECKED,
    TALLY_AT_ORIGIN,
    TALLY_AT_RESIZED_ORIGIN,
    TALLY_TAKEOVERS_CHECKED,
    TALLY_OBSERVED,
    TALLY_VERIFY_REQUESTS,
    TALLY_VERIFY_OVERTAKEN,
    TALLY_PASSES_CANCELLED,
    TALLY_FLIPS_AT_PUBLISHER,
    TALLY_FLIPS_AT_REPLICA,
    TALLY_FLIPS_IN_SECOND_COPY,
    TALLY_FLIPS_IN_BACKGROUND,
    TALLY_BUSY_VERIFYING_CHECKED,
    TALLY_COUNT
};

struct world {
    uint64_t random;
    int64_t now;
    bool faults;        /* cuts, restarts, freezes and lack of memory */
    bool busy_writer;   /* the writer changes a fifth of the dataset in every commit */
    bool has_header;    /* it announces the first bytes first, and leaves the second half alone */
    bool writes_little; /* it changes only a few bytes, in place of that fifth */
    bool verifies_on_demand;
    struct tuning tuning;
    struct store_limits limits;
    size_t message_size;
    size_t slot_size;
    size_t slot_count;
    size_t queue_depth;
    uint64_t release_odds; /* of a held view */
    uint64_t save_odds;    /* of a version */
    bool repetitive;       /* most writes store zeros, so old bytes come back */
    uint64_t denial_odds;  /* of a window; 0 for never */
    uint64_t replace_odds; /* of a version */
    uint64_t read_odds;    /* that a read of the dataset goes on */
    uint64_t most_in_flight;
    enum transport transport; /* of most connections */
    uint64_t sequence_window;
    int64_t path_patience;
    uint64_t path_fault_odds;
    bool is_steady; /* paths have no random delays or faults, and none comes back */
    bool relaying;
    bool compresses;
    bool takes_snapshots;
    uint64_t relayed; /* bytes that downstream replicas have taken from relays */

    struct server servers[SERVER_LIMIT];
    size_t server_count;
    struct server *leader; /* whom all must follow once the faults are over */
    uint64_t highest_term;
    struct connection *connections;
    struct node nodes[REPLICA_LIMIT];
    size_t node_count;

    struct version_record *records;
    size_t record_count;
    uint64_t tallies[TALLY_COUNT];
};

extern struct world world;
extern const struct memory_source unreliable_memory;

#define BETWEEN(low, high) random_between(&world.random, (low), (high))
#define ONE_IN(odds) random_one_in(&world.random, (odds))

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is being declared */
#define FOR_EACH_NODE(each)                                                                        \
    for (struct node *each = world.nodes; (each) < world.nodes + world.node_count; (each)++)
#define FOR_EACH_PUBLISHING(each)                                                                  \
    for (struct server *each = world.servers; (each) < world.servers + world.server_count;         \
         (each)++)                                                                                 \
        if ((each)->is_publishing)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline struct node *any_node(void)
{
    return &world.nodes[BETWEEN(0, world.node_count - 1)];
}

static inline struct server *any_server(void)
{
    return &world.servers[world.server_count > 1 ? BETWEEN(0, world.server_count - 1) : 0];
}

static inline size_t index_of(const struct server *server)
{
    return (size_t)(server - world.servers);
}

static inline bool is_promoted(const struct node *node)
{
    return node->promoted.serial != 0;
}

_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1, 2);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail(__VA_ARGS__))
void *allocate(size_t size);

/* simulate.c. With odds of 0 the writer rests. */
void step(uint64_t writer_odds);
void restart_node(struct node *node);

/* outcome.c */
void run_under_busy_writer(uint64_t writer_odds);
bool has_caught_up(const struct node *node);
void catch_up(void);
void check_only_differences_travel(void);
void check_moved_bytes_do_not_travel(void);
void check_the_publisher_sends_once(void);
void check_a_stopped_relay_holds_nobody_up(void);
void check_a_slow_relay_holds_nobody_up(void);
void check_a_frozen_replica_costs_no_path(void);
void check_one_path_is_enough(void);

/* failover.c */
void inject_failover_fault(void);
/* With 0 for the next term that the replica knows of. Returns false if it is refused. */
bool promote(struct node *node, struct server *server, uint64_t wanted);
/* With a new buffer and epoch. */
void restart_server(struct server *server, uint64_t term);

/* failover_outcome.c */
/* Ends the faults. All then follow the leader, and no other server publishes. */
void settle_on_one_publisher(void);
void check_a_takeover_costs_only_its_changes(void);

/* source_list.c */
void start_following(struct node *node);
void stop_following(struct node *node);
void step_source_list(struct node *node);
/* It may end the replica's connection. */
void act_on_term_change(struct node *node);
void connect_to_source(struct node *node);
void note_source_failed(struct node *node);

/* verifying.c */
void start_or_cancel_pass(struct server *server);
void check_verify_request(struct connection *connection, const struct frame *frame);
void check_a_flipped_bit_is_repaired(void);
void check_verifying_under_busy_writer(void);

/* model.c */
void record_version(struct server *server);
/* Whether that number has been the term of another epoch too. */
bool is_shared_term(struct term term);
/* The replica has completed an update. */
void check_term_taken(struct node *node);
void record_restored(struct node *node);
void check_view(const struct node *node, const struct stamp *stamp, const uint8_t *bytes);
void check_snapshot(const struct server *server, const struct snapshot *snapshot,
                    const uint8_t *bytes);
void check_invariants(void);

/* writer.c */
/* Takes over `data`. The server must not be publishing. */
void start_publisher(struct server *server, uint8_t *data, size_t size, uint64_t term);
/* Does nothing if the server is not publishing. */
void stop_publisher(struct server *server);
/* Mostly like `old`, which may be NULL, as after a restart or a reload. */
uint8_t *make_similar(const uint8_t *old, size_t old_size, size_t *size);
void step_writer(struct server *server);
/* These three are for the leader, while it has nothing pending. */
void announce_at_once(struct range range);
void commit_at_once(void);
void write_at_once(struct range range);
/* Takes over `data`. Steps of the writer then carry it out. */
void begin_replace(struct server *server, uint8_t *data, size_t size);
/* Whether those bytes reach into a tail that a finished resize has cut off. */
bool is_cut_off(const struct server *server, const uint8_t *bytes, size_t length);
/* Whether that byte lies outside the buffers that the writer still has. */
bool is_freed(const struct server *server, const uint8_t *byte);

/* snapshots.c */
void step_snapshots(struct server *server);
void close_snapshots(struct server *server);

/* queue.c */
void queue_push(struct queue *queue, struct operation *operation);
struct operation *queue_pop(struct queue *queue);
void queue_empty(struct queue *queue);
struct operation *queue_post(struct queue *queue, const uint8_t *bytes, size_t length,
                             bool borrowed);
/* Does nothing for an empty write. */
void post_write(struct queue *posted, const struct rma_write *write);
/* Reads some of the oldest operation. Returns true if that completes a write from the dataset. */
bool read_source(const struct server *server, struct queue *posted, struct queue *in_flight);

/* relay_link.c */
void step_relay_link(struct node *node);
/* Ends the node's own link, and cuts those of its downstream replicas. */
void end_relay_links(struct node *node);

/* network.c */
void connect_node(struct node *node, struct server *server);
void disconnect_node(struct node *node);
void close_publisher_end(struct connection *connection);
void step_connection(struct connection *connection);
void sweep_connections(void);
uint64_t in_flight_hint(const struct connection *connection);
void report_written(struct connection *connection);
/* Where the write belongs. It fails unless that memory is granted. */
uint8_t *granted_target(const struct node *node, const struct operation *write);
/* It may end the connection. */
void deliver_to_replica(struct connection *connection, struct reader message,
                        struct reader payload);
/* So may this. */
void deliver_to_publisher(struct connection *connection, struct reader message);

/* planned_output.c */
void size_output(const struct connection *connection, struct output *output);
/* Returns false if the connection has ended. */
bool plan_output(struct connection *connection, struct planned_output *planned);
/* Returns true once the output can be posted. */
bool finish_output(struct connection *connection, struct planned_output *planned);
/* A read that is under way is completed first, as its thread would. */
void drop_output(struct planned_output *planned);
/* Completes the reads under way, which must be for verifying. */
void finish_verify_reads(struct publisher *publisher);
/* Such a race may spoil no view, since the bytes are sent again. */
void check_no_read_touches(const struct publisher *publisher, struct range range);

/* paths.c */
void open_paths(struct connection *connection);
void close_paths(struct connection *connection, enum side side);
void free_paths(struct connection *connection);
void step_paths(struct connection *connection);
/* NULL if the replica has closed that path, and not dialled it again. */
struct path *path_with_index(const struct connection *connection, size_t index);
/* In one direction. */
void make_crawl(struct path *path);
/* Whether every path is open at both ends, and none is cut or crawls. True without paths. */
bool paths_are_sound(const struct connection *connection);

/* disk.c */
void restore_copy(struct node *node);
/* Call it between the store's first version and any applying, and then as often as may be. */
void observe_store(struct node *node);
void save_copy(struct node *node);
void save_term(struct node *node);
/* From now on, a copy of the publisher's versions is made from what its observer is told. */
void observe_publisher(struct server *server);
void check_observed_version(struct server *server);

/* reader.c */
void start_node(struct node *node);
void stop_node(struct node *node);
void step_reader(struct node *node);
void release_views(struct node *node);

#endif
