using Fabsync.Interop;

namespace Fabsync;

/// <summary>A block that can be written too. A <see cref="Dataset"/> announces each of these writes itself.</summary>
public abstract class WritableMemoryBlock : MemoryBlock
{
    private protected WritableMemoryBlock()
    {
    }

    /// <summary>Writes one element.</summary>
    public void Write<T>(long index, T value) where T : unmanaged => CopyFrom(index, new ReadOnlySpan<T>(in value));

    /// <summary>Gives <paramref name="write"/> a span of the elements, to change in place.</summary>
    public void Write<T>(long index, int count, Action<Span<T>> write) where T : unmanaged
    {
        ArgumentNullException.ThrowIfNull(write);
        using Access access = Enter();
        write(Prepare<T>(access, index, count));
    }

    /// <summary>Gives <paramref name="write"/> a span of the elements and a state, and returns its result.</summary>
    public TResult Write<T, TState, TResult>(
        long index, int count, TState state, Func<Span<T>, TState, TResult> write) where T : unmanaged
    {
        ArgumentNullException.ThrowIfNull(write);
        using Access access = Enter();
        return write(Prepare<T>(access, index, count), state);
    }

    /// <summary>
    /// Gives <paramref name="write"/> all elements, in spans of up to 1 GiB, each with its first index.
    /// </summary>
    public void WriteChunks<T>(Action<Span<T>, long> write) where T : unmanaged
    {
        ArgumentNullException.ThrowIfNull(write);
        using Access access = Enter();
        for (long index = 0; access.ChunkAt<T>(index) is > 0 and int count; index += count)
            write(Prepare<T>(access, index, count), index);
    }

    /// <summary>Writes all of <paramref name="source"/>, from an index on.</summary>
    public void CopyFrom<T>(long index, ReadOnlySpan<T> source) where T : unmanaged
    {
        using Access access = Enter();
        source.CopyTo(Prepare<T>(access, index, source.Length));
    }

    /// <summary>Runs before each store, between <see cref="MemoryBlock.Enter"/> and its end.</summary>
    private protected virtual void WillWrite(long offset, long length)
    {
    }

    private unsafe Span<T> Prepare<T>(Access access, long index, int count) where T : unmanaged
    {
        Span<T> span = access.Slice<T>(index, count);
        WillWrite(index * sizeof(T), (long)count * sizeof(T));
        return span;
    }
}
