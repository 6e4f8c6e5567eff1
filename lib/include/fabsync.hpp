/* fabsync for C++17. fabsync.h describes each call, and has the constants.
 *
 * Handles are move-only, and may be destroyed in any order: each keeps alive what it needs. So does
 * a Span. Several threads may call one handle, but none may while it is moved or destroyed; stop()
 * ends their waits. A failure throws fabsync::Error. */
#ifndef FABSYNC_HPP
#define FABSYNC_HPP

#include "fabsync.h"

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

namespace fabsync
{

/* ---- Errors ---- */

/* The values are FABSYNC_E... Those that the standard has compare equal to its std::errc. */
inline const std::error_category &error_category() noexcept
{
    struct Category : std::error_category {
        const char *name() const noexcept override
        {
            return "fabsync";
        }
        std::string message(int code) const override
        {
            return fabsync_strerror(code);
        }
        std::error_condition default_error_condition(int code) const noexcept override
        {
            static constexpr std::pair<int, std::errc> standard[] = {
                {FABSYNC_EINVAL, std::errc::invalid_argument},
                {FABSYNC_ENOMEM, std::errc::not_enough_memory},
                {FABSYNC_ETIMEDOUT, std::errc::timed_out},
                {FABSYNC_EEXIST, std::errc::file_exists},
                {FABSYNC_ENOENT, std::errc::no_such_file_or_directory},
                {FABSYNC_ERANGE, std::errc::result_out_of_range},
                {FABSYNC_EADDRESS, std::errc::address_not_available},
                {FABSYNC_EADDRINUSE, std::errc::address_in_use},
                {FABSYNC_EPROTOCOL, std::errc::protocol_error},
                {FABSYNC_ENOTSUP, std::errc::not_supported},
                {FABSYNC_EBUSY, std::errc::device_or_resource_busy},
                {FABSYNC_EIO, std::errc::io_error}};
            for (auto [ours, condition] : standard)
                if (ours == code)
                    return condition;
            return {code, *this};
        }
    };
    static const Category category;
    return category;
}

/* what() says what failed, why, and what to try. */
class Error : public std::system_error
{
  public:
    Error(int value, const std::string &message)
        : std::system_error(value, error_category()), text(message)
    {
    }
    const char *what() const noexcept override
    {
        return text.what();
    }

  private:
    std::runtime_error text; /* a string that is copied without throwing */
};

/* ---- Time ---- */

using Time = std::chrono::time_point<std::chrono::system_clock, std::chrono::nanoseconds>;

/* Any duration, rounded up to a millisecond. One of 0 or less does not wait, and one of more than
 * 24 days waits without end. */
class Timeout
{
  public:
    template <class Count, class Unit> constexpr Timeout(std::chrono::duration<Count, Unit> time)
    {
        std::chrono::duration<double, std::milli> exact = time;
        if (exact.count() >= (std::numeric_limits<int>::max)())
            count = -1;
        else if (exact.count() > 0)
            count = std::chrono::ceil<std::chrono::duration<int, std::milli>>(exact).count();
    }
    constexpr int milliseconds() const noexcept
    {
        return count;
    }

