/* How an append is told from an overwrite. A server applies this rule to a file that it has open,
 * and a mount to one that it opens again. */
#ifndef FABSYNC_FILES_PROTOCOL_APPEND_H
#define FABSYNC_FILES_PROTOCOL_APPEND_H

#include "files/protocol/block_hashes.h"

/* `before` and `after` point to a file's facts, or to its stamps. An append sets the time before
 * the size, so it too looks like this for a moment. */
#define LOOKS_OVERWRITTEN(before, after)                                                           \
    ((after)->size == (before)->size && (after)->modified_ns != (before)->modified_ns)

/* If so, it is an append provided that the digest of the old ends is still the same. */
#define MAY_BE_APPEND(before, after)                                                               \
    ((after)->size >= (before)->size && !LOOKS_OVERWRITTEN(before, after))

/* The digest of both ends of a file's first `size` bytes. */
int fs_hash_ends(struct byte_source file, uint64_t size, struct digest *ends, struct error *error);

#endif
