using System.Runtime.InteropServices;

namespace Fabsync.Interop;

/// <summary>
/// Owns something of the library's. It is closed once it is disposed or collected, and no call,
/// span or other handle uses it. So whoever is the last to use it closes it.
/// </summary>
internal abstract class Handle(Type owner) : SafeHandle(0, ownsHandle: true)
{
    // SafeHandle alone admits new users for as long as an old one is left.
    private volatile bool isDisposed;
    private Handle? parent;

    public override bool IsInvalid => handle == 0;

    /// <summary>Keeps the log alive for as long as the library may write to it.</summary>
    public Callback? Log { get; init; }

    /// <summary>
    /// Takes over what a call has made. The caller has a lease on the parent, which must be closed last.
    /// </summary>
    public void Own(nint pointer, Handle? parent = null)
    {
        parent?.AddReference();
        this.parent = parent;
        SetHandle(pointer);
    }

    public Lease Use()
    {
        ObjectDisposedException.ThrowIf(!TryUse(out Lease lease), owner);
        return lease;
    }

    public bool TryUse(out Lease lease)
    {
        lease = new Lease(this);
        if (isDisposed)
            return false;
        try
        {
            AddReference();
            return true;
        }
        catch (ObjectDisposedException)
        {
            return false;
        }
    }

    public void AddReference()
    {
        bool added = false;
        DangerousAddRef(ref added);
    }

    /// <summary>Ends the calls that other threads are making, unless disposing has done that.</summary>
    public void Stop()
    {
        if (!TryUse(out Lease lease))
            return;
        using (lease)
            Stop(lease);
    }

    protected virtual void Stop(nint pointer)
    {
    }

    protected abstract void Close(nint pointer);

    protected override void Dispose(bool disposing)
    {
        if (disposing)
            Stop();
        isDisposed = true;
        base.Dispose(disposing);
    }

    protected sealed override bool ReleaseHandle()
    {
        Close(handle);
        parent?.DangerousRelease();
        return true;
    }
}

/// <summary>Keeps a handle open for one scope.</summary>
internal readonly ref struct Lease(Handle handle)
{
    public nint Pointer => handle.DangerousGetHandle();

    public static implicit operator nint(Lease lease) => lease.Pointer;

    public void Dispose() => handle.DangerousRelease();
}
