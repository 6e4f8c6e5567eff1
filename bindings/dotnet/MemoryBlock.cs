using Fabsync.Interop;

namespace Fabsync;

/// <summary>
/// Bytes of any length, read as an array of <c>T</c>. Indexes and counts are in elements of <c>T</c>.
/// A span is given only to a callback, and stays valid until that returns, even if the block is disposed meanwhile.
/// </summary>
public abstract class MemoryBlock
{
    private protected MemoryBlock()
    {
    }

    /// <summary>The length in bytes.</summary>
    public abstract long Size { get; }

    /// <summary>How many whole elements there are.</summary>
    public unsafe long Count<T>() where T : unmanaged => Size / sizeof(T);

    /// <summary>Reads one element.</summary>
    public T Read<T>(long index) where T : unmanaged
    {
        using Access access = Enter();
        return access.Slice<T>(index, 1)[0];
    }

    /// <summary>Gives <paramref name="read"/> a span of the elements, with no copy.</summary>
    public void Read<T>(long index, int count, Action<ReadOnlySpan<T>> read) where T : unmanaged
    {
        ArgumentNullException.ThrowIfNull(read);
        using Access access = Enter();
        read(access.Slice<T>(index, count));
    }

    /// <summary>Gives <paramref name="read"/> a span of the elements and a state, and returns its result.</summary>
    public TResult Read<T, TState, TResult>(
        long index, int count, TState state, Func<ReadOnlySpan<T>, TState, TResult> read) where T : unmanaged
    {
        ArgumentNullException.ThrowIfNull(read);
        using Access access = Enter();
        return read(access.Slice<T>(index, count), state);
    }

    /// <summary>
    /// Gives <paramref name="read"/> all elements, in spans of up to 1 GiB, each with its first index.
    /// </summary>
    public void ReadChunks<T>(Action<ReadOnlySpan<T>, long> read) where T : unmanaged
    {
        ArgumentNullException.ThrowIfNull(read);
        using Access access = Enter();
        for (long index = 0; access.ChunkAt<T>(index) is > 0 and int count; index += count)
            read(access.Slice<T>(index, count), index);
    }

    /// <summary>Fills <paramref name="destination"/> with the elements from an index on.</summary>
    public void CopyTo<T>(long index, Span<T> destination) where T : unmanaged
    {
        using Access access = Enter();
        access.Slice<T>(index, destination.Length).CopyTo(destination);
    }

    /// <summary>
    /// Makes a seekable stream that reads the bytes. Disposing the stream does not dispose the block.
    /// </summary>
    public Stream AsStream() => new BlockStream(this);

    /// <summary>Keeps the memory valid until <see cref="Exit"/>.</summary>
    internal abstract Access Enter();

    internal abstract void Exit();

    private sealed class BlockStream(MemoryBlock block) : ReadOnlyStream
    {
        public override long Length => block.Size;

        private protected override void Fill(long offset, Span<byte> buffer) => block.CopyTo(offset, buffer);
    }
}
