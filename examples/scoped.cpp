// A replica in C++, whose views end with their scope.
// Build: c++ -std=c++17 scoped.cpp $(pkg-config --cflags --libs fabsync) -o scoped
// Run: scoped HOST:PORT/NAME [KEY_FILE [STATE_FOLDER]]
#include <fabsync.hpp>

#include <iostream>
#include <numeric>

static void show(const fabsync::View &view)
{
    auto prices = view.as<std::int64_t>();
    std::cout << "version " << view.version() << ": total "
              << std::accumulate(prices.begin(), prices.end(), std::int64_t{0})
              << (view.is_unconfirmed() ? ", from before the restart" : "") << std::endl;
}

int main(int argc, char **argv)
try {
    fabsync::Options options;
    options.key_file = argc > 2 ? argv[2] : "";
    options.state_folder = argc > 3 ? argv[3] : "";
    fabsync::Replica replica(argc > 1 ? argv[1] : "127.0.0.1/prices", options);

    for (std::uint64_t seen = 0;;) {
        if (auto view = replica.try_acquire(seen, std::chrono::seconds(5))) {
            show(*view);
            seen = view->serial();
        } else if (seen == 0) {
            std::cerr << fabsync_last_error() << '\n';
        }
    }
} catch (const std::exception &error) {
    std::cerr << "scoped: " << error.what() << '\n';
    return 1;
}
