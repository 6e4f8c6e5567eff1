/* Fetching files to disk, once and following, through the library. */
#include "scene.h"

#include "files/growth.h"
#include "runtime/server.h"

#include <unistd.h>

#define LISTING "find . -type f -printf '%%p %%s %%T@ %%m\\n' -o -print | sort"

static atomic_uint events[FABSYNC_PROGRESS_CAUGHT_UP + 1];
static _Atomic uint64_t stop_after = UINT64_MAX;
static struct thread follower;
static unsigned follower_flags;
static bool is_following;
static int follower_result;

static void count_event(void *context, const fabsync_progress *progress)
{
    (void)context;
    events[progress->event]++;
    if (progress->bytes_done >= stop_after)
        fabsync_remote_stop(remote);
}

static int fetch(const char *pattern, unsigned flags)
{
    fabsync_filter filter = FABSYNC_FILTER_INIT;
    filter.pattern = pattern;
    return fabsync_fetch(remote, &filter, "out", flags, -1, count_event, NULL);
}

static void forget_counts(void)
{
    disk.read_by_server = disk.read_here = disk.written = 0;
    for (size_t i = 0; i < COUNT_OF(events); i++)
        events[i] = 0;
}

static bool is_mirrored(void)
{
    return shell("diff -r in out") == 0;
}

static void run_follower(void *unused)
{
    (void)unused;
    follower_result = fetch(NULL, follower_flags);
}

static void fetch_in_background(unsigned flags)
{
    struct error error;
    follower_flags = flags;
    cr_assert_eq(fs_thread_start(&follower, "follower", run_follower, NULL, &error), 0);
    is_following = true;
}

static void end_test(void)
{
    fabsync_remote_stop(remote);
    if (is_following)
        fs_thread_join(&follower);
    leave_scene();
}

TestSuite(fetch, .init = open_scene, .fini = end_test);

Test(fetch, tree_arrives_with_times_and_modes_and_is_then_left_alone)
{
    make_file("in/large", DATA_SIZE);
    MUST("cd in && mkdir -p 'a b/\xe6\x97\xa5' empty many && : >nothing && echo x >run && "
         "chmod +x run && head -c 300000 large | split -b 1000 - many/ && cp run 'a "
         "b/\xe6\x97\xa5' "
         "&& touch -d '1960-01-01 00:00:00.5' run");
    ASSERT_OK(fetch(NULL, 0));
    MUST("diff -r in out && (cd in && " LISTING ") >expected && cd out && " LISTING
         " | diff ../expected -");
    cr_assert(disk.early_renames == 0 && disk.flushes > 0 && disk.flushes < 50);
    forget_counts();
    ASSERT_OK(fetch(NULL, 0));
    cr_assert(disk.read_by_server == 0 && disk.read_here == 0 && disk.written == 0);
    cr_assert_eq(events[FABSYNC_PROGRESS_SAVED], 0);
    MUST("chmod a-x in/run");
    disk.flushes = 0;
    ASSERT_OK(fetch(NULL, FABSYNC_FETCH_NO_FLUSH));
    MUST("test ! -x out/run");
    cr_assert_eq(disk.flushes, 0);
}

Test(fetch, only_differences_travel)
{
    static const char *const changes[] = {
        "printf abc | dd of=in/a bs=1 seek=2500000 conv=notrunc",
        "echo more >>in/a",
        "truncate -s 2000001 in/a",
        "printf abc | dd of=out/a conv=notrunc",
    };
    make_file("in/a", DATA_SIZE);
    ASSERT_OK(fetch(NULL, 0));
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        uint64_t before = wire_bytes();
        MUST("%s", changes[i]);
        ASSERT_OK(fetch(NULL, 0));
        cr_assert(is_mirrored() && wire_bytes() - before < DATA_SIZE / 100, "%s", changes[i]);
    }
    forget_counts();
    MUST("touch -d @5 in/a");
    ASSERT_OK(fetch(NULL, 0));
    MUST("test $(stat -c %%Y out/a) = 5");
    cr_assert_eq(disk.written, 0);
    MUST("printf xyz | dd of=out/a conv=notrunc && touch -d @5 out/a");
    ASSERT_OK(fetch(NULL, FABSYNC_FETCH_COMPARE));
    cr_assert(is_mirrored());
}

