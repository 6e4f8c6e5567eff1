/* Written pages, by GetWriteWatch(). */
#include "os/write_watch.h"

#include "os/windows/win32.h"

#include <stdlib.h>

#define PAGES_PER_CALL 1024

struct write_watch {
    uint8_t *base;
    struct range pages;
};

size_t fs_page_size(void)
{
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return system.dwPageSize;
}

/* Windows does not tell. */
bool fs_memory_is_pinned(void)
{
    return false;
}

int fs_write_watch_open(void *base, struct range pages, struct write_watch **watch,
                        struct error *error)
{
    if (ResetWriteWatch((uint8_t *)base + pages.start, range_length(pages)) != 0)
        return FAIL(error, FABSYNC_ENOTSUP,
                    "it is not within one VirtualAlloc() with MEM_WRITE_WATCH");
    *watch = malloc(sizeof **watch);
    if (*watch == NULL)
        return FAIL_NO_MEMORY(error);
    **watch = (struct write_watch){base, pages};
    return 0;
}

void fs_write_watch_close(struct write_watch *watch)
{
    free(watch);
}

int fs_write_watch_take(struct write_watch *watch, struct block_set *written, struct error *error)
{
    void *pages[PAGES_PER_CALL];
    ULONG_PTR count = PAGES_PER_CALL;
    for (struct range left = watch->pages; count == PAGES_PER_CALL && left.start < left.end;) {
        ULONG page_size;
        if (GetWriteWatch(WRITE_WATCH_FLAG_RESET, watch->base + left.start, range_length(left),
                          pages, &count, &page_size) != 0)
            return fail_win32(error, "ask for the written pages", GetLastError());
        for (size_t i = 0; i < count; i++) {
            uint64_t offset = (uint64_t)((uint8_t *)pages[i] - watch->base);
            fs_block_set_add(written, (struct range){offset, offset + page_size});
            left.start = MAX(left.start, offset + page_size);
        }
    }
    return 0;
}
