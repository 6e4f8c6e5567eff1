/* The driver in C++. tests/bindings/README.md gives its commands. */
#include <fabsync.hpp>

#include <iostream>
#include <numeric>

using Clock = std::chrono::steady_clock;

static void publish(std::size_t count)
{
    fabsync::Buffer buffer(count * sizeof(std::int64_t));
    auto numbers = buffer.as<std::int64_t>();
    std::iota(numbers.begin(), numbers.end(), std::int64_t{0});
    fabsync::Server server("127.0.0.1:0");
    auto dataset = server.publish("numbers", std::move(buffer));
    std::cout << server.address() << std::endl;
    std::size_t index = 0;
    for (std::int64_t value = 0; std::cin >> index >> value;) {
        auto write = dataset.write();
        write.announce<std::int64_t>(index)[0] = value;
        std::cout << write.commit() << std::endl;
    }
}

static void follow(const std::string &source, std::uint64_t last_version)
{
    fabsync::Replica replica(source);
    for (std::uint64_t seen = 0, version = 0; version < last_version;) {
        auto view = replica.acquire(seen);
        auto numbers = view.as<std::uint64_t>();
        auto sum = std::accumulate(numbers.begin(), numbers.end(), std::uint64_t{0});
        seen = view.serial();
        version = view.version();
        std::cout << version << ' ' << numbers.size() << ' ' << static_cast<std::int64_t>(sum)
                  << std::endl;
    }
}

static void first_copy(const std::string &source)
{
    constexpr int rounds = 1000;
    fabsync::init();
    auto began = Clock::now();
    fabsync::Replica replica(source);
    std::size_t size = replica.acquire().size();
    auto copied = Clock::now();
    std::int64_t last = 0;
    for (int i = 0; i < rounds; i++)
        last = replica.acquire().as<std::int64_t>()[size / sizeof last - 1];
    std::chrono::nanoseconds round = (Clock::now() - copied) / rounds;
    std::cout << size << ' ' << std::chrono::nanoseconds(copied - began).count() << ' '
              << round.count() << ' ' << last << std::endl;
}

int main(int argc, char **argv)
try {
    std::vector<std::string> words(argv + 1, argv + argc);
    if (words.size() == 2 && words[0] == "publish")
        publish(std::stoull(words[1]));
    else if (words.size() == 3 && words[0] == "follow")
        follow(words[1], std::stoull(words[2]));
    else if (words.size() == 2 && words[0] == "first-copy")
        first_copy(words[1]);
    else
        throw std::invalid_argument("unknown command; see tests/bindings/README.md");
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
