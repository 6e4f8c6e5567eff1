/* The bytes of the fixtures' datasets. Stored fixtures depend on them, so they never change. */
#ifndef FABSYNC_TESTS_COMPAT_SCENE_H
#define FABSYNC_TESTS_COMPAT_SCENE_H

#include <stddef.h>
#include <stdint.h>

/* Each byte stands eight times, so that compressing pays. */
static inline void scene_fill(uint8_t *bytes, size_t length, uint64_t seed)
{
    for (size_t i = 0; i < length; i++)
        bytes[i] = (uint8_t)(((i / 8 + 1) * (2 * seed + 1) * 0x9e3779b97f4a7c15) >> 56);
}

#endif