  private:
    int count = 0;
};

inline constexpr Timeout forever = (std::chrono::hours::max)();

/* ---- Memory ---- */

namespace detail
{

/* Lets this header's classes make one another. */
struct Internal {
    template <class T, class... Arguments> static T make(Arguments &&...arguments)
    {
        return T(std::forward<Arguments>(arguments)...);
    }
};

inline void check_range(std::size_t index, std::size_t count, std::size_t size)
{
    if (index > size || count > size - index)
        throw Error(FABSYNC_ERANGE, std::to_string(count) + " elements at index " +
                                        std::to_string(index) + " lie outside the " +
                                        std::to_string(size) + " that there are");
}

} // namespace detail

/* Elements of a view, a buffer or a dataset, with no copy. A span keeps them alive, and checks each
 * index. Its pointers, iterators and references are valid for as long as it lives. */
template <class T> class Span
{
    static_assert(std::is_trivially_copyable_v<T>, "fabsync copies bytes, so T must be plain data");
    template <class U> using Like = std::conditional_t<std::is_const_v<T>, const U, U>;

  public:
    T *data() const noexcept
    {
        return first.get();
    }
    std::size_t size() const noexcept
    {
        return first != nullptr ? count : 0; /* a span that was moved from is empty */
    }
    T *begin() const noexcept
    {
        return data();
    }
    T *end() const noexcept
    {
        return data() + size();
    }
    T &operator[](std::size_t index) const
    {
        detail::check_range(index, 1, size());
        return data()[index];
    }
    Span subspan(std::size_t index, std::size_t length) const
    {
        detail::check_range(index, length, size());
        return Span(first, data() + index, length);
    }
    /* The same bytes as elements of another type, for which they must be aligned. */
    template <class U> Span<Like<U>> as() const
    {
        std::size_t bytes = size() * sizeof(T);
        if (bytes % sizeof(U) != 0 || reinterpret_cast<std::uintptr_t>(data()) % alignof(U) != 0)
            throw Error(FABSYNC_EINVAL, "these " + std::to_string(bytes) +
                                            " bytes are not whole, aligned elements of " +
                                            std::to_string(sizeof(U)) +
                                            " bytes; take a subspan() of bytes that are");
        return detail::Internal::make<Span<Like<U>>>(first, data(), bytes / sizeof(U));
    }

  private:
    friend detail::Internal;
    template <class Owner>
    Span(const std::shared_ptr<Owner> &owner, Like<void> *at, std::size_t length)
        : first(owner, static_cast<T *>(at)), count(length)
    {
    }

    std::shared_ptr<T> first;
    std::size_t count;
};

/* Memory to publish. Its dataset then owns it. */
class Buffer
{
  public:
    /* Zeros. Pages take no memory until they are written, so room to grow costs little. */
    explicit Buffer(std::size_t size)
        : Buffer(std::shared_ptr<void>(std::calloc(size > 0 ? size : 1, 1), std::free), size)
    {
    }
    /* Takes over the vector's elements, with no copy. */
    template <class T, class Allocator>
    Buffer(std::vector<T, Allocator> &&elements)
        : Buffer(std::make_shared<std::vector<T, Allocator>>(std::move(elements)))
    {
    }
    /* Any other memory, such as a mapping. You vouch that it has `size` writable bytes. */
    Buffer(const std::shared_ptr<void> &memory, std::size_t size)
        : bytes(detail::Internal::make<Span<std::byte>>(memory, memory.get(), size))
    {
        if (memory == nullptr && size > 0)
            throw Error(FABSYNC_ENOMEM,
                        "there is no memory for a buffer of " + std::to_string(size) + " bytes");
    }
    Buffer(Buffer &&) noexcept = default;
    Buffer &operator=(Buffer &&) noexcept = default;

    std::size_t size() const noexcept
    {
        return bytes.size();
    }
    /* For filling the buffer before it is published. */
    template <class T = std::byte> Span<T> as() const
    {
        return bytes.as<T>();
    }

  private:
    template <class T, class Allocator>
    explicit Buffer(const std::shared_ptr<std::vector<T, Allocator>> &owner)
        : bytes(detail::Internal::make<Span<T>>(owner, owner->data(), owner->size())
                    .template as<std::byte>())
    {
    }

