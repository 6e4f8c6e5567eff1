/* The term file: its bytes, and what it holds after a crash, a failure or damage. */
#include "../support/pair.h"
#include "../support/random.h"
#include "rig.h"
#include "state/term_file.h"

static const char golden_record[] =
    "fabsterm\x03\x00\x00\x00\x00\x00\x00\x00\x08\x07\x06\x05\x04\x03\x02\x01"
    "\x02\x00\x00\x00\x00\x00\x00\x00\x07\x00\x00\x00\x00\x00\x00\x00"
    "\x10\xfd\x7c\xb6\x0d\x24\xea\x9f";

static struct state_folder folder;
static struct error error;

TestSuite(term, .fini = disk_format);

/* Writes each term from `first` to `last`, in one life. Returns the last that it wrote, or 0. */
static uint64_t write_terms(uint64_t first, uint64_t last)
{
    struct term_record record;
    uint64_t written = 0;
    bool is_open = fs_state_folder_open(&folder, MODEL_FOLDER, "data", &error) == 0 &&
                   fs_term_file_read(&folder, &record, &error) == 0;
    for (uint64_t term = first; is_open && term <= last; term++) {
        record.highest = (struct term){term, 0x0102030405060708};
        record.saved = (struct term){2, 7};
        written = fs_term_file_write(&folder, &record, &error) == 0 ? term : written;
    }
    fs_state_folder_close(&folder);
    return written;
}

static int read_term(uint64_t *number)
{
    struct term_record record;
    cr_assert(fs_state_folder_open(&folder, MODEL_FOLDER, "data", &error) == 0);
    int result = fs_term_file_read(&folder, &record, &error);
    fs_state_folder_close(&folder);
    *number = record.highest.number;
    return result;
}

Test(term, the_file_has_exactly_the_documented_bytes)
{
    cr_assert(write_terms(3, 3) == 3);
    const struct contents *file = disk_file(MODEL_TERM);
    cr_assert(file->size == 4096 + sizeof golden_record - 1);
    cr_assert_arr_eq(file->bytes, golden_record, sizeof golden_record - 1);
    cr_assert_arr_eq(file->bytes + 4096, golden_record, sizeof golden_record - 1);
}

Test(term, a_power_loss_at_any_point_leaves_the_old_term_or_the_new)
{
    unsigned interrupted = 0;
    for (uint64_t seed = 1; seed <= 3000; seed++) {
        uint64_t random = seed;
        uint64_t promised = 0;
        disk_format();
        for (uint64_t last = 3; last <= 12; last += 3) {
            disk.dies_at = disk.operations + random_between(&random, 1, 30);
            uint64_t written = write_terms(last - 2, last);
            interrupted += written != last;
            promised = MAX(promised, written);
            disk_restart((enum outage)random_between(&random, OUTAGE_KILL, OUTAGE_SCRAMBLES),
                         &random);
            uint64_t found;
            cr_assert(read_term(&found) == 0, "seed %d: %s", (int)seed, error.text);
            cr_assert(found >= promised && found <= last, "seed %d", (int)seed);
            /* A replica acts on what it reads. */
            promised = found;
        }
    }
    cr_assert(interrupted > 3000 && interrupted < 4 * 3000);
}

Test(term, one_damaged_copy_does_no_harm_and_two_are_refused)
{
    uint64_t found;
    cr_assert(write_terms(3, 3) == 3);
    disk_file(MODEL_TERM)->bytes[9] ^= 1;
    cr_assert(read_term(&found) == 0 && found == 3);
    disk_file(MODEL_TERM)->bytes[4096 + 9] ^= 1;
    cr_assert_eq(read_term(&found), FABSYNC_EIO);
    ASSERT_CONTAINS(error.text, "remove the file");
}

Test(term, an_only_copy_that_cannot_be_read_does_not_count_as_term_0)
{
    uint64_t found;
    cr_assert(write_terms(3, 3) == 3);
    disk.bad_end = 1;
    cr_assert(read_term(&found) == 0 && found == 3);
    disk_file(MODEL_TERM)->size = sizeof golden_record - 1;
    cr_assert_eq(read_term(&found), FABSYNC_EIO);
}

static void subscribe_with_term_on_model(void)
{
    prepare_pair();
    pair.options.term = 2;
    publish_pair(NULL);
    pair.options.state_folder = MODEL_FOLDER;
    const char *address = fabsync_server_address(pair.server);
    ASSERT_OK(
        fabsync_subscribe(text("%s,%s/data", address, address), &pair.options, &pair.replica));
}

Test(term, a_replica_takes_no_data_until_the_term_is_on_the_disk)
{
    disk.capacity = 1;
    subscribe_with_term_on_model();
    WAIT_UNTIL(replica_status(pair.replica).save_error != 0);
    const fabsync_view *view;
    ASSERT_FAILS(fabsync_acquire(pair.replica, 0, 100, &view), FABSYNC_ETIMEDOUT,
                 "the new term cannot be saved");
    cr_assert_eq(dataset_status().replicas, 0);
    disk.capacity = 0;
    assert_holds(pair.replica, 1, pair.data, DATA_SIZE);
    close_pair();
}

Test(term, a_promotion_that_cannot_save_its_term_changes_nothing)
{
    subscribe_with_term_on_model();
    WAIT_UNTIL(replica_status(pair.replica).saved_version == 1);
    fabsync_server *server;
    fabsync_dataset *dataset;
    void *data;
    size_t size;
    ASSERT_OK(fabsync_listen(text("%s:0", test_host()), &pair.options, &server));
    disk.fails_at = disk.operations + 1;
    ASSERT_FAILS(fabsync_promote(pair.replica, server, 0, &data, &size, &dataset), FABSYNC_EIO,
                 "the new term cannot be saved");
    uint64_t version = commit_fill(0, 10, 1);
    WAIT_UNTIL(replica_status(pair.replica).saved_version == version);

    /* A promotion does not wait for a save that is under way, and that save does no harm. */
    disk.write_ms = 20;
    version = commit_fill(0, DATA_SIZE, 2);
    assert_holds(pair.replica, version, pair.data, DATA_SIZE);
    ASSERT_OK(fabsync_promote(pair.replica, server, 0, &data, &size, &dataset));
    fabsync_replica_close(pair.replica);
    fabsync_status status = FABSYNC_STATUS_INIT;
    WAIT_UNTIL(fabsync_dataset_status(dataset, &status) == 0 && status.saved_version == 1);
    fabsync_server_close(server);
    fabsync_server_stop(pair.server);
    pair.replica = subscribe_to("data");
    assert_holds(pair.replica, 1, pair.data, DATA_SIZE);
    cr_assert_eq(replica_status(pair.replica).term, 3);
    close_pair();
}
