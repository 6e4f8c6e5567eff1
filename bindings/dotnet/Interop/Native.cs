using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

[assembly: DisableRuntimeMarshalling]

namespace Fabsync.Interop;

/// <summary>The calls of fabsync.h, and the loading of the library that has them.</summary>
internal static unsafe class Native
{
    private const string Name = "fabsync";

    static Native() => NativeLibrary.SetDllImportResolver(typeof(Native).Assembly, Load);

    // Only the package's own library will do, since one of the host's may be older.
    private static nint Load(string name, Assembly assembly, DllImportSearchPath? searchPath)
    {
        (string file, string needs) = OperatingSystem.IsWindows()
            ? ("libfabsync-1.dll", "all the DLLs of the package's runtimes/win-x64/native in one folder")
            : ("libfabsync.so.1", "the host's libfabric, OpenSSL, hwloc, LZ4 and xxHash (on Debian and Ubuntu, " +
                "install libfabric1 libssl3 libhwloc15 liblz4-1 libxxhash0)");
        try
        {
            return NativeLibrary.Load(file, assembly, DllImportSearchPath.AssemblyDirectory);
        }
        catch (DllNotFoundException cause)
        {
            throw new DllNotFoundException(
                $"Cannot load {file}. It needs an x64 process, and {needs}.\n{cause.Message}", cause);
        }
    }

    [DllImport(Name)]
    public static extern byte* fabsync_last_error();
    [DllImport(Name)]
    public static extern byte* fabsync_version();
    [DllImport(Name)]
    public static extern int fabsync_init();

    [DllImport(Name)]
    public static extern int fabsync_listen(byte* address, NativeOptions* options, nint* server);
    [DllImport(Name)]
    public static extern byte* fabsync_server_address(nint server);
    [DllImport(Name)]
    public static extern int fabsync_serve(nint server, byte* path);
    [DllImport(Name)]
    public static extern void fabsync_server_stop(nint server);
    [DllImport(Name)]
    public static extern void fabsync_server_close(nint server);

    [DllImport(Name)]
    public static extern int fabsync_publish(
        nint server, byte* name, byte* data, long size, nint* dataset);
    [DllImport(Name)]
    public static extern int fabsync_will_write(nint dataset, long offset, long length);
    [DllImport(Name)]
    public static extern int fabsync_resize(nint dataset, long size);
    [DllImport(Name)]
    public static extern int fabsync_commit(nint dataset, ulong* version);
    [DllImport(Name)]
    public static extern int fabsync_replace(nint dataset, byte* data, long size, ulong* version);
    [DllImport(Name)]
    public static extern int fabsync_wait_replicated(
        nint dataset, ulong version, int replicas, int timeoutMs);
    [DllImport(Name)]
    public static extern int fabsync_verify(nint dataset, int timeoutMs, long* bytesRepaired);
    [DllImport(Name)]
    public static extern void fabsync_unpublish(nint dataset);

    [DllImport(Name)]
    public static extern int fabsync_subscribe(byte* source, NativeOptions* options, nint* replica);
    [DllImport(Name)]
    public static extern int fabsync_acquire(
        nint replica, ulong after, int timeoutMs, NativeView** view);
    [DllImport(Name)]
    public static extern int fabsync_changes(nint view, ulong since, ByteRange** ranges, long* count);
    [DllImport(Name)]
    public static extern void fabsync_release(nint view);
    [DllImport(Name)]
    public static extern int fabsync_promote(
        nint replica, nint server, ulong term, byte** data, long* size, nint* dataset);
    [DllImport(Name)]
    public static extern void fabsync_replica_stop(nint replica);
    [DllImport(Name)]
    public static extern void fabsync_replica_close(nint replica);

    [DllImport(Name)]
    public static extern int fabsync_connect(byte* address, NativeOptions* options, nint* remote);
    [DllImport(Name)]
    public static extern void fabsync_remote_stop(nint remote);
    [DllImport(Name)]
    public static extern void fabsync_remote_close(nint remote);
    [DllImport(Name)]
    public static extern int fabsync_list(
        nint remote, NativeFilter* filter, int timeoutMs, NativeListing** listing);
    [DllImport(Name)]
    public static extern void fabsync_listing_free(NativeListing* listing);
    [DllImport(Name)]
    public static extern int fabsync_open(
        nint remote, byte* name, OpenOptions flags, int timeoutMs, nint* file);
    [DllImport(Name)]
    public static extern NativeEntry* fabsync_file_entry(nint file);
    [DllImport(Name)]
    public static extern int fabsync_read(
        nint file, long offset, byte* buffer, long size, int timeoutMs);
    [DllImport(Name)]
    public static extern void fabsync_file_close(nint file);
    [DllImport(Name)]
    public static extern int fabsync_fetch(
        nint remote, NativeFilter* filter, byte* destination, FetchOptions flags, int patienceMs,
        delegate* unmanaged<nint, NativeProgress*, void> progress, nint context);

    [DllImport(Name)]
    public static extern int fabsync_replica_status(nint replica, NativeStatus* status);
    [DllImport(Name)]
    public static extern int fabsync_remote_status(nint remote, NativeStatus* status);
    [DllImport(Name)]
    public static extern int fabsync_dataset_status(nint dataset, NativeStatus* status);
    [DllImport(Name)]
    public static extern int fabsync_dataset_replica_status(
        nint dataset, int index, NativeStatus* status);
    [DllImport(Name)]
    public static extern int fabsync_replica_path_status(
        nint replica, int index, NativeStatus* status);
    [DllImport(Name)]
    public static extern int fabsync_remote_path_status(nint remote, int index, NativeStatus* status);
    [DllImport(Name)]
    public static extern int fabsync_dataset_path_status(
        nint dataset, int replicaIndex, int index, NativeStatus* status);

    [DllImport(Name)]
    public static extern nint fabsync_replica_events(nint replica);
    [DllImport(Name)]
    public static extern nint fabsync_dataset_events(nint dataset);
    [DllImport(Name)]
    public static extern int fabsync_events_set_callback(
        nint events, delegate* unmanaged<nint, int, void> callback, nint context);
}