    Span<std::byte> bytes;
};

/* ---- Options and status ---- */

/* The fields of fabsync_options. One that is zero or empty has its default. */
struct Options {
    std::uint32_t flags = 0;
    std::string provider, key, bind, relay, paths, share, share_group, replica_name;
    std::filesystem::path key_file, state_folder;
    std::uint64_t max_size = 0, budget = 0, term = 0, verify_rate = 0, bandwidth_limit = 0;
    std::uint32_t max_connections = 0;
    std::uint16_t rdma_port = 0;
    std::int64_t max_delete = 0;
    std::chrono::milliseconds max_write_wait{}, peer_timeout{}, max_hold{};
    /* It must return quickly, and must not call fabsync. An exception that leaves it is dropped. */
    std::function<void(int level, const std::string &message)> log;
};

struct Status : fabsync_status {
    Status() noexcept : fabsync_status(FABSYNC_STATUS_INIT)
    {
    }
    Time since() const noexcept
    {
        return Time(std::chrono::nanoseconds(since_ns));
    }
    std::chrono::nanoseconds stale() const noexcept
    {
        return std::chrono::nanoseconds(stale_ns);
    }
};

/* ---- What the handles have in common ---- */

namespace detail
{

inline void check(int result)
{
    if (result != 0)
        throw Error(result, fabsync_last_error());
}

inline const char *c_string(const std::string &text)
{
    if (text.find('\0') != std::string::npos)
        throw Error(FABSYNC_EINVAL, "a name, path or option has a NUL character; remove it");
    return text.c_str();
}

inline const char *c_string_or_null(const std::string &text)
{
    return text.empty() ? nullptr : c_string(text);
}

inline std::string from_c(const char *text)
{
    return text != nullptr ? text : "";
}

inline std::string utf8(const std::filesystem::path &path)
{
    auto text = path.u8string();
    return {text.begin(), text.end()};
}

inline std::int32_t option_ms(std::chrono::milliseconds time)
{
    auto count = static_cast<std::int32_t>(time.count());
    if (count != time.count())
        throw Error(FABSYNC_EINVAL, "max_write_wait and peer_timeout must be under 24 days");
    return count;
}

template <class Native> Status status_of(Native *native, int (*fill)(Native *, fabsync_status *))
{
    Status status;
    check(fill(native, &status));
    return status;
}

/* Calls fill(index, status) until there is no further index. */
template <class Fill> std::vector<Status> statuses(Fill fill)
{
    std::vector<Status> all;
    for (unsigned index = 0;; index++) {
        Status status;
        int result = fill(index, &status);
        if (result == FABSYNC_ENOENT)
            return all;
        check(result);
        all.push_back(status);
    }
}

inline thread_local bool is_in_callback = false;

/* A function that the library's threads call until its handle is destroyed. */
template <class... Arguments> struct Callback {
    std::recursive_mutex lock; /* held during a call, which may destroy the handle */
    std::function<void(Arguments...)> function;
    bool has_ended = false;

    /* Returns the exception that left the function, if one did. */
    template <class... Values> std::exception_ptr call(Values... values) noexcept
    {
        bool was_in_callback = std::exchange(is_in_callback, true);
        std::exception_ptr thrown;
        try {
            std::lock_guard held(lock);
            if (function && !has_ended)
                function(values...);
        } catch (...) {
            thrown = std::current_exception();
        }
        is_in_callback = was_in_callback;
        return thrown;
    }
    void end()
    {
        std::lock_guard held(lock);
        has_ended = true;
    }
};

struct Callbacks {
    Callback<int, const std::string &> log;
    Callback<unsigned> event;
    Callbacks *log_owner = this; /* a dataset uses its server's log */

    static void on_log(void *context, int level, const char *message) noexcept
    {
        static_cast<Callbacks *>(context)->log.call(level, message);
    }
    static void on_event(void *context, unsigned events) noexcept
    {
        auto *self = static_cast<Callbacks *>(context);
        try {
            if (std::exception_ptr thrown = self->event.call(events))
                std::rethrow_exception(thrown);
        } catch (const std::exception &error) {
            on_log(self->log_owner, FABSYNC_LOG_WARNING, error.what());
        } catch (...) {
            on_log(self->log_owner, FABSYNC_LOG_WARNING, "an event callback threw an exception");
        }
    }
};

/* A handle of the C library, and what must outlive it. */
template <class Native, void (*close)(Native *), class Needs>
struct State : Needs, std::enable_shared_from_this<State<Native, close, Needs>> {
    std::shared_ptr<Callbacks> callbacks = std::make_shared<Callbacks>();
    Native *native = nullptr;

