/* state-folder write|read FOLDER: makes a state folder with two saves in it, or checks one that any
 * release has made. It uses only the public calls. */
#include "scene.h"

#include <fabsync.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SIZE 20000
#define PATIENCE_MS 120000

static const struct {
    size_t offset, length;
} changes[] = {{100, 3}, {9000, 700}, {SIZE - 1, 1}};

static uint8_t data[SIZE];

static void require(int holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "state-folder: %s; the last error: %s\n", what, fabsync_last_error());
    exit(1);
}

static void make_version_2(fabsync_dataset *dataset)
{
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        require(dataset == NULL ||
                    fabsync_will_write(dataset, changes[i].offset, changes[i].length) == 0,
                "cannot write");
        scene_fill(data + changes[i].offset, changes[i].length, 2);
    }
}

static void await_saved(fabsync_replica *replica, uint64_t version)
{
    fabsync_status status = FABSYNC_STATUS_INIT;
    for (int ms = 0; status.saved_version != version; ms++) {
        require(ms < PATIENCE_MS && fabsync_replica_status(replica, &status) == 0, "no save");
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: state-folder write|read FOLDER");
    fabsync_options options = FABSYNC_OPTIONS_INIT;
    fabsync_server *server;
    fabsync_replica *replica;
    char source[80];
    options.provider = "tcp";
    require(fabsync_listen("127.0.0.1:0", &options, &server) == 0, "cannot listen");
    (void)snprintf(source, sizeof source, "%s/prices", fabsync_server_address(server));
    options.state_folder = argv[2];
    require(fabsync_subscribe(source, &options, &replica) == 0, "cannot open the folder");
    scene_fill(data, SIZE, 1);

    if (strcmp(argv[1], "write") == 0) {
        fabsync_dataset *dataset;
        require(fabsync_publish(server, "prices", data, SIZE, &dataset) == 0, "cannot publish");
        await_saved(replica, 1);
        make_version_2(dataset);
        require(fabsync_commit(dataset, NULL) == 0, "cannot commit");
        await_saved(replica, 2);
    } else {
        /* Nothing is published, so a view can only come from the folder. */
        const fabsync_view *view;
        make_version_2(NULL);
        require(fabsync_acquire(replica, 0, PATIENCE_MS, &view) == 0, "no view");
        require(view->version == 2 && view->flags == FABSYNC_VIEW_UNCONFIRMED &&
                    view->size == SIZE && memcmp(view->data, data, SIZE) == 0,
                "the view is not the saved version");
        fabsync_release(view);
    }
    fabsync_replica_close(replica);
    fabsync_server_close(server);
    return 0;
}
