/* Every way in which memory changes without a plain store, and every kind of memory. */
#include "scene.h"

#include "os/posix/pagemap_scan.h"

#include <errno.h>
#include <linux/io_uring.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534
/* Far from where audits begin, so that only the watch can find a change there. */
#define FAR (6 * MIB)

TestSuite(memory, .init = prepare_scene, .fini = close_pair);

static uint8_t *track_filled(void)
{
    uint8_t *buffer = map_memory(SIZE);
    madvise(buffer, SIZE, MADV_HUGEPAGE);
    track(memset(buffer, 1, SIZE), SIZE);
    return buffer;
}

static int pipe_holding(const char *bytes)
{
    int ends[2];
    cr_assert(pipe(ends) == 0 && write(ends[1], bytes, strlen(bytes)) == (ssize_t)strlen(bytes));
    return ends[0];
}

Test(memory, kernel_writes_are_seen)
{
    uint8_t *buffer = track_filled();
    cr_assert_eq(read(pipe_holding("read"), buffer + FAR - 2, 4), 4);
    assert_commit_arrives(buffer, SIZE);
    struct iovec from = {(char[]){"poke"}, 4}, to = {buffer + FAR + MIB, 4};
    cr_assert_eq(process_vm_writev(getpid(), &from, 1, &to, 1, 0), 4);
    assert_commit_arrives(buffer, SIZE);
    assert_is_watched();
}

Test(memory, static_and_stack_buffers_are_watched)
{
    static uint8_t in_bss[2 * MIB];
    uint8_t on_stack[MIB + 1] = {0};
    uint8_t *buffers[] = {in_bss + MIB - 1, on_stack};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        track(buffers[i], MIB + 1);
        buffers[i][MIB - 5000] = 1;
        assert_commit_arrives(buffers[i], MIB + 1);
        assert_is_watched();
    }
    fabsync_unpublish(pair.dataset);
}

/* ---- Older kernels, as imitated by the linker's wrapper ---- */

static enum {
    THIS_KERNEL,
    SKIPS_HOLES,
    BEFORE_6_7
} kernel;

int __real_ioctl(int fd, unsigned long request, ...); /* NOLINT: the linker's names */
int __wrap_ioctl(int fd, unsigned long request, ...); /* NOLINT */

static bool is_hole(const struct page_region *region)
{
    unsigned char resident = 1;
    mincore((void *)(uintptr_t)region->start, 1, &resident);
    return region->end - region->start >= 2 * MIB && (resident & 1) == 0;
}

int __wrap_ioctl(int fd, unsigned long request, ...) /* NOLINT */
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (request == UFFDIO_API && kernel == BEFORE_6_7) {
        errno = EINVAL;
        return -1;
    }
    int result = __real_ioctl(fd, request, argument);
    const struct pm_scan_arg *scan = argument;
    bool is_skipped = request == PAGEMAP_SCAN && kernel == SKIPS_HOLES && result == 1 &&
                      scan->category_mask == PAGE_IS_WRITTEN &&
                      is_hole((const void *)(uintptr_t)scan->vec);
    return is_skipped ? 0 : result;
}

static void discard_pages(void)
{
    uint8_t *buffer = track_filled();
    cr_assert_eq(madvise(buffer + FAR, 2 * MIB, MADV_DONTNEED), 0);
    assert_commit_arrives(buffer, SIZE);
    cr_assert_eq(madvise(buffer + FAR - MIB, 64 * KIB, MADV_DONTNEED), 0);
    buffer[FAR + 1] = 2;
    assert_commit_arrives(buffer, SIZE);
    assert_is_watched();
}

Test(memory, discarded_pages_turn_to_zeros)
{
    discard_pages();
}

Test(memory, discarded_pages_turn_to_zeros_where_a_scan_skips_holes)
{
    kernel = SKIPS_HOLES;
    discard_pages();
}

Test(memory, kernel_without_a_watch_has_all_compared)
{
    kernel = BEFORE_6_7;
    uint8_t *buffer = track_filled();
    buffer[FAR] = 2;
    assert_commit_arrives(buffer, SIZE);
    assert_compares_all("Linux 6.7");
}

/* ---- Mappings ---- */

Test(memory, file_under_a_shared_or_private_mapping_may_change)
{
    static const int kinds[] = {MAP_SHARED, MAP_PRIVATE};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        int file = memfd_create("data", 0);
        cr_assert_eq(ftruncate(file, 2 * MIB), 0);
        /* Only the end of the buffer is the file's. */
        uint8_t *buffer = map_memory(SIZE);
        cr_assert(mmap(buffer + FAR, 2 * MIB, PROT_READ, kinds[i] | MAP_FIXED, file, 0) !=
                  MAP_FAILED);
        track(buffer, SIZE);
        cr_assert_eq(pwrite(file, "x", 1, 5), 1);
        assert_commit_arrives(buffer, SIZE);
        cr_assert_eq(buffer[FAR + 5], 'x');
        assert_compares_all("only private anonymous memory");
    }
}

