using System.Diagnostics.CodeAnalysis;
using System.Runtime.CompilerServices;
using Fabsync.Interop;

namespace Fabsync;

/// <summary>Keeps a copy of a dataset or served file, and gives views of it. Any thread may use it.</summary>
public sealed class Replica : IDisposable
{
    // The library reports a held view only to a call that has waited for a second.
    private const int HeldWaitMs = 2000;

    private readonly ReplicaHandle handle;
    private readonly EventSignal signal;
    private readonly Action released;
    private int heldViews;

    /// <summary>Subscribes, and returns at once. The replica connects and reconnects in the background.</summary>
    /// <param name="source">"HOST:PORT/NAME", "HOST:PORT,HOST:PORT/NAME" or "shared:NAME".</param>
    /// <param name="options">Null for the defaults.</param>
    public unsafe Replica(string source, FabsyncOptions? options = null)
    {
        handle = new ReplicaHandle { Log = LogQueue.Start(options?.Log) };
        signal = new EventSignal(handle, Native.fabsync_replica_events);
        released = OnReleased;
        using var strings = new Strings();
        NativeOptions native = (options ?? FabsyncOptions.Default).ToNative(strings, handle.Log);
        nint replica;
        Errors.Check(Native.fabsync_subscribe(strings.Add(source), &native, &replica));
        handle.Own(replica);
    }

    /// <summary>
    /// Gives a view of a whole version, and waits if there is none yet. Dispose your last view first.
    /// </summary>
    /// <param name="after">0 for any version, or your last view's <see cref="View.Serial"/> for a newer one.</param>
    /// <param name="timeout">Null waits without end.</param>
    /// <exception cref="TimeoutException">
    /// The time ran out. The message says what the replica is waiting for.
    /// </exception>
    /// <exception cref="FabsyncException">
    /// Waiting cannot help, as with a wrong key or a view that is still held.
    /// </exception>
    public View Acquire(ulong after = 0, TimeSpan? timeout = null) =>
        Take(after, Time.ToMilliseconds(timeout), expected: null)!;

    /// <summary>Does <see cref="Acquire"/>, but gives false when the time runs out.</summary>
    public bool TryAcquire(ulong after, TimeSpan timeout, [NotNullWhen(true)] out View? view) =>
        (view = Take(after, Time.ToMilliseconds(timeout), ErrorCode.TimedOut)) is not null;

    /// <summary>Does <see cref="Acquire"/> without holding a thread of the pool.</summary>
    public async Task<View> AcquireAsync(
        ulong after = 0, TimeSpan? timeout = null, CancellationToken cancellationToken = default)
    {
        var deadline = new Deadline(timeout);
        cancellationToken.ThrowIfCancellationRequested();
        while (true)
        {
            Task changed = signal.Next();
            View? view = Take(after, 0, deadline.HasPassed ? null : ErrorCode.TimedOut) ??
                await WaitAsync(changed, after, deadline, cancellationToken).ConfigureAwait(false);
            if (view is not null)
                return view;
        }
    }

    /// <summary>
    /// Gives the newest version, and then each newer one, skipping those that come while you are busy. Each view is
    /// disposed when the loop moves on. The loop ends when the replica is disposed or promoted.
    /// </summary>
    public async IAsyncEnumerable<View> FollowAsync(
        [EnumeratorCancellation] CancellationToken cancellationToken = default)
    {
        for (ulong seen = 0; ;)
        {
            View view;
            try
            {
                view = await AcquireAsync(seen, null, cancellationToken).ConfigureAwait(false);
            }
            catch (ObjectDisposedException)
            {
                yield break;
            }
            seen = view.Serial;
            using (view)
                yield return view;
        }
    }

    /// <summary>
    /// Takes over: publishes the newest version on a server, with no copy. No view may be held. After success the
    /// replica is stopped, and still needs disposing. After a failure it goes on as it was.
    /// </summary>
    /// <param name="server">Where to publish, under the same name.</param>
    /// <param name="term">Above any that the replica has seen. 0 takes the next.</param>
    public unsafe Dataset Promote(Server server, ulong term = 0)
    {
        ArgumentNullException.ThrowIfNull(server);
        var promoted = new DatasetHandle();
        using Lease replica = handle.Use(), publisher = server.Handle.Use();
        byte* data;
        long size;
        nint dataset;
        Errors.Check(Native.fabsync_promote(replica, publisher, term, &data, &size, &dataset));
        promoted.Own(dataset, server.Handle);
        signal.End();
        return server.Add(new Dataset(server, promoted, data, size));
    }

    /// <summary>Tells how current the copy is.</summary>
    public unsafe Status GetStatus() => StatusCall.One(handle, Native.fabsync_replica_status);

    /// <summary>Gives the status of each path to the server.</summary>
    public unsafe IReadOnlyList<Status> GetPathStatuses() => StatusCall.All(handle, Native.fabsync_replica_path_status);

    /// <summary>
    /// Gives all events so far, and then those since the last, until the replica is disposed or promoted.
    /// </summary>
    public IAsyncEnumerable<Events> WatchAsync(CancellationToken cancellationToken = default) =>
        signal.WatchAsync(cancellationToken);

    /// <summary>Disconnects, and ends all waits. Views that are held stay valid.</summary>
    public void Dispose()
    {
        handle.Dispose();
        signal.End();
    }

    private unsafe View? Take(ulong after, int milliseconds, ErrorCode? expected)
    {
        using Lease replica = handle.Use();
        NativeView* view;
        if (!Errors.Succeeded(Native.fabsync_acquire(replica, after, milliseconds, &view), expected))
            return null;
        Interlocked.Increment(ref heldViews);
        return new View(view, released);
    }

    // Without the wait in the library, a view that the program forgot would hold up this call in silence.
    private async Task<View?> WaitAsync(Task changed, ulong after, Deadline deadline, CancellationToken token)
    {
        bool hasChanged = await EventSignal.WaitAsync(changed, deadline, token).ConfigureAwait(false);
        if (hasChanged || Volatile.Read(ref heldViews) == 0)
            return null;
        return await OwnThread.RunAsync(() => Take(after, deadline.Left(HeldWaitMs), ErrorCode.TimedOut), token)
            .ConfigureAwait(false);
    }

    private void OnReleased() => Interlocked.Decrement(ref heldViews);
}