    /* Closing waits for the library's threads, so it cannot run on one of them. */
    static void destroy(State *state) noexcept
    {
        auto finish = [state] {
            close(state->native);
            delete state;
        };
        try {
            is_in_callback ? std::thread(finish).detach() : finish();
        } catch (const std::exception &) { /* with no thread to be had, the handle stays open */
        }
    }
};

template <class SharedState> class Handle
{
  public:
    Handle(Handle &&other) noexcept
        : current(std::exchange(other.current, nullptr)), owner(std::move(other.owner))
    {
    }
    Handle &operator=(Handle &&other) noexcept
    {
        Handle taken(std::move(other));
        close();
        std::swap(current, taken.current);
        std::swap(owner, taken.owner);
        return *this;
    }
    ~Handle()
    {
        close();
    }
    /* False once the handle was closed or moved from. Its calls then give FABSYNC_ECLOSED. */
    explicit operator bool() const noexcept
    {
        return current != nullptr;
    }
    /* Does what the destructor does. On return, none of the handle's callbacks runs any more. */
    void close() noexcept
    {
        if (current == nullptr)
            return;
        std::shared_ptr<Callbacks> callbacks = current->callbacks;
        owner.reset();
        callbacks->event.end();
        callbacks->log.end();
        current = nullptr;
    }
    /* For calls of fabsync.h that this header lacks. Do not close it, or write through it. */
    auto *native_handle() const
    {
        return state().native;
    }

  protected:
    Handle() : current(new SharedState), owner(current, SharedState::destroy)
    {
    }
    SharedState &state() const
    {
        if (current == nullptr)
            throw Error(FABSYNC_ECLOSED, "the handle was closed or moved from");
        return *current;
    }
    std::shared_ptr<SharedState> share() const
    {
        if (auto shared = state().weak_from_this().lock())
            return shared;
        throw Error(FABSYNC_ECLOSED, "the handle is being closed");
    }
    /* `start` is fabsync_listen(), fabsync_subscribe() or fabsync_connect(). */
    template <class Start> void begin(Start start, const std::string &address, const Options &from)
    {
        std::string key_file = utf8(from.key_file);
        std::string state_folder = utf8(from.state_folder);
        fabsync_options to = FABSYNC_OPTIONS_INIT;
        to.provider = c_string_or_null(from.provider);
        to.key_file = c_string_or_null(key_file);
        to.log = from.log ? Callbacks::on_log : nullptr;
        to.log_context = state().callbacks.get();
        to.max_size = from.max_size;
        to.budget = from.budget;
        to.max_write_wait_ms = option_ms(from.max_write_wait);
        to.peer_timeout_ms = option_ms(from.peer_timeout);
        to.max_connections = from.max_connections;
        to.flags = from.flags;
        to.key = c_string_or_null(from.key);
        to.state_folder = c_string_or_null(state_folder);
        to.bind = c_string_or_null(from.bind);
        to.relay = c_string_or_null(from.relay);
        to.rdma_port = from.rdma_port;
        to.max_delete = from.max_delete;
        to.paths = c_string_or_null(from.paths);
        to.term = from.term;
        to.verify_rate = from.verify_rate;
        to.share = c_string_or_null(from.share);
        to.share_group = c_string_or_null(from.share_group);
        to.max_hold_ms = from.max_hold.count();
        to.replica_name = c_string_or_null(from.replica_name);
        to.bandwidth_limit = from.bandwidth_limit;
        state().callbacks->log.function = from.log;
        check(start(c_string(address), &to, &state().native));
    }

  private:
    SharedState *current; /* a callback may use it while close() resets `owner` */
    std::shared_ptr<SharedState> owner;
};

/* A replica or a dataset. Either set a callback or take the events, but not both. */
template <class SharedState> class EventSource : public Handle<SharedState>
{
  public:
    /* The callback gets FABSYNC_EVENT_... on a thread of its own, and can be set only once. An
     * exception that leaves it goes to the log. */
    void on_events(std::function<void(unsigned events)> callback)
    {
        Callbacks &callbacks = *this->state().callbacks;
        std::lock_guard held(callbacks.event.lock);
        check(fabsync_events_set_callback(events(), Callbacks::on_event, &callbacks));
        callbacks.event.function = std::move(callback);
    }
    unsigned take_events()
    {
        return fabsync_events_take(events());
    }
    /* For poll or epoll. */
    int events_fd()
    {
        int fd = -1;
        check(fabsync_events_fd(events(), &fd));
        return fd;
    }
    /* A HANDLE, on Windows. */
    void *events_handle()
    {
        void *handle = nullptr;
        check(fabsync_events_handle(events(), &handle));
        return handle;
    }

  private:
    fabsync_events *events() const
    {
        auto *native = this->native_handle();
        if constexpr (std::is_same_v<decltype(native), fabsync_replica *>)
            return fabsync_replica_events(native);
        else
            return fabsync_dataset_events(native);
    }
};

struct NoNeeds {
};
using ReplicaState = State<fabsync_replica, fabsync_replica_close, NoNeeds>;
using RemoteState = State<fabsync_remote, fabsync_remote_close, NoNeeds>;

struct FileNeeds {
    std::shared_ptr<RemoteState> remote;
};
using FileState = State<fabsync_file, fabsync_file_close, FileNeeds>;

struct ServerNeeds {
    bool tracks_writes = false;
};
using ServerState = State<fabsync_server, fabsync_server_close, ServerNeeds>;

struct DatasetNeeds {
    std::shared_ptr<ServerState> server;
    std::recursive_mutex writer;  /* guards the rest */
    std::optional<Buffer> buffer; /* none while the memory is a promoted replica's */
    void *data = nullptr;
    std::size_t size = 0;
    std::weak_ptr<void> promoted_spans;
    bool has_write = false;
    bool has_uncommitted = false;