Test(memory, other_memory_may_be_mapped_in_its_place)
{
    uint8_t *buffer = track_filled();
    void *other = memset(map_memory(MIB), 2, MIB);
    cr_assert(mremap(other, MIB, MIB, MREMAP_MAYMOVE | MREMAP_FIXED, buffer + FAR) != MAP_FAILED);
    assert_commit_arrives(buffer, SIZE);
    buffer[FAR] = 3;
    assert_commit_arrives(buffer, SIZE);
    assert_is_watched();
    cr_assert(mmap(buffer + FAR, MIB, PROT_READ, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
              MAP_FAILED);
    assert_commit_arrives(buffer, SIZE);
    assert_compares_all("shared");
}

Test(memory, child_of_fork_disturbs_no_watch)
{
    uint8_t *buffer = track_filled();
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    buffer[FAR] = 2;
    pid_t child = fork();
    if (child == 0) {
        buffer[FAR + 1] = 3;
        _exit(close(ends[1]) != 0 || read(ends[0], buffer, 1) != 0);
    }
    buffer[FAR + MIB] = 4;
    assert_commit_arrives(buffer, SIZE);
    /* The child still has the first watch's descriptor. */
    track(buffer, SIZE);
    assert_is_watched();
    close(ends[1]);
    cr_assert_eq(waitpid(child, NULL, 0), child);
}

static void assert_both_get_each_store(uint8_t *buffer, size_t size, uint8_t *other, size_t stored)
{
    fabsync_dataset *first;
    ASSERT_OK(fabsync_listen(text("%s:0", test_host()), &pair.options, &pair.server));
    ASSERT_OK(fabsync_publish(pair.server, "first", buffer, size, &first));
    fabsync_replica *replica = subscribe_to("first");
    track(other, size);
    for (uint64_t version = 2; version <= 3; version++) {
        memset(buffer + stored - 1, (int)version, 2);
        assert_commit_arrives(other, size);
        ASSERT_OK(fabsync_commit(first, NULL));
        assert_holds(replica, version, buffer, size);
    }
    fabsync_replica_close(replica);
}

Test(memory, two_datasets_may_share_a_page)
{
    uint8_t *buffer = map_memory(SIZE);
    assert_both_get_each_store(buffer, MIB + 100, buffer + MIB + 100, MIB + 100);
    assert_is_watched();
}

Test(memory, buffer_may_be_published_twice)
{
    uint8_t *buffer = map_memory(SIZE);
    assert_both_get_each_store(buffer, SIZE, buffer, FAR);
    assert_compares_all("watched for \"first\"");
}

Test(memory, watch_needs_no_privilege)
{
    bool is_root = geteuid() == 0;
    ASSERT_OK(fabsync_listen(text("%s:0", test_host()), &pair.options, &pair.server));
    if (is_root)
        cr_assert(seteuid(NOBODY) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
    uint8_t *buffer = track_filled();
    cr_assert_eq(read(pipe_holding("x"), buffer + FAR, 1), 1);
    assert_commit_arrives(buffer, SIZE);
    assert_is_watched();
    if (is_root)
        cr_assert(seteuid(0) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
}

/* ---- Pinned pages. To the page tables, io_uring's fixed buffers are as a device's DMA. ---- */

static struct {
    int fd;
    struct io_uring_params layout;
    uint8_t *queues;
    struct io_uring_sqe *request;
} ring;

static void pin(uint8_t *page)
{
    skip_unless_kernel_watches();
    ring.fd = (int)syscall(SYS_io_uring_setup, 1, &ring.layout);
    if (ring.fd < 0)
        cr_skip_test("there is no io_uring here to pin memory with");
    ring.queues = mmap(NULL, 4 * KIB, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
    ring.request =
        mmap(NULL, 4 * KIB, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, IORING_OFF_SQES);
    cr_assert(ring.queues != MAP_FAILED && ring.request != MAP_FAILED);
    struct iovec range = {page, 4 * KIB};
    cr_assert_eq(syscall(SYS_io_uring_register, ring.fd, IORING_REGISTER_BUFFERS, &range, 1), 0);
}

static void write_past_the_page_tables(uint8_t *target, const char *byte)
{
    *ring.request = (struct io_uring_sqe){.opcode = IORING_OP_READ_FIXED,
                                          .fd = pipe_holding(byte),
                                          .addr = (uintptr_t)target,
                                          .len = 1};
    ++*(uint32_t *)(void *)(ring.queues + ring.layout.sq_off.tail);
    cr_assert_eq(syscall(SYS_io_uring_enter, ring.fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0), 1);
    WAIT_UNTIL(*(volatile uint8_t *)target == (uint8_t)*byte);
    ++*(uint32_t *)(void *)(ring.queues + ring.layout.cq_off.head);
}

Test(memory, pinned_pages_have_all_compared_for_as_long_as_they_last)
{
    uint8_t *buffer = map_memory(SIZE);
    track(buffer, SIZE);
    pin(buffer + FAR);
    write_past_the_page_tables(buffer + FAR, "a");
    assert_commit_arrives(buffer, SIZE);
    assert_compares_all("pinned");
    write_past_the_page_tables(buffer + FAR, "b");
    cr_assert_eq(syscall(SYS_io_uring_register, ring.fd, IORING_UNREGISTER_BUFFERS, NULL, 0), 0);
    assert_commit_arrives(buffer, SIZE);
    WAIT_UNTIL(fabsync_commit(pair.dataset, NULL) == 0 &&
               (dataset_status().flags & FABSYNC_STATUS_COMPARES_ALL) == 0);
    assert_is_watched();
}

Test(memory, device_writes_arrive_if_announced_and_else_an_audit_finds_them)
{
    pair.options.flags |= FABSYNC_NO_DEVICE_WRITES;
    uint8_t *buffer = map_memory(SIZE);
    pin(buffer + FAR);
    track(buffer, SIZE);
    ASSERT_OK(fabsync_will_write(pair.dataset, FAR, 1));
    write_past_the_page_tables(buffer + FAR, "a");
    assert_commit_arrives(buffer, SIZE);
    assert_is_watched();
    write_past_the_page_tables(buffer + FAR, "b");
    for (size_t i = 0; i < SIZE / (64 * KIB); i++)
        ASSERT_OK(fabsync_commit(pair.dataset, NULL));
    assert_commit_arrives(buffer, SIZE);
    assert_compares_all("changed unseen");
}
