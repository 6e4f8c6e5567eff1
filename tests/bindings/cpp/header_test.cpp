/* fabsync.hpp, as a user calls it. It runs under ASan, which is what checks the lifetimes. */
#include <fabsync.hpp>

#include <criterion/criterion.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <fstream>
#include <future>
#include <numeric>
#include <poll.h>
#include <unistd.h>

using namespace std::chrono_literals;
using Numbers = std::vector<std::int64_t>;

static constexpr auto patience = 120s; /* it only ends a test that would hang */

template <class Action> static fabsync::Error failure_of(Action action)
{
    try {
        action();
    } catch (const fabsync::Error &error) {
        return error;
    }
    return {0, "there was no failure"};
}

#define EXPECT_FAILURE(expected, words, ...)                                                       \
    do {                                                                                           \
        fabsync::Error error = failure_of([&] { static_cast<void>(__VA_ARGS__); });                \
        cr_expect(error.code().value() == (expected) &&                                            \
                      std::string(error.what()).find(words) != std::string::npos,                  \
                  "%d: %s", error.code().value(), error.what());                                   \
    } while (false)

template <class Condition> static void until(Condition condition)
{
    for (auto deadline = std::chrono::steady_clock::now() + patience; !condition();) {
        cr_assert(std::chrono::steady_clock::now() < deadline);
        std::this_thread::sleep_for(2ms);
    }
}

template <class T> static Numbers numbers_of(const T &holder)
{
    auto span = holder.template as<std::int64_t>();
    return {span.begin(), span.end()};
}

static std::uint64_t commit(fabsync::Dataset &dataset, std::size_t index, std::int64_t value)
{
    auto write = dataset.write();
    write.announce<std::int64_t>(index)[0] = value;
    return write.commit();
}

struct Scene {
    fabsync::Server server;
    fabsync::Dataset dataset;
    std::string source;
    fabsync::Replica replica;

    explicit Scene(const fabsync::Options &serving = {}, const fabsync::Options &following = {})
        : server("127.0.0.1:0", serving), dataset(server.publish("numbers", Numbers{1, 2, 3})),
          source(server.address() + "/numbers"), replica(source, following)
    {
        replica.acquire(patience).release();
    }
    /* What a reader gets once the replica has all commits. */
    Numbers replicated()
    {
        dataset.wait_replicated(dataset.status().version, 1, patience);
        return numbers_of(replica.acquire(patience));
    }
};

struct Folder {
    std::filesystem::path path =
        std::filesystem::temp_directory_path() / ("fabsync-cpp-ä-" + std::to_string(getpid()));

    Folder()
    {
        std::filesystem::create_directories(path / "served");
        std::ofstream(path / "served/a.txt") << "0123456789";
        std::ofstream(path / "served/b.log") << "log";
    }
    ~Folder()
    {
        std::error_code ignored;
        std::filesystem::remove_all(path, ignored);
    }
};

template <class... T>
static constexpr bool are_move_only = ((std::is_nothrow_move_constructible_v<T> &&
                                        std::is_nothrow_move_assignable_v<T> &&
                                        !std::is_copy_constructible_v<T>)&&...);
static_assert(are_move_only<fabsync::Server, fabsync::Dataset, fabsync::Replica, fabsync::View,
                            fabsync::Remote, fabsync::File, fabsync::Buffer>);
static_assert(!std::is_move_constructible_v<fabsync::Write>);
static_assert(!std::is_convertible_v<Numbers &, fabsync::Buffer>, "it must be moved");
static_assert(!std::is_convertible_v<int, fabsync::Timeout>, "a time needs its unit");
static_assert(fabsync::Timeout(1ns).milliseconds() == 1);
static_assert(fabsync::Timeout(1.5s).milliseconds() == 1500);
static_assert(fabsync::Timeout(-1ms).milliseconds() == 0, "-1 is not C's wait without end");
static_assert(fabsync::Timeout(std::chrono::seconds::max()).milliseconds() == -1);
static_assert(fabsync::forever.milliseconds() == -1);

