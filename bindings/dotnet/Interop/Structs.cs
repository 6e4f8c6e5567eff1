// The structs of fabsync.h, with its names. The package is for 64-bit processes, so size_t is long.
#pragma warning disable CS0649 // the library fills most fields

namespace Fabsync.Interop;

[Flags]
internal enum OptionFlags
{
    Insecure = 1,
    Once = 2,
    ClearBulk = 4,
    Compress = 8,
    TrackWrites = 16,
    SecondCopy = 32,
    Spin = 64,
    NoWriteWait = 128,
    NoDeviceWrites = 256,
}

[Flags]
internal enum ViewFlags
{
    Unconfirmed = 1,
}

internal unsafe struct NativeOptions
{
    public long struct_size;
    public byte* provider, key_file;
    public delegate* unmanaged<nint, int, byte*, void> log;
    public nint log_context;
    public long max_size, budget;
    public int max_write_wait_ms, peer_timeout_ms, max_connections;
    public OptionFlags flags;
    public byte* key, state_folder, bind, relay;
    public long rdma_port, max_delete;
    public byte* paths;
    public ulong term;
    public long verify_rate;
    public byte* share, share_group;
    public long max_hold_ms;
    public byte* replica_name;
    public long bandwidth_limit;
}

internal unsafe struct NativeView
{
    public byte* data;
    public long size;
    public ulong version, epoch, serial;
    public ViewFlags flags;
    public ulong term;
}

internal unsafe struct NativeFilter
{
    public long struct_size;
    public byte* pattern, from, to;
    public long since_ns, until_ns;
    public byte** exclude;
}

internal unsafe struct NativeEntry
{
    public byte* name, error;
    public long size, modified_ns;
    public ulong version;
    public EntryAttributes flags;
}

internal unsafe struct NativeListing
{
    public long count;
    public NativeEntry** entries;
}

internal unsafe struct NativeProgress
{
    public ProgressKind @event;
    public byte* name, cause;
    public long size, files_done, files_total, bytes_done, bytes_total, disk_ns, network_ns;
}

internal unsafe struct NativeStatus
{
    public long struct_size;
    public State state;
    public StatusConditions flags;
    public ErrorCode error, save_error;
    public long since_ns, replicas;
    public ulong epoch, version;
    public long size;
    public ulong saved_version, lag;
    public long copy_done, copy_total, wire_bytes, bytes_per_second;
    public fixed byte provider[16], peer[272], provider_reason[512], error_text[512], save_error_text[512];
    public ulong term, highest_term;
    public long verified_bytes, differences, readers;
    public fixed byte held_by[128];
    public long stale_ns;
    public fixed byte replica_name[128];
}