    void check_size(std::size_t wanted, const Buffer &memory) const
    {
        if (wanted > memory.size())
            throw Error(FABSYNC_ERANGE, "a dataset of " + std::to_string(wanted) +
                                            " bytes does not fit its buffer of " +
                                            std::to_string(memory.size()) + "; use a larger one");
    }
    void use(Buffer &&memory, std::size_t used)
    {
        data = memory.as().data();
        size = used;
        buffer = std::move(memory);
    }
    /* Unpublishing frees promoted memory, so its spans must keep `self`, the dataset, alive. */
    Span<std::byte> bytes(const std::shared_ptr<DatasetNeeds> &self)
    {
        if (buffer)
            return buffer->as().subspan(0, size);
        std::shared_ptr<void> owner = promoted_spans.lock();
        if (owner == nullptr)
            promoted_spans = owner = std::make_shared<std::shared_ptr<DatasetNeeds>>(self);
        return Internal::make<Span<std::byte>>(owner, data, size);
    }
};
using DatasetState = State<fabsync_dataset, fabsync_unpublish, DatasetNeeds>;

} // namespace detail

/* See fabsync_init(). */
inline void init()
{
    detail::check(fabsync_init());
}

/* ---- The side that owns the data ---- */

/* Changes to a dataset, which replicas see together once you call commit(). Until its scope ends,
 * other threads wait for their turn to write. */
class Write
{
  public:
    Write(const Write &) = delete;
    Write &operator=(const Write &) = delete;
    ~Write()
    {
        state->has_write = false;
    }

    /* Announces `count` elements from element `index` on. Store into them only until the commit. */
    template <class T = std::byte> Span<T> announce(std::size_t index, std::size_t count = 1)
    {
        auto whole = state->bytes(state).subspan(0, state->size / sizeof(T) * sizeof(T));
        auto elements = whole.template as<T>().subspan(index, count);
        detail::check(fabsync_will_write(state->native, index * sizeof(T), count * sizeof(T)));
        state->has_uncommitted = true;
        return elements;
    }
    /* The whole dataset, with no announcing. It needs a server with FABSYNC_TRACK_WRITES. */
    template <class T = std::byte> Span<T> tracked()
    {
        if (!state->server->tracks_writes)
            throw Error(FABSYNC_EINVAL, "replicas would miss these stores; use announce(), or give "
                                        "the server the flag FABSYNC_TRACK_WRITES");
        auto elements = state->bytes(state).template as<T>();
        state->has_uncommitted = true;
        return elements;
    }
    /* In bytes, and within the buffer. */
    void resize(std::size_t size)
    {
        if (state->buffer)
            state->check_size(size, *state->buffer);
        detail::check(fabsync_resize(state->native, size));
        state->size = size;
        state->has_uncommitted = true;
    }
    /* Returns the version. You may then go on with the next one. */
    std::uint64_t commit()
    {
        std::uint64_t version = 0;
        detail::check(fabsync_commit(state->native, &version));
        state->has_uncommitted = false;
        return version;
    }

  private:
    friend class Dataset;
    Write(std::shared_ptr<detail::DatasetState> dataset, bool resumes)
        : state(std::move(dataset)), turn(state->writer)
    {
        if (state->has_write)
            throw Error(FABSYNC_EBUSY, "this thread is writing already; use that Write");
        if (state->has_uncommitted && !resumes)
            throw Error(FABSYNC_EINVAL,
                        "an earlier Write ended without commit(), and may have left "
                        "half a change; complete it with resume_write()");
        state->has_write = true;
    }