Test(cpp, a_view_has_the_commit_and_what_it_changed)
{
    Scene scene;
    std::uint64_t seen = scene.replica.acquire().serial();
    cr_expect(!scene.replica.try_acquire(seen));
    cr_expect_eq(commit(scene.dataset, 1, 20), 2);
    auto view = scene.replica.acquire(seen, patience);
    cr_expect(numbers_of(view) == (Numbers{1, 20, 3}));
    cr_expect(view.version() == 2 && view.epoch() == scene.dataset.status().epoch);
    auto changes = view.changes(seen);
    cr_expect(changes.size() == 1 && changes[0].offset <= 8 &&
              changes[0].offset + changes[0].length >= 16);
}

Test(cpp, neither_publishing_nor_a_view_makes_a_copy)
{
    Scene scene;
    Numbers numbers(100);
    const std::int64_t *address = numbers.data();
    cr_expect(scene.server.publish("other", std::move(numbers)).as<std::int64_t>().data() ==
              address);
    const fabsync_view *view = nullptr;
    cr_assert_eq(fabsync_acquire(scene.replica.native_handle(), 0, 0, &view), 0);
    cr_expect(scene.replica.acquire().as().data() == view->data);
    fabsync_release(view);
}

Test(cpp, errors_are_standard_ones_with_the_librarys_words)
{
    Scene scene;
    fabsync::Replica waiting(scene.server.address() + "/missing");
    fabsync::Error late = failure_of([&] { waiting.acquire(1ms).release(); });
    cr_expect(late.code() == std::errc::timed_out);
    cr_expect_str_eq(late.what(), fabsync_last_error());
    EXPECT_FAILURE(FABSYNC_ETIMEDOUT, "still", waiting.acquire(std::chrono::duration<double>(NAN)));
    EXPECT_FAILURE(FABSYNC_EINVAL, "NUL", fabsync::Replica(scene.source + '\0' + "more"));
    fabsync::Options options;
    options.peer_timeout = 1ms;
    EXPECT_FAILURE(FABSYNC_EINVAL, "peer_timeout", fabsync::Server("127.0.0.1:0", options));
    options.peer_timeout = std::chrono::milliseconds((INT64_C(1) << 32) + 5000);
    EXPECT_FAILURE(FABSYNC_EINVAL, "24 days", fabsync::Server("127.0.0.1:0", options));

    fabsync::Buffer buffer(Numbers{7});
    EXPECT_FAILURE(FABSYNC_EEXIST, "numbers", scene.server.publish("numbers", std::move(buffer)));
    cr_expect(numbers_of(buffer) == Numbers{7}); /* NOLINT(bugprone-use-after-move) */
}

Test(cpp, no_index_or_size_leads_outside_the_memory)
{
    Scene scene;
    auto numbers = scene.replica.acquire().as<std::int64_t>();
    EXPECT_FAILURE(FABSYNC_ERANGE, "outside the 3", numbers[3]);
    EXPECT_FAILURE(FABSYNC_ERANGE, "outside", numbers.subspan(1, SIZE_MAX));
    EXPECT_FAILURE(FABSYNC_EINVAL, "whole", numbers.as<std::array<char, 5>>());
    EXPECT_FAILURE(FABSYNC_EINVAL, "aligned", numbers.as<char>().subspan(1, 8).as<double>());
    EXPECT_FAILURE(FABSYNC_ERANGE, "buffer of 8", scene.server.publish("x", Numbers{1}, 9));
    EXPECT_FAILURE(FABSYNC_ERANGE, "buffer of 8", scene.dataset.replace(Numbers{1}, 9));
    EXPECT_FAILURE(FABSYNC_ENOMEM, "no memory", fabsync::Buffer(nullptr, 1));
    auto write = scene.dataset.write();
    EXPECT_FAILURE(FABSYNC_ERANGE, "outside", write.announce<std::int64_t>(SIZE_MAX / 8 + 1));
    EXPECT_FAILURE(FABSYNC_ERANGE, "buffer of 24", write.resize(25));
}

