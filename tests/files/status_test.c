/* fabsync status, against a server in this process. tests/manual reads its formats back. */
#include "scene.h"

#include "base/address.h"
#include "files/roster.h"

#include <stdio.h>

TestSuite(status, .init = open_scene, .fini = leave_scene);

static const char *status_of(const char *pattern)
{
    return text("%s status '%s/%s' --provider %s", program("FABSYNC_TEST_PULL", "fabsync"),
                fabsync_server_address(pair.server), pattern, test_provider());
}

Test(status, a_replica_that_holds_a_view_lags_until_it_lets_go)
{
    /* A replica stops taking updates once 16 MiB of them are waiting. */
    static uint8_t data[17 * MIB];
    ASSERT_OK(fabsync_publish(pair.server, "data", data, sizeof data, &pair.dataset));
    pair.replica = subscribe_to("data");
    const fabsync_view *view = acquire_version(pair.replica, 1);
    for (int version = 2; version <= 5; version++) {
        ASSERT_OK(fabsync_will_write(pair.dataset, 0, sizeof data));
        memset(data, version, sizeof data);
        ASSERT_OK(fabsync_commit(pair.dataset, NULL));
        ASSERT_OK(fabsync_wait_replicated(pair.dataset, 2, 1, PATIENCE_MS));
    }
    MUST("%s | tr -s ' '", status_of(""));
    ASSERT_CONTAINS(said, "\ndata 17.0 MiB 5 1 3 ");
    ASSERT_CONTAINS(said, text(" data %s 2 3 ", test_provider()));

    fabsync_release(view);
    ASSERT_OK(fabsync_wait_replicated(pair.dataset, 5, 1, PATIENCE_MS));
    MUST("%s | tr -s ' '", status_of("da*"));
    ASSERT_CONTAINS(said, "\ndata 17.0 MiB 5 1 0 ");
    ASSERT_CONTAINS(said, text(" data %s 5 0 ", test_provider()));
}

Test(status, more_than_an_answer_holds_is_refused_and_a_pattern_helps)
{
    static char name[NAME_LIMIT + 1];
    for (int i = 0; i < 260; i++) {
        (void)snprintf(name, sizeof name, "%03d%0*d", i, NAME_LIMIT - 3, 0);
        ASSERT_OK(fabsync_publish(pair.server, name, pair.data, 1, &pair.dataset));
    }
    cr_assert_eq(shell(status_of("")), 1);
    ASSERT_CONTAINS(said, "ask for fewer");
    MUST("%s --json - | grep -c '\"epoch\"' | tr -d '\\r'", status_of("[01]*"));
    cr_assert_str_eq(said, "200\n");
    cr_assert_eq(shell(status_of("other")), 0, "%s", said);
    ASSERT_CONTAINS(said, "no dataset matches");
}

static int check_row(struct roster_row row, size_t cut)
{
    uint8_t bytes[256];
    struct writer page = {bytes, sizeof bytes};
    row.provider = row.error_text = "";
    cr_assert(fs_roster_write(&page, &row));
    struct error error;
    return fs_roster_check((struct reader){bytes, sizeof bytes - page.left - cut}, &error);
}

Test(roster, malformed_rows_are_refused)
{
    cr_assert_eq(check_row((struct roster_row){.name = "a"}, 0), 0);
    cr_assert_eq(check_row((struct roster_row){.name = "a"}, 1), FABSYNC_EPROTOCOL);
    const struct roster_row wrong[] = {{.name = "\xff"},
                                       {.name = "a", .flags = ROW_REPLICA},
                                       {.name = "a", .copy_done = 1},
                                       {.name = "a", .since_ns = UINT64_MAX}};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        cr_assert_eq(check_row(wrong[i], 0), FABSYNC_EPROTOCOL, "row %zu", i);
}
