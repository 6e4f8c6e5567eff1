/* Copies that bypass the cache, where the processor has a way. */
#include "base/stream_copy.h"

#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>

#define LINE ((size_t)64)
#define READ_AHEAD 2048

void fs_stream_copy(uint8_t *target, const uint8_t *source, size_t length)
{
    size_t done = 0;
    if (length >= SHORTEST_STREAM) {
        done = -(uintptr_t)target % LINE;
        memcpy(target, source, done);
        for (; length - done >= LINE; done += LINE) {
            __m128i *to = (void *)(target + done);
            const __m128i *from = (const void *)(source + done);
            __builtin_prefetch((const void *)((uintptr_t)from + READ_AHEAD));
            _mm_stream_si128(to, _mm_loadu_si128(from));
            _mm_stream_si128(to + 1, _mm_loadu_si128(from + 1));
            _mm_stream_si128(to + 2, _mm_loadu_si128(from + 2));
            _mm_stream_si128(to + 3, _mm_loadu_si128(from + 3));
        }
    }
    memcpy(target + done, source + done, length - done);
}

void fs_stream_flush(void)
{
    _mm_sfence();
}

#else

void fs_stream_copy(uint8_t *target, const uint8_t *source, size_t length)
{
    memcpy(target, source, length);
}

void fs_stream_flush(void)
{
}

#endif
