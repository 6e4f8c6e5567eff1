namespace Fabsync.Interop;

/// <summary>The memory of a block, for one scope. Every span is made, and its bounds checked, here.</summary>
internal readonly unsafe ref struct Access(MemoryBlock block, byte* data, long size)
{
    // Short enough that a chunk can still be cast to a span of bytes.
    private const int ChunkBytes = 1 << 30;

    // In elements, so that nothing can overflow.
    public void Check<T>(long index, long count) where T : unmanaged
    {
        long all = size / sizeof(T);
        if (index < 0 || count < 0 || index > all - count)
        {
            throw new ArgumentOutOfRangeException(
                nameof(index), $"{count} of {typeof(T).Name} at index {index} lie outside the {all} that there are.");
        }
    }

    public Span<T> Slice<T>(long index, int count) where T : unmanaged
    {
        Check<T>(index, count);
        // This also refuses a T with references, which reflection can get past `unmanaged`.
        return new Span<T>((T*)data + index, count);
    }

    /// <summary>The length of the chunk that begins at an index, which is 0 at the end.</summary>
    public int ChunkAt<T>(long index) where T : unmanaged =>
        (int)Math.Min(size / sizeof(T) - index, Math.Max(ChunkBytes / sizeof(T), 1));

    public void Dispose() => block.Exit();
}
