// A replica in C++, whose views end with their scope.
// Build: c++ -std=c++17 scoped.cpp $(pkg-config --cflags --libs fabsync) -o scoped
// Run: scoped HOST:PORT/NAME [KEY_FILE [STATE_FOLDER]]
#include <fabsync.h>

#include <chrono>
#include <cstdint>
#include <iostream>
#include <memory>
#include <numeric>
#include <stdexcept>

namespace fabsync
{

class Error : public std::runtime_error
{
  public:
    explicit Error(int failure) : std::runtime_error(fabsync_last_error()), code(failure)
    {
    }
    const int code;
};

// One whole version. It may move to another thread, and may outlive its replica. It holds up the
// next version until it is destroyed.
using View = std::unique_ptr<const fabsync_view, void (*)(const fabsync_view *)>;

class Replica
{
  public:
    Replica(const char *source, const fabsync_options &options)
    {
        fabsync_replica *replica = nullptr;
        if (int result = fabsync_subscribe(source, &options, &replica))
            throw Error(result);
        handle.reset(replica);
    }

    // A version whose serial is above `after`. Empty if none came in time.
    View acquire(std::uint64_t after, std::chrono::duration<int, std::milli> timeout)
    {
        const fabsync_view *view = nullptr;
        int result = fabsync_acquire(handle.get(), after, timeout.count(), &view);
        if (result != 0 && result != FABSYNC_ETIMEDOUT)
            throw Error(result);
        return View(view, fabsync_release);
    }

  private:
    std::unique_ptr<fabsync_replica, void (*)(fabsync_replica *)> handle{nullptr,
                                                                         fabsync_replica_close};
};

} // namespace fabsync

static void show(const fabsync_view &view)
{
    auto prices = static_cast<const std::int64_t *>(view.data);
    auto total = std::accumulate(prices, prices + view.size / sizeof *prices, std::int64_t{0});
    bool is_restored = (view.flags & FABSYNC_VIEW_UNCONFIRMED) != 0;
    std::cout << "version " << view.version << ": total " << total
              << (is_restored ? ", from before the restart" : "") << std::endl;
}

int main(int argc, char **argv)
try {
    fabsync_options options = FABSYNC_OPTIONS_INIT;
    options.key_file = argc > 2 ? argv[2] : nullptr;
    options.state_folder = argc > 3 ? argv[3] : nullptr;
    fabsync::Replica replica(argc > 1 ? argv[1] : "127.0.0.1/prices", options);

    for (std::uint64_t seen = 0;;) {
        if (fabsync::View view = replica.acquire(seen, std::chrono::seconds(5))) {
            show(*view);
            seen = view->serial;
        } else if (seen == 0) {
            std::cerr << fabsync_last_error() << '\n';
        }
    }
} catch (const fabsync::Error &error) {
    std::cerr << "scoped: " << error.what() << '\n';
    return 1;
}
