/* Hashes the ends of a file, which an append leaves as they were. */
#include "files/protocol/append.h"

#include "files/protocol/protocol.h"

int fs_hash_ends(struct byte_source file, uint64_t size, struct digest *ends, struct error *error)
{
    uint8_t bytes[2 * END_SIZE];
    size_t length = MIN(size, END_SIZE);
    int result = file.read(file.context, (struct range){0, length}, bytes, error);
    if (result != 0)
        return result;
    result = file.read(file.context, (struct range){size - length, size}, bytes + length, error);
    if (result != 0)
        return result;
    *ends = fs_digest_of(bytes, 2 * length);
    return 0;
}
