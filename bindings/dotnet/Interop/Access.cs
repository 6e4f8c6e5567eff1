using System.Runtime.CompilerServices;

namespace Fabsync.Interop;

/// <summary>The memory of a block, for one scope. Every span is made, and its bounds checked, here.</summary>
internal readonly unsafe ref struct Access(MemoryBlock block, byte* data, long size)
{
    // Short enough that a chunk can still be cast to a span of bytes.
    private const int ChunkBytes = 1 << 30;

    public static int SizeOf<T>() where T : unmanaged
    {
        // Only C#'s compiler enforces `unmanaged`. Reflection and other languages get past it.
        if (RuntimeHelpers.IsReferenceOrContainsReferences<T>())
            throw new ArgumentException($"{typeof(T)} has references, which mean nothing in another process.");
        return sizeof(T);
    }

    // In elements, so that nothing can overflow.
    public void Check<T>(long index, long count) where T : unmanaged
    {
        long all = size / SizeOf<T>();
        if (index < 0 || count < 0 || index > all - count)
        {
            throw new ArgumentOutOfRangeException(
                nameof(index), $"{count} of {typeof(T).Name} at index {index} lie outside the {all} that there are.");
        }
    }

    public Span<T> Slice<T>(long index, int count) where T : unmanaged
    {
        Check<T>(index, count);
        return new Span<T>((T*)data + index, count);
    }

    /// <summary>The length of the chunk that begins at an index, which is 0 at the end.</summary>
    public int ChunkAt<T>(long index) where T : unmanaged =>
        (int)Math.Min(size / SizeOf<T>() - index, Math.Max(ChunkBytes / sizeof(T), 1));

    public void Dispose() => block.Exit();
}