Test(cpp, a_dataset_grows_shrinks_and_is_replaced)
{
    Scene scene;
    auto old = scene.dataset.as<std::int64_t>();
    scene.dataset.replace(Numbers{4, 5, 0, 0}, 16);
    cr_expect(scene.replicated() == (Numbers{4, 5}));
    cr_expect_eq(old[2], 3, "a span keeps the old buffer");
    {
        auto write = scene.dataset.write();
        write.resize(24);
        write.announce<std::int64_t>(2)[0] = 6;
        write.commit();
        cr_expect(scene.replicated() == (Numbers{4, 5, 6}));
        write.resize(0);
        write.commit();
    }
    cr_expect(scene.replicated().empty());
    scene.dataset.replace(Numbers{});
    cr_expect_eq(scene.dataset.verify(patience), 0);
}

Test(cpp, half_a_change_is_never_committed_by_accident)
{
    Scene scene;
    EXPECT_FAILURE(FABSYNC_ERANGE, "outside", commit(scene.dataset, 3, 0));
    EXPECT_FAILURE(FABSYNC_ERANGE, "outside", [&] {
        auto write = scene.dataset.write();
        write.announce<std::int64_t>(0)[0] = 10;
        write.announce<std::int64_t>(3)[0] = 30;
    }());
    EXPECT_FAILURE(FABSYNC_EINVAL, "resume_write", commit(scene.dataset, 1, 20));
    EXPECT_FAILURE(FABSYNC_EINVAL, "resume_write", scene.dataset.verify());
    EXPECT_FAILURE(FABSYNC_EINVAL, "uncommitted", scene.dataset.replace(Numbers{0}));
    cr_expect(scene.replicated() == (Numbers{1, 2, 3}));
    {
        auto write = scene.dataset.resume_write();
        write.announce<std::int64_t>(2)[0] = 30;
        write.commit();
        EXPECT_FAILURE(FABSYNC_EBUSY, "writing", scene.dataset.write());
        EXPECT_FAILURE(FABSYNC_EBUSY, "writing", scene.dataset.replace(Numbers{0}));
    }
    commit(scene.dataset, 1, 20);
    cr_expect(scene.replicated() == (Numbers{10, 20, 30}));
}

Test(cpp, threads_take_turns_at_writing)
{
    Scene scene;
    auto add = [&] {
        for (int i = 0; i < 500; i++) {
            auto write = scene.dataset.write();
            for (std::int64_t &number : write.announce<std::int64_t>(0, 3)) {
                number++;
                std::this_thread::yield();
            }
            write.commit();
        }
    };
    auto other = std::async(std::launch::async, add);
    add();
    other.get();
    cr_expect(scene.replicated() == (Numbers{1001, 1002, 1003}));
}

Test(cpp, stores_need_no_announcing_only_where_they_are_tracked)
{
    EXPECT_FAILURE(FABSYNC_EINVAL, "announce()", Scene().dataset.write().tracked());
    fabsync::Options options;
    options.flags = FABSYNC_TRACK_WRITES;
    Scene scene(options);
    auto write = scene.dataset.write();
    write.tracked<std::int64_t>()[2] = 30;
    write.commit();
    cr_expect(scene.replicated() == (Numbers{1, 2, 30}));
}

Test(cpp, handles_may_be_destroyed_in_any_order)
{
    std::array<std::size_t, 4> order{0, 1, 2, 3};
    do {
        Scene scene;
        auto view = scene.replica.acquire();
        auto read = view.as<std::int64_t>();
        auto own = scene.dataset.as<std::int64_t>();
        std::array<std::function<void()>, 4> ends{
            [&] { scene.server.close(); }, [&] { scene.dataset.close(); },
            [&] { scene.replica.close(); }, [&] { view.release(); }};
        for (std::size_t next : order)
            ends[next]();
        cr_expect(read[2] == 3 && own[2] == 3);
        EXPECT_FAILURE(FABSYNC_ECLOSED, "closed", scene.server.address());
        EXPECT_FAILURE(FABSYNC_ECLOSED, "closed", scene.dataset.write());
        EXPECT_FAILURE(FABSYNC_ECLOSED, "closed", scene.replica.acquire());
        EXPECT_FAILURE(FABSYNC_ECLOSED, "released", view.as());
    } while (std::next_permutation(order.begin(), order.end()));
}

