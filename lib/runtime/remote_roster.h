/* Asks a server for its datasets and their replicas. This is for the tool, and is not exported. */
#ifndef FABSYNC_RUNTIME_REMOTE_ROSTER_H
#define FABSYNC_RUNTIME_REMOTE_ROSTER_H

#include "files/roster.h"

struct roster {
    uint8_t *rows; /* checked, and the caller's to free() */
    size_t length;
    uint64_t followers;
};

/* It fails as a public call does, and then leaves nothing to free. */
int fs_remote_roster(fabsync_remote *remote, const char *pattern, struct roster *roster);

#endif