    std::shared_ptr<detail::DatasetState> state;
    std::lock_guard<std::recursive_mutex> turn;
};

/* It is published until this handle, its Write and any spans of promoted memory are destroyed. */
class Dataset : public detail::EventSource<detail::DatasetState>
{
  public:
    /* Fails after a Write that ended with uncommitted changes, since there is no rollback. */
    [[nodiscard]] Write write()
    {
        return {share(), false};
    }
    /* Goes on with such a Write, so that you can complete or undo its changes, and commit. */
    [[nodiscard]] Write resume_write()
    {
        return {share(), true};
    }
    /* The publisher's own memory, with any uncommitted changes. */
    template <class T = std::byte> Span<const T> as() const
    {
        std::lock_guard turn(state().writer);
        return state().bytes(share()).template as<const T>();
    }
    /* Commits another buffer, or its first `size` bytes, and lets go of the old one. Returns the
     * version. After a failure you still have `buffer`. */
    std::uint64_t replace(Buffer &&buffer, std::optional<std::size_t> size = {})
    {
        std::lock_guard turn(state().writer);
        if (state().has_write)
            throw Error(FABSYNC_EBUSY, "this thread is writing; end that Write's scope first");
        if (!state().promoted_spans.expired())
            throw Error(FABSYNC_EHELD, "a span still refers to the promoted memory, which "
                                       "replace() would free; destroy the span first");
        std::size_t used = size.value_or(buffer.size());
        state().check_size(used, buffer);
        std::uint64_t version = 0;
        detail::check(fabsync_replace(native_handle(), buffer.as().data(), used, &version));
        state().use(std::move(buffer), used);
        state().has_uncommitted = false;
        return version;
    }
    void wait_replicated(std::uint64_t version, unsigned replicas, Timeout timeout = forever) const
    {
        detail::check(
            fabsync_wait_replicated(native_handle(), version, replicas, timeout.milliseconds()));
    }
    /* Returns how many bytes were repaired. */
    std::uint64_t verify(Timeout timeout = forever)
    {
        Write turn = write();
        std::uint64_t repaired = 0;
        detail::check(fabsync_verify(native_handle(), timeout.milliseconds(), &repaired));
        return repaired;
    }
    Status status() const
    {
        return detail::status_of(native_handle(), fabsync_dataset_status);
    }
    std::vector<Status> replica_statuses() const
    {
        return detail::statuses([this](unsigned index, Status *status) {
            return fabsync_dataset_replica_status(native_handle(), index, status);
        });
    }
    /* Of the replica that replica_statuses() has at that index. */
    std::vector<Status> path_statuses(unsigned replica) const
    {
        return detail::statuses([this, replica](unsigned index, Status *status) {
            return fabsync_dataset_path_status(native_handle(), replica, index, status);
        });
    }

  private:
    friend class Server;
    friend class Replica;
    explicit Dataset(std::shared_ptr<detail::ServerState> server)
    {
        state().callbacks->log_owner = server->callbacks.get();
        state().server = std::move(server);
    }
};

/* It listens until this handle and its datasets are all destroyed, or until stop(). */
class Server : public detail::Handle<detail::ServerState>
{
  public:
    explicit Server(const std::string &address, const Options &options = {})
    {
        begin(fabsync_listen, address, options);
        state().tracks_writes = (options.flags & FABSYNC_TRACK_WRITES) != 0;
    }
    std::string address() const
    {
        return fabsync_server_address(native_handle());
    }
    /* Publishes the buffer, or its first `size` bytes, which leaves room for Write::resize(). After
     * a failure you still have `buffer`. */
    [[nodiscard]] Dataset publish(const std::string &name, Buffer &&buffer,
                                  std::optional<std::size_t> size = {})
    {
        Dataset dataset(share());
        std::size_t used = size.value_or(buffer.size());
        dataset.state().check_size(used, buffer);
        detail::check(fabsync_publish(native_handle(), detail::c_string(name), buffer.as().data(),
                                      used, &dataset.state().native));
        dataset.state().use(std::move(buffer), used);
        return dataset;
    }
    void serve(const std::filesystem::path &path)
    {
        detail::check(fabsync_serve(native_handle(), detail::c_string(detail::utf8(path))));
    }
    void stop()
    {
        fabsync_server_stop(native_handle());
    }

  private:
    friend class Replica;
};

/* ---- The side that keeps a copy ---- */

/* One whole version. It is held until this handle and its spans are all destroyed, and until then
 * holds up the next version. */
class View
{
  public:
    View(View &&) noexcept = default;
    View &operator=(View &&) noexcept = default;

