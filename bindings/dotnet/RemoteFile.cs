using Fabsync.Interop;

namespace Fabsync;

/// <summary>
/// One version of a server's file or dataset. Once that has changed, other than by appending, reads fail with
/// <see cref="ErrorCode.Changed"/>. Each read is a round trip, so put a <see cref="BufferedStream"/> over small ones.
/// </summary>
public sealed unsafe class RemoteFile : ReadOnlyStream
{
    private readonly FileHandle handle = new();

    internal RemoteFile(nint file, RemoteHandle remote)
    {
        handle.Own(file, remote);
        Entry = new RemoteEntry(Native.fabsync_file_entry(file));
    }

    /// <summary>The file's name, size and time when it was opened.</summary>
    public RemoteEntry Entry { get; }

    /// <inheritdoc/>
    public override long Length => Entry.Size;

    /// <inheritdoc/>
    public override bool CanTimeout => true;

    /// <summary>The most milliseconds for one read. By default a read fails only when the server is lost.</summary>
    public override int ReadTimeout
    {
        get;
        set
        {
            ArgumentOutOfRangeException.ThrowIfLessThan(value, Timeout.Infinite);
            field = value;
        }
    } = Timeout.Infinite;

    /// <inheritdoc/>
    protected override void Dispose(bool disposing)
    {
        if (disposing)
            handle.Dispose();
        base.Dispose(disposing);
    }

    private protected override void Fill(long offset, Span<byte> buffer)
    {
        using Lease file = handle.Use();
        fixed (byte* bytes = buffer)
            Errors.Check(Native.fabsync_read(file, offset, bytes, buffer.Length, ReadTimeout));
    }
}
