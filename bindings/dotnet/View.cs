using Fabsync.Interop;

namespace Fabsync;

/// <summary>
/// Exactly the bytes of one version, which do not change. A view holds up the replica's next version
/// until it is disposed. It stays valid after its replica is disposed.
/// </summary>
public sealed unsafe class View : MemoryBlock, IDisposable
{
    private readonly ViewHandle handle;
    private readonly NativeView fields;

    internal View(NativeView* view, Action released)
    {
        fields = *view;
        handle = new ViewHandle(released);
        handle.Own((nint)view);
    }

    /// <inheritdoc/>
    public override long Size => fields.size;

    /// <summary>The publisher's count of versions, from 1 in each epoch.</summary>
    public ulong Version => fields.version;

    /// <summary>Changes when the dataset is published anew, as after a restart.</summary>
    public ulong Epoch => fields.epoch;

    /// <summary>
    /// The replica's own count of versions, which grows across epochs too. Pass it to get a newer view.
    /// </summary>
    public ulong Serial => fields.serial;

    /// <summary>The term of the publisher that made the version.</summary>
    public ulong Term => fields.term;

    /// <summary>Whether the version is from the state folder, and not yet compared with the publisher.</summary>
    public bool IsUnconfirmed => fields.flags.HasFlag(ViewFlags.Unconfirmed);

    /// <summary>Gives sorted, disjoint ranges that cover every change since an earlier view.</summary>
    /// <param name="since">That view's <see cref="Serial"/>. If it is 0 or too long ago, all has changed.</param>
    public IReadOnlyList<ByteRange> GetChanges(ulong since)
    {
        // The library frees its array at the next call for this view.
        lock (handle)
        {
            using Lease view = handle.Use();
            ByteRange* ranges;
            long count;
            Errors.Check(Native.fabsync_changes(view, since, &ranges, &count));
            return new ReadOnlySpan<ByteRange>(ranges, checked((int)count)).ToArray();
        }
    }

    /// <summary>Gives the version back, as soon as no callback has a span of it.</summary>
    public void Dispose() => handle.Dispose();

    internal override Access Enter()
    {
        handle.Use();
        return new Access(this, fields.data, fields.size);
    }

    internal override void Exit() => handle.DangerousRelease();
}

/// <summary>A part of a dataset.</summary>
/// <param name="Offset">Where it begins, in bytes.</param>
/// <param name="Length">How many bytes it has.</param>
public readonly record struct ByteRange(long Offset, long Length);