Test(cpp, a_dataset_keeps_its_server_and_a_write_its_dataset)
{
    Scene scene;
    std::uint64_t seen = scene.replica.acquire().serial();
    auto write = scene.dataset.write();
    scene.server = fabsync::Server("127.0.0.1:0");
    fabsync::Dataset(std::move(scene.dataset)).close();
    write.announce<std::int64_t>(0)[0] = 10;
    write.commit();
    cr_expect(numbers_of(scene.replica.acquire(seen, patience)) == (Numbers{10, 2, 3}));
}

Test(cpp, a_span_holds_its_view)
{
    Scene scene;
    std::optional span = scene.replica.acquire().as<std::int64_t>();
    scene.dataset.wait_replicated(commit(scene.dataset, 0, 10), 1, patience);
    EXPECT_FAILURE(FABSYNC_ETIMEDOUT, "still held", scene.replica.acquire(1ms));
    cr_expect_eq((*span)[0], 1);
    span.reset();
    cr_expect(scene.replicated() == (Numbers{10, 2, 3}));
}

Test(cpp, stop_ends_another_threads_wait)
{
    Scene scene;
    auto waiting = std::async(std::launch::async, [&] {
        return failure_of([&] { scene.replica.acquire(UINT64_MAX).release(); }).code().value();
    });
    scene.replica.stop();
    cr_expect_eq(waiting.get(), FABSYNC_ECLOSED);
}

Test(cpp, a_replica_takes_over_and_its_memory_lasts_as_long_as_its_spans)
{
    fabsync::Options first;
    first.term = 4;
    Scene scene(first);
    fabsync::Server standby("127.0.0.1:0");
    EXPECT_FAILURE(FABSYNC_EHELD, "held",
                   (scene.replica.acquire().size(), scene.replica.promote(standby)));
    auto dataset = scene.replica.promote(standby);
    scene.replica.close();
    {
        auto write = dataset.write();
        write.resize(1 << 20);
        write.announce<std::int64_t>((1 << 17) - 1)[0] = 9;
        write.commit();
    }
    auto view = fabsync::Replica(standby.address() + "/numbers").acquire(patience);
    cr_expect(view.term() == 5 && numbers_of(view)[1] == 2 && numbers_of(view).back() == 9);

    auto span = dataset.as<std::int64_t>();
    EXPECT_FAILURE(FABSYNC_EHELD, "promoted memory", dataset.replace(Numbers{1}));
    dataset.close();
    standby.close();
    cr_expect_eq(span[1], 2);
}

Test(cpp, a_reader_gets_the_shared_copy_and_status_names_its_owner)
{
    fabsync::Options owner;
    owner.share = "cpp-test-" + std::to_string(getpid());
    owner.replica_name = "owner";
    owner.paths = "2";
    Scene scene({}, owner);
    fabsync::Replica reader("shared:" + owner.share);
    cr_expect(numbers_of(reader.acquire(patience)) == (Numbers{1, 2, 3}));
    until([&] {
        return scene.replica.path_statuses().size() == 2 &&
               scene.dataset.path_statuses(0).size() == 2;
    });
    auto replicas = scene.dataset.replica_statuses();
    cr_assert_eq(replicas.size(), 1);
    cr_expect_str_eq(replicas[0].replica_name, "owner");
    scene.server.stop();
    until([&] { return scene.replica.status().stale() > 0ns; });
    cr_expect(std::chrono::abs(std::chrono::system_clock::now() - scene.replica.status().since()) <
              1h);
}

Test(cpp, events_come_by_descriptor)
{
    Scene scene;
    pollfd readable{scene.replica.events_fd(), POLLIN, 0};
    scene.server.stop();
    while ((scene.replica.take_events() & FABSYNC_EVENT_PEER_LOST) == 0)
        cr_assert_eq(poll(&readable, 1, fabsync::Timeout(patience).milliseconds()), 1);
    EXPECT_FAILURE(FABSYNC_ENOTSUP, "", scene.dataset.events_handle());
}

