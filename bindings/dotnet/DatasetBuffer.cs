using Fabsync.Interop;

namespace Fabsync;

/// <summary>
/// Native memory for a dataset, which may be larger than an array. Fill it, and then publish it.
/// While it is published, write through the <see cref="Dataset"/>, which announces the writes.
/// </summary>
/// <param name="size">The length in bytes. They begin as zeros.</param>
public sealed class DatasetBuffer(long size) : WritableMemoryBlock, IDisposable
{
    /// <inheritdoc/>
    public override long Size => Handle.Size;

    internal BufferHandle Handle { get; } = BufferHandle.Allocate(size);

    /// <summary>Frees the memory, as soon as no dataset publishes it.</summary>
    public void Dispose() => Handle.Dispose();

    internal override unsafe Access Enter() => new(this, (byte*)Handle.Use().Pointer, Size);

    internal override void Exit() => Handle.DangerousRelease();
}