static int stall_after_two_chunks(const char *path, uint64_t offset)
{
    while (strcmp(path, "a") == 0 && offset >= 2 * MIB && offset % MIB == 0 && disk.before_read)
        usleep(1000);
    return 0;
}

Test(fetch, stopped_copy_is_resumed)
{
    make_file("in/a", DATA_SIZE);
    MUST("echo old >out/a");
    stop_after = 2 * MIB;
    disk.before_read = stall_after_two_chunks;
    ASSERT_FAILS(fetch(NULL, 0), FABSYNC_ECLOSED, "stopped");
    disk.before_read = NULL;
    stop_after = UINT64_MAX;
    MUST("grep -qx old out/a");
    overwrite("in/a", 100, "changed meanwhile");
    fabsync_remote_close(remote);
    ASSERT_OK(fabsync_connect(fabsync_server_address(pair.server), &pair.options, &remote));
    ASSERT_OK(fetch(NULL, 0));
    cr_assert(is_mirrored() && wire_bytes() < MIB + 100 * KIB);
}

static atomic_uint rewrites_left;

static int rewrite_midway(const char *path, uint64_t offset)
{
    if (strcmp(path, "a") == 0 && offset == 2 * MIB && rewrites_left > 0) {
        char mark[] = {(char)('A' + --rewrites_left % 26), '\0'};
        overwrite("in/a", 100 * KIB, mark);
        overwrite("in/a", 2 * MIB + 100, mark);
    }
    return 0;
}

Test(fetch, file_that_is_rewritten_meanwhile_never_arrives_as_a_mixture)
{
    make_file("in/a", DATA_SIZE);
    MUST("echo old >out/a");
    disk.before_read = rewrite_midway;
    rewrites_left = 1000;
    ASSERT_FAILS(fetch(NULL, 0), FABSYNC_ECHANGED, "should lock it");
    MUST("grep -qx old out/a && test \"$(ls -A out)\" = a");
    rewrites_left = 2;
    ASSERT_OK(fetch(NULL, 0));
    cr_assert(is_mirrored());
}

static int fail_one(const char *path, uint64_t offset)
{
    (void)offset;
    return strcmp(path, "b") == 0 ? FABSYNC_EIO : 0;
}

Test(fetch, unreadable_file_fails_alone)
{
    MUST("cd in && echo a >a && echo b >b && echo c >c");
    disk.before_read = fail_one;
    ASSERT_FAILS(fetch(NULL, 0), FABSYNC_EIO, "cannot read b");
    MUST("rm in/b && diff -r in out && touch \"in/$(printf 'bad\\377')\"");
    ASSERT_FAILS(fetch(NULL, 0), FABSYNC_EIO, "bad?");
}

