/* A standby that can take over. It keeps a copy until a line is typed, and is then the publisher of
 * that copy. Each further line changes a price.
 * Run: takeover HOST:PORT,HOST:PORT/NAME KEY_FILE STATE_FOLDER OWN_HOST:PORT */
#include <fabsync.h>

#include <inttypes.h>
#include <stdio.h>

static int read_line(void)
{
    char line[80];
    return fflush(stdout) == 0 && fgets(line, sizeof line, stdin) != NULL;
}

static int raise_price(fabsync_dataset *dataset, int64_t *prices)
{
    int result = fabsync_will_write(dataset, 0, sizeof prices[0]);
    if (result != 0)
        return result;
    prices[0] += 100;
    return fabsync_commit(dataset, NULL);
}

static int take_over(fabsync_replica *replica, fabsync_server *server)
{
    void *prices;
    size_t size;
    fabsync_dataset *dataset;
    /* The copy becomes the dataset, in the same memory. A term of 0 takes the next. */
    int result = fabsync_promote(replica, server, 0, &prices, &size, &dataset);
    if (result != 0)
        return result;
    fabsync_status status = FABSYNC_STATUS_INIT;
    fabsync_dataset_status(dataset, &status);
    printf("publishing %zu prices, at term %" PRIu64 "\n", size / sizeof(int64_t), status.term);
    while (result == 0 && read_line())
        result = raise_price(dataset, prices);
    return result;
}

static int stand_by(fabsync_replica *replica, fabsync_server *server)
{
    const fabsync_view *view;
    int result = fabsync_acquire(replica, 0, -1, &view);
    if (result != 0)
        return result;
    fabsync_release(view);
    puts("standing by; type a line to take over");
    return read_line() ? take_over(replica, server) : 0;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fprintf(stderr, "usage: takeover SOURCES KEY_FILE STATE_FOLDER OWN_HOST:PORT\n");
        return 2;
    }
    fabsync_options options = FABSYNC_OPTIONS_INIT;
    options.key_file = argv[2];
    fabsync_server *server = NULL;
    fabsync_replica *replica = NULL;
    int result = fabsync_listen(argv[4], &options, &server);
    options.state_folder = argv[3];
    if (result == 0)
        result = fabsync_subscribe(argv[1], &options, &replica);
    if (result == 0)
        result = stand_by(replica, server);
    if (result != 0)
        fprintf(stderr, "takeover: %s\n", fabsync_last_error());
    fabsync_replica_close(replica);
    fabsync_server_close(server);
    return result != 0;
}