Test(cpp, an_exception_from_a_callback_goes_to_the_log)
{
    std::atomic<bool> is_logged = false;
    fabsync::Options options;
    options.log = [&](int level, const std::string &message) {
        if (level == FABSYNC_LOG_WARNING && message == "from the callback")
            is_logged = true;
        throw 1; /* NOLINT(misc-throw-by-value-catch-by-reference) */
    };
    Scene scene(options);
    scene.dataset.on_events([](unsigned) { throw std::logic_error("from the callback"); });
    EXPECT_FAILURE(FABSYNC_EINVAL, "already", scene.dataset.on_events([](unsigned) {}));
    until([&] { return is_logged.load(); });
}

Test(cpp, a_callback_may_close_its_own_handle)
{
    std::promise<void> is_set;
    std::atomic<bool> is_closed = false;
    Scene scene;
    scene.replica.on_events([&](unsigned) {
        is_set.get_future().wait();
        scene.replica.close();
        is_closed = true;
    });
    is_set.set_value();
    until([&] { return is_closed && scene.dataset.status().replicas == 0; });
}

Test(cpp, closing_waits_for_a_callback_that_still_writes)
{
    std::atomic<bool> has_begun = false, is_closing = false, has_ended = false;
    Scene scene;
    scene.dataset.on_events([&](unsigned) {
        auto write = scene.dataset.write();
        has_begun = true;
        until([&] { return is_closing.load(); });
        for (int i = 0; i < 1000; i++)
            write.commit();
        has_ended = true;
    });
    until([&] { return has_begun.load(); });
    is_closing = true;
    scene.dataset.close();
    cr_expect(has_ended);
    until([&] { return scene.replica.status().state != FABSYNC_STATE_LIVE; });
}

Test(cpp, files_are_listed_read_and_fetched)
{
    Folder folder;
    fabsync::Server server("127.0.0.1:0");
    server.serve(folder.path / "served");
    fabsync::Remote remote(server.address());
    fabsync::Filter filter;
    filter.exclude = {"*.log"};
    auto entries = remote.list(filter, patience);
    cr_assert(entries.size() == 1 && entries[0].name == "a.txt" && entries[0].size == 10);
    cr_expect(std::chrono::abs(std::chrono::system_clock::now() - entries[0].modified) < 1h);
    filter.until = entries[0].modified;
    cr_expect(remote.list(filter, patience).empty());

    std::vector<std::string> saved;
    remote.fetch({"*.txt"}, folder.path / "mirror", 0, patience, [&](const fabsync::Progress &now) {
        if (now.event == FABSYNC_PROGRESS_SAVED)
            saved.push_back(now.name);
    });
    cr_expect(saved == std::vector<std::string>{"a.txt"});
    cr_expect_eq(std::filesystem::file_size(folder.path / "mirror/a.txt"), 10);

    cr_expect(failure_of([&] { remote.open("c").close(); }).code() ==
              std::errc::no_such_file_or_directory);
    auto file = remote.open("a.txt");
    cr_expect(remote.status().state == FABSYNC_STATE_LIVE && remote.path_statuses().size() == 1);
    remote.close();
    std::string text(4, ' ');
    file.read(6, text, patience);
    cr_expect(text == "6789" && file.entry().name == "a.txt");
    EXPECT_FAILURE(FABSYNC_ERANGE, "a.txt", file.read(7, text));
}

Test(cpp, an_exception_from_progress_ends_the_fetch)
{
    Folder folder;
    fabsync::Server server("127.0.0.1:0");
    server.serve(folder.path / "served");
    fabsync::Remote remote(server.address());
    auto refuse = [&](const fabsync::Progress &) {
        remote.close();
        throw fabsync::Error(1, "enough");
    };
    EXPECT_FAILURE(
        1, "enough",
        remote.fetch({}, folder.path / "mirror", FABSYNC_FETCH_FOLLOW, patience, refuse));
}