    template <class T = std::byte> Span<const T> as() const
    {
        return detail::Internal::make<Span<const std::byte>>(held, get().data, get().size)
            .template as<T>();
    }
    std::size_t size() const
    {
        return get().size;
    }
    std::uint64_t version() const
    {
        return get().version;
    }
    std::uint64_t epoch() const
    {
        return get().epoch;
    }
    std::uint64_t serial() const
    {
        return get().serial;
    }
    std::uint64_t term() const
    {
        return get().term;
    }
    bool is_unconfirmed() const
    {
        return (get().flags & FABSYNC_VIEW_UNCONFIRMED) != 0;
    }
    /* In bytes, since the view with that serial. */
    std::vector<fabsync_range> changes(std::uint64_t since) const
    {
        const fabsync_view &view = get();
        std::lock_guard one_at_a_time(held->changes);
        const fabsync_range *ranges = nullptr;
        std::size_t count = 0;
        detail::check(fabsync_changes(&view, since, &ranges, &count));
        return {ranges, ranges + count};
    }
    /* Does what the destructor does. */
    void release() noexcept
    {
        held.reset();
    }

  private:
    friend class Replica;
    struct Held {
        const fabsync_view *view = nullptr;
        std::mutex changes; /* each fabsync_changes() frees the last one's array */
        ~Held()
        {
            fabsync_release(view);
        }
    };
    View() : held(std::make_shared<Held>())
    {
    }
    const fabsync_view &get() const
    {
        if (held == nullptr)
            throw Error(FABSYNC_ECLOSED, "the view was released or moved from");
        return *held->view;
    }

    std::shared_ptr<Held> held;
};

class Replica : public detail::EventSource<detail::ReplicaState>
{
  public:
    explicit Replica(const std::string &source, const Options &options = {})
    {
        begin(fabsync_subscribe, source, options);
    }
    /* A version whose serial is above `after`. */
    [[nodiscard]] View acquire(std::uint64_t after = 0, Timeout timeout = forever)
    {
        std::optional<View> view = try_acquire(after, timeout);
        detail::check(view ? 0 : FABSYNC_ETIMEDOUT);
        return std::move(*view);
    }
    [[nodiscard]] View acquire(Timeout timeout)
    {
        return acquire(0, timeout);
    }
    /* The same, but gives nothing if time runs out. fabsync_last_error() then says why. */
    [[nodiscard]] std::optional<View> try_acquire(std::uint64_t after = 0,
                                                  Timeout timeout = std::chrono::seconds(0))
    {
        View view;
        int result =
            fabsync_acquire(native_handle(), after, timeout.milliseconds(), &view.held->view);
        if (result == FABSYNC_ETIMEDOUT)
            return std::nullopt;
        detail::check(result);
        return view;
    }
    /* Takes over as the publisher, with no copy. A term of 0 takes the next. */
    [[nodiscard]] Dataset promote(Server &server, std::uint64_t term = 0)
    {
        Dataset dataset(server.share());
        detail::DatasetState &made = dataset.state();
        detail::check(fabsync_promote(native_handle(), server.native_handle(), term, &made.data,
                                      &made.size, &made.native));
        return dataset;
    }
    Status status() const
    {
        return detail::status_of(native_handle(), fabsync_replica_status);
    }
    std::vector<Status> path_statuses() const
    {
        return detail::statuses([this](unsigned index, Status *status) {
            return fabsync_replica_path_status(native_handle(), index, status);
        });
    }
    void stop()
    {
        fabsync_replica_stop(native_handle());
    }
};

/* ---- Files, and reading without a replica ---- */

/* The fields of fabsync_filter. One that is zero or empty sets no bound. */
struct Filter {
    std::string pattern{}, from{}, to{};
    Time since{}, until{};
    std::vector<std::string> exclude{};
};

/* The fields of fabsync_entry. */
struct Entry {
    std::string name, error;
    std::uint64_t size;
    Time modified;
    std::uint64_t version;
    std::uint32_t flags;
};

/* The fields of fabsync_progress. */
struct Progress {
    int event;
    std::string name, cause;
    std::uint64_t size, files_done, files_total, bytes_done, bytes_total;
    std::chrono::nanoseconds disk, network;
};

namespace detail
{

inline Entry from_c(const fabsync_entry &entry)
{
    return {entry.name,    from_c(entry.error),
            entry.size,    Time(std::chrono::nanoseconds(entry.modified_ns)),
            entry.version, entry.flags};
}

/* Gives the result of use(filter), during which the filter's pointers are valid. */
template <class Use> int with_c_filter(const Filter &from, Use use)
{
    std::vector<const char *> exclude(from.exclude.size() + 1);
    for (std::size_t i = 0; i < from.exclude.size(); i++)
        exclude[i] = c_string(from.exclude[i]);
    fabsync_filter to = FABSYNC_FILTER_INIT;
    to.pattern = c_string_or_null(from.pattern);
    to.from = c_string_or_null(from.from);
    to.to = c_string_or_null(from.to);
    to.since_ns = from.since.time_since_epoch().count();
    to.until_ns = from.until.time_since_epoch().count();
    to.exclude = exclude.data();
    return use(&to);
}

struct Fetch {
    std::shared_ptr<RemoteState> remote;
    std::function<void(const Progress &)> progress;
    std::exception_ptr thrown{};

