/* The driver in C, which the others are measured against. It has only the command first-copy.
 * tests/bindings/README.md describes it. */
#include <fabsync.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define ROUNDS 1000

static void check(int result)
{
    if (result == 0)
        return;
    fprintf(stderr, "%s\n", fabsync_last_error());
    exit(1);
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void first_copy(const char *source)
{
    fabsync_replica *replica;
    const fabsync_view *view;
    check(fabsync_init());
    int64_t began = now_ns();
    check(fabsync_subscribe(source, NULL, &replica));
    check(fabsync_acquire(replica, 0, -1, &view));
    size_t size = view->size;
    fabsync_release(view);
    int64_t copied = now_ns();
    int64_t last = 0;
    for (int i = 0; i < ROUNDS; i++) {
        check(fabsync_acquire(replica, 0, -1, &view));
        last = ((const int64_t *)view->data)[size / sizeof last - 1];
        fabsync_release(view);
    }
    printf("%zu %" PRId64 " %" PRId64 " %" PRId64 "\n", size, copied - began,
           (now_ns() - copied) / ROUNDS, last);
    fabsync_replica_close(replica);
}

int main(int argc, char **argv)
{
    if (argc != 3 || strcmp(argv[1], "first-copy") != 0) {
        fprintf(stderr, "usage: driver first-copy SOURCE\n");
        return 1;
    }
    first_copy(argv[2]);
    return 0;
}
