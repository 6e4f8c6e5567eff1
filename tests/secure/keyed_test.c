/* Replication with keys, on the provider that the environment names. */
#include "support.h"

TestSuite(keyed, .init = enter_folder, .fini = leave_folder);

static void assert_every_kind_of_update_arrives(void)
{
    connect_pair();
    cr_assert_str_eq(replica_status(pair.replica).provider, test_provider());
    static const size_t lengths[] = {1, 8000, 8 * KIB, 9000, MIB, 2 * MIB + 1};
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        assert_holds(pair.replica, commit_fill(i, lengths[i], (int)i), pair.data, DATA_SIZE);
}

Test(keyed, copies_arrive_whole)
{
    pair.options.flags = 0;
    pair.options.key = new_key();
    assert_every_kind_of_update_arrives();
}

Test(keyed, copies_arrive_whole_with_bulk_in_the_clear)
{
    pair.options.flags = FABSYNC_CLEAR_BULK;
    pair.options.key = new_key();
    assert_every_kind_of_update_arrives();
}

/* A one-time reader's result. */
static int fetch_with(const char *key)
{
    fabsync_options options = {sizeof options, test_provider(), .flags = FABSYNC_ONCE, .key = key};
    fabsync_replica *replica;
    const fabsync_view *view;
    ASSERT_OK(fabsync_subscribe(text("%s/data", fabsync_server_address(pair.server)), &options,
                                &replica));
    int result = fabsync_acquire(replica, 0, PATIENCE_MS, &view);
    if (result == 0)
        fabsync_release(view);
    fabsync_replica_close(replica);
    return result;
}

static void assert_both_ends_say(const char *server_key, const char *client_key, const char *cause)
{
    pair.options.key = server_key;
    publish_pair(NULL);
    pair.options.key = client_key;
    pair.replica = subscribe_to("data");
    const fabsync_view *view;
    ASSERT_FAILS(fabsync_acquire(pair.replica, 0, -1, &view), FABSYNC_EKEY, cause);
    WAIT_UNTIL(was_warned(cause));
    cr_assert_eq(dataset_status().wire_bytes, 0);
    cr_assert_eq(fetch_with(server_key), 0);
}

Test(keyed, wrong_key_is_named_at_both_ends)
{
    assert_both_ends_say(new_key(), new_key(), "different keys");
}

Test(keyed, client_without_a_key_is_named_at_both_ends)
{
    assert_both_ends_say(new_key(), NULL, "the client has none");
}

Test(keyed, server_without_a_key_is_named_at_both_ends)
{
    assert_both_ends_say(NULL, new_key(), "the server has none");
}

Test(keyed, any_key_in_common_will_do)
{
    const char *keys[] = {new_key(), new_key(), new_key()};
    pair.options.key = text("%s\n%s", keys[0], keys[1]);
    publish_pair(NULL);
    cr_assert_eq(fetch_with(keys[1]), 0);
    cr_assert_eq(fetch_with(text("%s\n%s", keys[2], keys[0])), 0);
    cr_assert_eq(fetch_with(keys[2]), FABSYNC_EKEY);
}

Test(keyed, keys_rotate_without_a_restart)
{
    const char *old = new_key();
    const char *new = new_key();
    write_file("key", old);
    pair.options.key_file = "key";
    connect_pair();
    int64_t live_since = replica_status(pair.replica).since_ns;
    cr_assert_eq(fetch_with(new), FABSYNC_EKEY);

    write_file("key", text("%s\n%s\n", old, new));
    cr_assert(fetch_with(old) == 0 && fetch_with(new) == 0);
    write_file("key", new);
    cr_assert(fetch_with(old) == FABSYNC_EKEY && fetch_with(new) == 0);

    write_file("key", "");
    cr_assert(fetch_with(NULL) == FABSYNC_EKEY && fetch_with(new) == 0);
    cr_assert(was_warned("keeping the keys that were read before"));
    assert_holds(pair.replica, commit_fill(0, 1, 1), pair.data, DATA_SIZE);
    cr_assert_eq(replica_status(pair.replica).since_ns, live_since);
}

Test(keyed, replica_recovers_once_its_key_file_is_mended)
{
    const char *right = new_key();
    pair.options.key = right;
    publish_pair(NULL);
    write_file("key", new_key());
    pair.options.key = NULL;
    pair.options.key_file = "key";
    pair.replica = subscribe_to("data");
    WAIT_UNTIL(replica_status(pair.replica).error == FABSYNC_EKEY);
    write_file("key", right);
    WAIT_UNTIL(replica_status(pair.replica).error == 0);
    assert_holds(pair.replica, 1, pair.data, DATA_SIZE);
}