Test(fetch, nothing_is_written_outside_the_destination)
{
    /* A dataset may have any name at all. */
    static const char *const names[] = {"../elsewhere/x", "d/../../elsewhere/x", "link/x", ".",
                                        "/x"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        ASSERT_OK(fabsync_publish(pair.server, names[i], pair.data, 5, &pair.dataset));
    MUST("mkdir elsewhere && echo kept >elsewhere/x && ln -s ../elsewhere out/link && "
         "ln -s ../elsewhere/x out/a && ln elsewhere/x out/b && echo new | tee in/a in/b");
    ASSERT_FAILS(fetch(NULL, 0), FABSYNC_EIO, "5 files failed");
    MUST("cmp in/a out/a && cmp in/b out/b");
    cr_assert_eq(fetch(NULL, FABSYNC_FETCH_DELETE), FABSYNC_EIO);
    MUST("test \"$(ls -A elsewhere)\" = x && grep -qx kept elsewhere/x");
}

Test(fetch, deletes_only_when_asked_and_only_what_matches)
{
    MUST("mkdir -p out/d/e in/swap && touch in/a.dat in/swap/x out/b.dat out/d/e/c.dat out/note");
    ASSERT_OK(fetch("**.dat", 0));
    ASSERT_FAILS(fetch("b*", FABSYNC_FETCH_DELETE), FABSYNC_ENOENT, "no file");
    MUST("test -e out/b.dat");
    ASSERT_OK(fetch("**.dat", FABSYNC_FETCH_DELETE));
    MUST("test \"$(ls -Am out)\" = 'a.dat, note'");
    MUST("touch out/swap out/.fabsync-0123456789abcdef.part");
    ASSERT_OK(fetch(NULL, FABSYNC_FETCH_DELETE));
    cr_assert(is_mirrored(), "%s", said);
    MUST("mv in away");
    ASSERT_FAILS(fetch(NULL, FABSYNC_FETCH_DELETE), FABSYNC_EIO, "no longer there");
    MUST("diff -r away out");
}

Test(fetch, locked_file_is_skipped_or_waited_for)
{
    MUST("echo half >in/a && echo b >in/b");
    int writer = lock_file("in/a");
    ASSERT_OK(fetch(NULL, FABSYNC_OPEN_SKIP_BUSY));
    cr_assert_eq(events[FABSYNC_PROGRESS_SKIPPED], 1);
    ASSERT_FAILS(fabsync_fetch(remote, NULL, "out", 0, 0, NULL, NULL), FABSYNC_EBUSY, "locked");
    fetch_in_background(0);
    WAIT_UNTIL(events[FABSYNC_PROGRESS_WAITING] == 1);
    MUST("test \"$(ls -A out)\" = b && echo rest >>in/a");
    close(writer);
    fs_thread_join(&follower);
    is_following = false;
    cr_assert(follower_result == 0 && is_mirrored());
}

Test(fetch, follower_notices_every_kind_of_change)
{
    static const char *const changes[] = {
        "echo new >in/a",
        "echo more >>in/a",
        "mkdir -p in/d/e && echo deep >in/d/e/b",
        "echo same >in/d/e/b",
        "mv in/a in/d/c",
        "mv in/d in/f",
        "rm in/f/c",
        "rm -r in/f && echo file >in/f",
    };
    fetch_in_background(FABSYNC_FETCH_FOLLOW | FABSYNC_FETCH_DELETE | FABSYNC_FETCH_NO_FLUSH);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        MUST("%s", changes[i]);
        WAIT_UNTIL(is_mirrored());
    }
    ASSERT_OK(fabsync_publish(pair.server, "m", pair.data, 3, &pair.dataset));
    for (int byte = 'x'; byte <= 'y'; byte++) {
        commit_fill(0, 3, byte);
        WAIT_UNTIL(shell(text("grep -qx %c%c%c out/m", byte, byte, byte)) == 0);
    }
    fabsync_unpublish(pair.dataset);
    WAIT_UNTIL(is_mirrored());
}

/* "everything" if the names are not known. */
static const char *news_since(uint64_t *number)
{
    struct listing names = {0};
    bool is_known = fs_news_since(&pair.server->served.news, *number, number, &names);
    const char *news = text("%s", !is_known         ? "everything"
                                  : names.count > 0 ? names.entries[0].name
                                                    : "");
    fs_listing_free(&names);
    return news;
}

/* A follower would also get there by listing everything now and then. */
Test(fetch, notices_name_a_file_or_say_that_they_were_lost)
{
    struct error error;
    uint64_t number = 0;
    MUST("mkdir in/d");
    news_since(&number);
    cr_assert_eq(fs_news_follow(&pair.server->served.news, &error), 0);
    WAIT_UNTIL(strcmp(news_since(&number), "everything") == 0);
    MUST("echo new >in/d/a");
    WAIT_UNTIL(strcmp(news_since(&number), "d/a") == 0);
    for (int i = 0; i < NEWS_LIMIT; i++)
        cr_assert_eq(link("in/d/a", text("in/d/%d", i)), 0);
    WAIT_UNTIL(strcmp(news_since(&number), "everything") == 0);
    fs_news_unfollow(&pair.server->served.news);
}

