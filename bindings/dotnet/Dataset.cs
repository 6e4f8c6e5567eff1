using Fabsync.Interop;

namespace Fabsync;

/// <summary>
/// Published memory. Write to it, and commit; replicas get all of a commit or none of it. Calls that touch the
/// memory take turns, but a commit takes the writes of all threads. So several writers need a lock of their own.
/// </summary>
public sealed class Dataset : WritableMemoryBlock, IDisposable
{
    // The library cannot stop one dataset, so a wait for replicas looks this often whether it is disposed.
    private const int WaitSliceMs = 20;

    private readonly Server server;
    private readonly DatasetHandle handle;
    private readonly EventSignal signal;
    private readonly Lock writer = new();
    private unsafe byte* data;
    private long size;

    internal unsafe Dataset(Server server, DatasetHandle handle, byte* data, long size)
    {
        this.server = server;
        this.handle = handle;
        this.data = data;
        this.size = size;
        signal = new EventSignal(handle, Native.fabsync_dataset_events);
    }

    /// <summary>The length in bytes that the next commit will have.</summary>
    public override long Size => Volatile.Read(ref size);

    // Only after Enter().
    private nint Pointer => handle.DangerousGetHandle();

    /// <summary>
    /// Announces elements that you will store straight into the array or buffer, until the next commit.
    /// </summary>
    public unsafe void Announce<T>(long index, long count) where T : unmanaged
    {
        using Access access = Enter();
        access.Check<T>(index, count);
        WillWrite(index * sizeof(T), count * sizeof(T));
    }

    /// <summary>Makes the next version from all writes since the last. There is no rollback.</summary>
    /// <returns>The version's number.</returns>
    public unsafe ulong Commit()
    {
        using Access access = EnterAlone();
        ulong version;
        Errors.Check(Native.fabsync_commit(Pointer, &version));
        return version;
    }

    /// <summary>Makes the dataset longer or shorter within its array or buffer, from the next commit on.</summary>
    /// <param name="size">The new length in bytes. You may write to added bytes at once.</param>
    public void Resize(long size)
    {
        ArgumentOutOfRangeException.ThrowIfNegative(size);
        using Access access = EnterAlone();
        // The library knows the room in a promoted copy.
        Errors.Check(Native.fabsync_resize(Pointer, handle.Buffer?.Fit(size) ?? size));
        this.size = size;
    }

    /// <summary>
    /// Commits another array as the next version, and lets go of the old memory. Only new bytes travel.
    /// </summary>
    /// <param name="array">It is pinned while it is published.</param>
    /// <param name="size">How many bytes of it to publish. Null is all.</param>
    /// <returns>The version's number.</returns>
    public ulong Replace<T>(T[] array, long? size = null) where T : unmanaged
    {
        using var buffer = BufferHandle.Pin(array);
        return Replace(buffer, size);
    }

    /// <summary>
    /// Commits another buffer as the next version, and lets go of the old memory. Only new bytes travel.
    /// </summary>
    /// <param name="buffer">You may dispose it at once. Its memory stays while it is published.</param>
    /// <param name="size">How many bytes of it to publish. Null is all.</param>
    /// <returns>The version's number.</returns>
    public ulong Replace(DatasetBuffer buffer, long? size = null)
    {
        ArgumentNullException.ThrowIfNull(buffer);
        return Replace(buffer.Handle, size);
    }

    /// <summary>Waits until enough connected replicas have a version, or a later one, in memory.</summary>
    /// <param name="version">What a commit returned.</param>
    /// <param name="replicas">How many must have it.</param>
    /// <param name="timeout">Null waits without end.</param>
    /// <exception cref="TimeoutException">The time ran out. The message says how many have it.</exception>
    public void WaitReplicated(ulong version, int replicas = 1, TimeSpan? timeout = null)
    {
        var deadline = new Deadline(timeout);
        while (!IsReplicated(version, replicas, deadline.Left(WaitSliceMs), deadline))
        {
        }
    }

