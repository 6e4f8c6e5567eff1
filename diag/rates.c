/* Measures a folder's disk, and memory. */
#include "diag/rates.h"

#include "os/os.h"
#include "report/quantity.h"
#include "system/disk.h"
#include "traffic/memory.h"
#include "traffic/pattern.h"

#include <string.h>

#define BLOCK (8 * MIB)
#define ENOUGH_OF_A_FILE (32 * MIB)
#define SMALLEST_FILE MIB
#define SCRATCH_SIZE (256 * MIB)
#define DISK_TIME SECOND
#define MEMORY_SIZE (128 * MIB) /* more than a processor's caches hold */
#define MEMORY_PASSES 4

struct rate_test {
    uint8_t *memory; /* MEMORY_SIZE */
    interrupted_fn *interrupted;
    cJSON *rates;
};

static int make_scratch(const struct rate_test *test, const char *folder, struct disk_file *file,
                        struct error *error)
{
    int result = disk_open_scratch(folder, file, error);
    if (result != 0)
        return result;
    for (int64_t end = fs_now() + DISK_TIME; file->size < SCRATCH_SIZE;) {
        /* Noise, so that a file system that compresses or merges blocks saves nothing. */
        fill_with_noise(test->memory, BLOCK, file->size);
        if (!disk_append(file, test->memory, BLOCK) || fs_now() > end || test->interrupted())
            break;
    }
    if (file->size > 0)
        return 0;
    disk_close(file);
    return FAIL(error, FABSYNC_EIO, "cannot write a scratch file in %s, which may be full", folder);
}

static int choose_file(const struct rate_test *test, const char *folder, struct disk_file *file,
                       bool *is_scratch, struct error *error)
{
    int result = disk_open_largest(folder, file, error);
    if (result != 0 || file->size >= ENOUGH_OF_A_FILE)
        return result;
    struct disk_file scratch;
    result = make_scratch(test, folder, &scratch, error);
    if (result != 0 && file->size >= SMALLEST_FILE)
        return 0;
    disk_close(file);
    if (result != 0)
        return FAIL(error, result,
                    "%s; give a folder that you can write to, or that has a large file",
                    error->text);
    *file = scratch;
    *is_scratch = true;
    return 0;
}

static int measure_disk(const struct rate_test *test, const char *folder, struct error *error)
{
    struct disk_file file;
    bool is_scratch = false;
    int result = choose_file(test, folder, &file, &is_scratch, error);
    if (result != 0)
        return result;
    disk_settle(&file);
    uint64_t done = 0;
    int64_t got;
    int64_t start = fs_now();
    do {
        got = disk_read(&file, done, test->memory, BLOCK);
        done += (uint64_t)MAX(got, 0);
    } while (got == (int64_t)BLOCK && done < file.size && fs_now() - start < DISK_TIME &&
             !test->interrupted());
    double seconds = (double)MAX(fs_now() - start, 1) / (double)SECOND;
    json_add_number(test->rates, "disk", (double)done / seconds);
    json_add_format(test->rates, "disk_method", "%s of %s, in order, %s",
                    quantity_text((double)done, "B").text,
                    is_scratch ? "a scratch file" : "its largest file",
                    file.is_cached ? "on a file system that may serve it from memory"
                                   : "past the system's cache");
    disk_close(&file);
    if (got < 0 || done == 0)
        return FAIL(error, FABSYNC_EIO, "cannot read a file in %s; the system's log may say why",
                    folder);
    return 0;
}

/* Takes the fastest copy, since another program can only slow one down. */
static void measure_memory(const struct rate_test *test)
{
    const size_t half = MEMORY_SIZE / 2;
    int64_t shortest = NEVER;
    for (size_t pass = 0; pass < MEMORY_PASSES; pass++) {
        int64_t start = fs_now();
        memcpy(test->memory + pass % 2 * half, test->memory + (pass + 1) % 2 * half, half);
        int64_t time = fs_now() - start;
        shortest = MIN(shortest, MAX(time, 1));
    }
    json_add_number(test->rates, "memory", (double)half * (double)SECOND / (double)shortest);
}

static int measure_both(const struct rate_test *test, const char *folder, struct error *error)
{
    if (test->rates == NULL)
        return FAIL_NO_MEMORY(error);
    /* The first touch of a page is slow, so it is kept out of the measurement. */
    memset(test->memory, 1, MEMORY_SIZE);
    json_add_text(test->rates, "path", folder);
    measure_memory(test);
    int result = measure_disk(test, folder, error);
    return result == 0 && test->interrupted() ? FAIL_INTERRUPTED(error) : result;
}

int rates_measure(const char *folder, interrupted_fn *interrupted, cJSON **rates,
                  struct error *error)
{
    *rates = NULL;
    struct memory memory;
    int result = memory_open(&memory, MEMORY_SIZE, error);
    if (result != 0)
        return result;
    struct rate_test test = {memory.bytes, interrupted, cJSON_CreateObject()};
    result = measure_both(&test, folder, error);
    memory_close(&memory);
    if (result == 0)
        *rates = test.rates;
    else
        cJSON_Delete(test.rates);
    return result;
}

void rates_set_link(cJSON *rates, double bytes_per_second, const char *method)
{
    json_add_number(rates, "link", bytes_per_second);
    json_add_text(rates, "link_method", method);
}