    static void on_progress(void *context, const fabsync_progress *now) noexcept
    {
        auto *self = static_cast<Fetch *>(context);
        if (self->thrown)
            return;
        try {
            self->progress({now->event, from_c(now->name), from_c(now->cause), now->size,
                            now->files_done, now->files_total, now->bytes_done, now->bytes_total,
                            std::chrono::nanoseconds(now->disk_ns),
                            std::chrono::nanoseconds(now->network_ns)});
        } catch (...) {
            self->thrown = std::current_exception();
            fabsync_remote_stop(self->remote->native);
        }
    }
};

} // namespace detail

/* One version of a file or a dataset, open for reading. */
class File : public detail::Handle<detail::FileState>
{
  public:
    Entry entry() const
    {
        return detail::from_c(*fabsync_file_entry(native_handle()));
    }
    /* Fills a vector, string, array or Span with the bytes at `offset`. */
    template <class Elements>
    void read(std::uint64_t offset, Elements &&into, Timeout timeout = forever)
    {
        using T = std::remove_pointer_t<decltype(std::data(into))>;
        static_assert(std::is_trivially_copyable_v<T>, "the elements must be plain data");
        detail::check(fabsync_read(native_handle(), offset, std::data(into),
                                   std::size(into) * sizeof(T), timeout.milliseconds()));
    }

  private:
    friend class Remote;
    File() = default;
};

/* It stays connected until this handle and its files are all destroyed, or until stop(). */
class Remote : public detail::Handle<detail::RemoteState>
{
  public:
    explicit Remote(const std::string &address, const Options &options = {})
    {
        begin(fabsync_connect, address, options);
    }
    std::vector<Entry> list(const Filter &filter = {}, Timeout timeout = forever)
    {
        const fabsync_listing *listing = nullptr;
        detail::check(detail::with_c_filter(filter, [&](const fabsync_filter *converted) {
            return fabsync_list(native_handle(), converted, timeout.milliseconds(), &listing);
        }));
        std::shared_ptr<const fabsync_listing> freed_at_the_end(listing, fabsync_listing_free);
        std::vector<Entry> entries;
        entries.reserve(listing->count);
        for (std::size_t i = 0; i < listing->count; i++)
            entries.push_back(detail::from_c(*listing->entries[i]));
        return entries;
    }
    [[nodiscard]] File open(const std::string &name, unsigned flags = 0, Timeout timeout = forever)
    {
        File file;
        file.state().remote = share();
        detail::check(fabsync_open(native_handle(), detail::c_string(name), flags,
                                   timeout.milliseconds(), &file.state().native));
        return file;
    }
    /* An exception that leaves `progress` stops the remote, and is then thrown from here. */
    void fetch(const Filter &filter, const std::filesystem::path &destination, unsigned flags = 0,
               Timeout patience = forever, std::function<void(const Progress &)> progress = {})
    {
        detail::Fetch fetch{share(), std::move(progress)};
        int result = detail::with_c_filter(filter, [&](const fabsync_filter *converted) {
            return fabsync_fetch(fetch.remote->native, converted,
                                 detail::c_string(detail::utf8(destination)), flags,
                                 patience.milliseconds(),
                                 fetch.progress ? detail::Fetch::on_progress : nullptr, &fetch);
        });
        if (fetch.thrown)
            std::rethrow_exception(fetch.thrown);
        detail::check(result);
    }
    Status status() const
    {
        return detail::status_of(native_handle(), fabsync_remote_status);
    }
    std::vector<Status> path_statuses() const
    {
        return detail::statuses([this](unsigned index, Status *status) {
            return fabsync_remote_path_status(native_handle(), index, status);
        });
    }
    void stop()
    {
        fabsync_remote_stop(native_handle());
    }
};

} // namespace fabsync

#endif
