/* What the processes of every scenario of the soak do alike. */
#include "soak.h"

#include "../support/random.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

void fail_member(const char *what)
{
    fprintf(stderr, "soak: %s; the last error is: %s\n", what, fabsync_last_error());
    _exit(1);
}

/* The driver has blocked the signal. */
bool is_told_to_end(int64_t within)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    return sigtimedwait(&signals, NULL, &(struct timespec){within / SECOND, within % SECOND}) > 0;
}

fabsync_options member_options(void)
{
    fabsync_options options = FABSYNC_OPTIONS_INIT;
    options.provider = "tcp";
    options.peer_timeout_ms = PEER_TIMEOUT_MS;
    options.budget = 4 * MIB;
    options.key = soak_key;
    return options;
}

static size_t any_size(struct checked_data *data)
{
    return random_between(&data->random, DATASET_SIZE - DATASET_SIZE / 4, DATASET_SIZE);
}

int write_something(struct checked_data *data)
{
    uint64_t kind = random_between(&data->random, 0, 37);
    if (kind == 0)
        return checked_resize(data, any_size(data));
    int result = checked_change_anywhere(data, kind < 4 ? MIB + 100 * KIB : 64);
    if (result == 0 && kind == 4)
        result =
            checked_clear(data, random_between(&data->random, 0, DATASET_SIZE), DATASET_SIZE / 8);
    if (result == 0 && kind == 5)
        result = checked_resize_in_place(data, any_size(data));
    for (int i = 0; result == 0 && kind >= 30 && i < 30; i++)
        result = checked_change_anywhere(data, 3000);
    return result != 0 ? result : checked_commit(data);
}

int move_bytes(struct checked_data *data)
{
    return checked_rotate(data, random_between(&data->random, 1, DATASET_SIZE / 2),
                          data->size < DATASET_SIZE ? 100 : 0);
}