    /// <summary>Does <see cref="WaitReplicated"/> without holding a thread.</summary>
    public async Task WaitReplicatedAsync(
        ulong version, int replicas = 1, TimeSpan? timeout = null, CancellationToken cancellationToken = default)
    {
        var deadline = new Deadline(timeout);
        cancellationToken.ThrowIfCancellationRequested();
        for (Task changed = signal.Next(); !IsReplicated(version, replicas, 0, deadline); changed = signal.Next())
            await EventSignal.WaitAsync(changed, deadline, cancellationToken).ConfigureAwait(false);
    }

    /// <summary>Between commits: compares every connected replica, and commits what differs again.</summary>
    /// <param name="timeout">
    /// Null waits without end. Disposing the server ends the wait; disposing the dataset does not.
    /// </param>
    /// <returns>How many bytes were repaired, which is 0 if all were equal.</returns>
    public unsafe long Verify(TimeSpan? timeout = null)
    {
        using Access access = EnterAlone();
        long repaired;
        Errors.Check(Native.fabsync_verify(Pointer, Time.ToMilliseconds(timeout), &repaired));
        return repaired;
    }

    /// <summary>Gives the status of the dataset, with all its replicas taken together.</summary>
    public unsafe Status GetStatus() => StatusCall.One(handle, Native.fabsync_dataset_status);

    /// <summary>Gives the status of each replica and one-time reader, oldest connection first.</summary>
    public unsafe IReadOnlyList<Status> GetReplicaStatuses() =>
        StatusCall.All(handle, Native.fabsync_dataset_replica_status);

    /// <summary>
    /// Gives the status of each path to the replica that <see cref="GetReplicaStatuses"/> has at an index.
    /// </summary>
    public unsafe IReadOnlyList<Status> GetPathStatuses(int replicaIndex)
    {
        ArgumentOutOfRangeException.ThrowIfNegative(replicaIndex);
        return StatusCall.All(handle, (dataset, index, status) =>
            Native.fabsync_dataset_path_status(dataset, replicaIndex, index, status));
    }

    /// <summary>Gives all events so far, and then those since the last, until the dataset is disposed.</summary>
    public IAsyncEnumerable<Events> WatchAsync(CancellationToken cancellationToken = default) =>
        signal.WatchAsync(cancellationToken);

    /// <summary>Withdraws the dataset, as soon as no call or callback uses its memory.</summary>
    public void Dispose()
    {
        handle.Dispose();
        signal.End();
        server.Remove(this);
    }

    internal override unsafe Access Enter()
    {
        writer.Enter();
        if (!handle.TryUse(out _))
        {
            writer.Exit();
            throw new ObjectDisposedException(typeof(Dataset).FullName);
        }
        return new Access(this, data, size);
    }

    internal override void Exit()
    {
        writer.Exit();
        handle.DangerousRelease();
    }

    private protected override void WillWrite(long offset, long length) =>
        Errors.Check(Native.fabsync_will_write(Pointer, offset, length));

    // For the calls that would free a span's memory, or end its announcement.
    private Access EnterAlone()
    {
        if (writer.IsHeldByCurrentThread)
            throw new InvalidOperationException("This thread has a span of the dataset; do this after the callback.");
        return Enter();
    }

    private unsafe ulong Replace(BufferHandle buffer, long? size)
    {
        long bytes = buffer.Fit(size);
        using Access access = EnterAlone();
        using Lease memory = buffer.Use();
        ulong version;
        Errors.Check(Native.fabsync_replace(Pointer, buffer.Data, bytes, &version));
        data = buffer.Data;
        this.size = bytes;
        handle.Keep(buffer);
        return version;
    }

    private bool IsReplicated(ulong version, int replicas, int milliseconds, Deadline deadline)
    {
        ArgumentOutOfRangeException.ThrowIfNegative(replicas);
        using Lease dataset = handle.Use();
        int result = Native.fabsync_wait_replicated(dataset, version, replicas, milliseconds);
        return Errors.Succeeded(result, deadline.HasPassed ? null : ErrorCode.TimedOut);
    }
}
