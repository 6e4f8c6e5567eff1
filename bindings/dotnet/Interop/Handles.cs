// How each of the library's handles is stopped and closed.
namespace Fabsync.Interop;

internal sealed class ServerHandle() : Handle(typeof(Server))
{
    protected override void Stop(nint pointer) => Native.fabsync_server_stop(pointer);

    protected override void Close(nint pointer) => Native.fabsync_server_close(pointer);
}

internal sealed class DatasetHandle() : Handle(typeof(Dataset))
{
    /// <summary>What is published, or null while that is a promoted copy, which is the library's.</summary>
    public BufferHandle? Buffer { get; private set; }

    /// <summary>The caller has a lease on both, and the library no longer reads the old buffer.</summary>
    public void Keep(BufferHandle buffer)
    {
        buffer.AddReference();
        Buffer?.DangerousRelease();
        Buffer = buffer;
    }

    protected override void Close(nint pointer)
    {
        Native.fabsync_unpublish(pointer);
        Buffer?.DangerousRelease();
    }
}

internal sealed class ReplicaHandle() : Handle(typeof(Replica))
{
    protected override void Stop(nint pointer) => Native.fabsync_replica_stop(pointer);

    protected override void Close(nint pointer) => Native.fabsync_replica_close(pointer);
}

internal sealed class ViewHandle(Action released) : Handle(typeof(View))
{
    protected override void Close(nint pointer)
    {
        Native.fabsync_release(pointer);
        released();
    }
}

internal sealed class RemoteHandle() : Handle(typeof(Remote))
{
    protected override void Stop(nint pointer) => Native.fabsync_remote_stop(pointer);

    protected override void Close(nint pointer) => Native.fabsync_remote_close(pointer);
}

internal sealed class FileHandle() : Handle(typeof(RemoteFile))
{
    protected override void Close(nint pointer) => Native.fabsync_file_close(pointer);
}
