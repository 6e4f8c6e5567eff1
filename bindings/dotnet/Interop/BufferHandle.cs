using System.Runtime.InteropServices;

namespace Fabsync.Interop;

/// <summary>Memory that does not move: native memory, or a pinned array.</summary>
internal sealed unsafe class BufferHandle : Handle
{
    private GCHandle pin;

    private BufferHandle(long size) : base(typeof(DatasetBuffer)) => Size = size;

    public long Size { get; }

    public byte* Data => (byte*)handle;

    public static BufferHandle Allocate(long size)
    {
        ArgumentOutOfRangeException.ThrowIfNegative(size);
        var buffer = new BufferHandle(size);
        buffer.Own((nint)NativeMemory.AllocZeroed((nuint)size));
        GC.AddMemoryPressure(Math.Max(size, 1));
        return buffer;
    }

    public static BufferHandle Pin<T>(T[] array) where T : unmanaged
    {
        ArgumentNullException.ThrowIfNull(array);
        var buffer = new BufferHandle(array.LongLength * sizeof(T))
        {
            pin = GCHandle.Alloc(array, GCHandleType.Pinned),
        };
        buffer.Own(buffer.pin.AddrOfPinnedObject());
        return buffer;
    }

    /// <summary>The library takes a size on trust, so every size passes here. Null is all of the buffer.</summary>
    public long Fit(long? size)
    {
        if (size < 0 || size > Size)
        {
            throw new ArgumentOutOfRangeException(
                nameof(size), $"A buffer of {Size} bytes cannot hold a dataset of {size}; use a larger buffer.");
        }
        return size ?? Size;
    }

    protected override void Close(nint pointer)
    {
        if (pin.IsAllocated)
        {
            pin.Free();
            return;
        }
        NativeMemory.Free((void*)pointer);
        GC.RemoveMemoryPressure(Math.Max(Size, 1));
    }
}
