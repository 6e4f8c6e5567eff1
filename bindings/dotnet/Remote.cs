using Fabsync.Interop;

namespace Fabsync;

/// <summary>
/// A connection for listing, reading and copying a server's files and datasets. Any thread may use it.
/// </summary>
public sealed unsafe class Remote : IDisposable
{
    private readonly RemoteHandle handle;

    /// <summary>Returns at once. The remote connects and reconnects in the background.</summary>
    /// <param name="address">The server's "HOST:PORT".</param>
    /// <param name="options">Null for the defaults.</param>
    public Remote(string address, FabsyncOptions? options = null)
    {
        handle = new RemoteHandle { Log = LogQueue.Start(options?.Log) };
        using var strings = new Strings();
        NativeOptions native = (options ?? FabsyncOptions.Default).ToNative(strings, handle.Log);
        nint remote;
        Errors.Check(Native.fabsync_connect(strings.Add(address), &native, &remote));
        handle.Own(remote);
    }

    /// <summary>Lists files and datasets, sorted by the UTF-8 bytes of their names.</summary>
    /// <param name="filter">Null selects all.</param>
    /// <param name="timeout">Null waits without end.</param>
    public IReadOnlyList<RemoteEntry> List(RemoteFilter? filter = null, TimeSpan? timeout = null)
    {
        using var strings = new Strings();
        NativeFilter native = (filter ?? RemoteFilter.All).ToNative(strings);
        using Lease remote = handle.Use();
        NativeListing* listing;
        Errors.Check(Native.fabsync_list(remote, &native, Time.ToMilliseconds(timeout), &listing));
        try
        {
            var entries = new RemoteEntry[listing->count];
            for (int i = 0; i < entries.Length; i++)
                entries[i] = new RemoteEntry(listing->entries[i]);
            return entries;
        }
        finally
        {
            Native.fabsync_listing_free(listing);
        }
    }

    /// <summary>Does <see cref="List"/> on a thread of its own.</summary>
    public Task<IReadOnlyList<RemoteEntry>> ListAsync(
        RemoteFilter? filter = null, TimeSpan? timeout = null, CancellationToken cancellationToken = default) =>
        OwnThread.RunAsync(() => List(filter, timeout), cancellationToken);

    /// <summary>Opens the current version of a file or dataset, as a seekable stream.</summary>
    /// <param name="name">As the listing has it.</param>
    /// <param name="options">How to treat locks.</param>
    /// <param name="timeout">Null waits without end.</param>
    public RemoteFile Open(string name, OpenOptions options = OpenOptions.None, TimeSpan? timeout = null)
    {
        using var strings = new Strings();
        using Lease remote = handle.Use();
        nint file;
        Errors.Check(Native.fabsync_open(remote, strings.Add(name), options, Time.ToMilliseconds(timeout), &file));
        return new RemoteFile(file, handle);
    }

    /// <summary>Does <see cref="Open"/> on a thread of its own.</summary>
    public Task<RemoteFile> OpenAsync(
        string name, OpenOptions options = OpenOptions.None, TimeSpan? timeout = null,
        CancellationToken cancellationToken = default) =>
        OwnThread.RunAsync(() => Open(name, options, timeout), cancellationToken);

    /// <summary>Copies the files that differ into a folder. One that fails does not stop the others.</summary>
    /// <param name="destination">The folder, which is made if its parent exists. For a pattern that is one plain
    /// name it is the file, unless it is a folder already or ends in a slash.</param>
    /// <param name="filter">Null selects all.</param>
    /// <param name="options">How to copy.</param>
    /// <param name="patience">How long to wait for locks or, when following, for the server. Null has no end.</param>
    /// <param name="progress">Gets the reports on this thread. If it throws, that stops the remote for good.</param>
    /// <param name="cancellationToken">Cancelling a fetch that is under way stops the remote for good.</param>
    public void Fetch(
        string destination, RemoteFilter? filter = null, FetchOptions options = FetchOptions.None,
        TimeSpan? patience = null, IProgress<FetchProgress>? progress = null,
        CancellationToken cancellationToken = default)
    {
        cancellationToken.ThrowIfCancellationRequested();
        using CancellationTokenRegistration registration = cancellationToken.Register(handle.Stop);
        try
        {
            if (progress is null)
                Run(0);
            else
                ProgressQueue.Run(Run, progress, handle.Stop);
        }
        catch (ObjectDisposedException) when (cancellationToken.IsCancellationRequested)
        {
            throw new OperationCanceledException(cancellationToken);
        }

        void Run(nint context)
        {
            using var strings = new Strings();
            NativeFilter native = (filter ?? RemoteFilter.All).ToNative(strings);
            using Lease remote = handle.Use();
            Errors.Check(Native.fabsync_fetch(
                remote, &native, strings.Add(destination), options, Time.ToMilliseconds(patience),
                context == 0 ? null : &ProgressQueue.OnProgress, context));
        }
    }

    /// <summary>Does <see cref="Fetch"/> on a thread of its own.</summary>
    public Task FetchAsync(
        string destination, RemoteFilter? filter = null, FetchOptions options = FetchOptions.None,
        TimeSpan? patience = null, IProgress<FetchProgress>? progress = null,
        CancellationToken cancellationToken = default) =>
        OwnThread.Start(
            () => Fetch(destination, filter, options, patience, progress, cancellationToken), cancellationToken);

    /// <summary>Gives the status of the connection, which is <see cref="State.Live"/> while there is one.</summary>
    public Status GetStatus() => StatusCall.One(handle, Native.fabsync_remote_status);

    /// <summary>Gives the status of each path to the server.</summary>
    public IReadOnlyList<Status> GetPathStatuses() => StatusCall.All(handle, Native.fabsync_remote_path_status);

    /// <summary>
    /// Disconnects, and ends all calls. Files that are open fail from then on, and still need disposing.
    /// </summary>
    public void Dispose() => handle.Dispose();
}