Test(fetch, growing_file_costs_its_new_bytes_and_is_compared_once_it_rests)
{
    make_file("in/a", DATA_SIZE);
    fetch_in_background(FABSYNC_FETCH_FOLLOW);
    WAIT_UNTIL(events[FABSYNC_PROGRESS_SAVED] == 1);
    /* On a machine that stalls for seconds the comparison comes first, and then this goes again. */
    for (int tries = 0; tries == 0 || disk.read_by_server + disk.read_here >= MIB; tries++) {
        cr_assert_lt(tries, 5);
        forget_counts();
        MUST("echo more >>in/a");
        WAIT_UNTIL(events[FABSYNC_PROGRESS_SAVED] == 1);
    }
    cr_assert_lt(disk.written, KIB);
    MUST("cmp in/a out/a");
    int writer = lock_file("in/a");
    overwrite("in/a", MIB, "in the middle");
    MUST("echo more >>in/a");
    close(writer);
    WAIT_UNTIL(shell("cmp in/a out/a && test ! in/a -nt out/a") == 0);
}

static void edit_and_grow(uint64_t offset)
{
    int writer = lock_file("in/a");
    overwrite("in/a", offset, "in the middle");
    MUST("echo more >>in/a");
    close(writer);
}

static bool grows_and_has_the_edit(void)
{
    MUST("echo more >>in/a && sleep 0.2");
    return shell(text("cmp -n %zu in/a out/a", DATA_SIZE)) == 0;
}

Test(fetch, edit_in_a_file_that_never_rests_arrives_and_none_is_missed_after_it)
{
    make_file("in/a", DATA_SIZE);
    fetch_in_background(FABSYNC_FETCH_FOLLOW | FABSYNC_FETCH_NO_FLUSH);
    WAIT_UNTIL(events[FABSYNC_PROGRESS_SAVED] == 1);
    edit_and_grow(MIB);
    WAIT_UNTIL(grows_and_has_the_edit());
    WAIT_UNTIL(is_mirrored());
    edit_and_grow(2 * MIB);
    WAIT_UNTIL(shell("test $(stat -c %s in/a) = $(stat -c %s out/a)") == 0);
    cr_assert(is_mirrored());
}

Test(fetch, file_that_has_doubled_is_compared_and_still_only_appended_to)
{
    make_file("in/a", MIB);
    fetch_in_background(FABSYNC_FETCH_FOLLOW | FABSYNC_FETCH_NO_FLUSH);
    WAIT_UNTIL(events[FABSYNC_PROGRESS_SAVED] == 1);
    MUST("truncate -s 3M in/a");
    WAIT_UNTIL(events[FABSYNC_PROGRESS_SAVED] == 2);
    forget_counts();
    /* On a machine that stalls for seconds, the comparison has been made already. */
    bool is_due = shell("test in/a -nt out/a") == 0;
    MUST("echo more >>in/a");
    WAIT_UNTIL(events[FABSYNC_PROGRESS_SAVED] == 1);
    cr_assert(disk.read_here >= 3 * MIB || !is_due || events[FABSYNC_PROGRESS_UNCHANGED] > 0);
    cr_assert(disk.written < KIB && is_mirrored());
}

Test(growth, is_presumed_only_for_a_while_that_clean_comparisons_lengthen)
{
    struct growth growth = {0};
    int64_t now = 100 * SECOND;
    fs_growth_note(&growth, 10 * MIB, true, now);
    for (int clean = 0; clean < 9; clean++) {
        cr_assert(fs_growth_may_presume(&growth, now + 4 * SECOND));
        cr_assert(!fs_growth_may_presume(&growth, now + 5 * SECOND), "it has rested");
        fs_growth_note(&growth, growth.size + 1, false, now + SECOND);
        now += 5 * SECOND << MIN(clean, 6);
        cr_assert(fs_growth_may_presume(&growth, now - 1) && !fs_growth_may_presume(&growth, now));
        fs_growth_note(&growth, growth.size + 1, true, now);
    }
    fs_growth_note(&growth, 2 * growth.size, false, now);
    cr_assert(!fs_growth_may_presume(&growth, now), "it has doubled");
    fs_growth_note(&growth, 10000000000, true, now);
    cr_assert_eq(fs_growth_rest(&growth), 200 * SECOND);
}
