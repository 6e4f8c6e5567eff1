namespace Fabsync.Interop;

/// <summary>Makes the library's calls that fill in a status.</summary>
internal static unsafe class StatusCall
{
    public delegate int Single(nint handle, NativeStatus* status);

    public delegate int Indexed(nint handle, int index, NativeStatus* status);

    public static Status One(Handle handle, Single call)
    {
        using Lease lease = handle.Use();
        var status = new NativeStatus { struct_size = sizeof(NativeStatus) };
        Errors.Check(call(lease, &status));
        return new Status(&status);
    }

    public static IReadOnlyList<Status> All(Handle handle, Indexed call)
    {
        using Lease lease = handle.Use();
        var status = new NativeStatus { struct_size = sizeof(NativeStatus) };
        List<Status> all = [];
        while (Errors.Succeeded(call(lease, all.Count, &status), ErrorCode.NotFound))
            all.Add(new Status(&status));
        return all;
    }
}
