using System.Runtime.CompilerServices;
using Fabsync.Interop;

namespace Fabsync;

/// <summary>
/// Settings for a server, a replica or a remote, each of which ignores those for the others.
/// One that is null or zero has its default, unless it says otherwise.
/// </summary>
public sealed class FabsyncOptions
{
    /// <summary>"auto" (the default), "verbs", "netdir", "tcp" or "sockets".</summary>
    public string? Provider { get; init; }

    /// <summary>A file from <c>fabsync keygen</c>. Both ends prove the key, and encrypt.</summary>
    public string? KeyFile { get; init; }

    /// <summary>The text of a key file, in place of <see cref="KeyFile"/>.</summary>
    public string? Key { get; init; }

    /// <summary>
    /// Server or relay: listen beyond loopback with no key. Anyone who can connect can read all data.
    /// </summary>
    public bool Insecure { get; init; }

    /// <summary>With a key, if both ends set it: bulk data that goes by RMA is neither encrypted nor checked.</summary>
    public bool ClearBulk { get; init; }

    /// <summary>On either end, for a slow link: the server compresses what it sends.</summary>
    public bool Compress { get; init; }

    /// <summary>For the lowest latency: poll, and never sleep. Each polling thread needs a core of its own.</summary>
    public bool Spin { get; init; }

    /// <summary>
    /// Where the threads that move the data run: "none" (the default), "auto", "node:N" or "cpu:LIST".
    /// </summary>
    public string? Bind { get; init; }

    /// <summary>The largest dataset to publish or accept, in bytes. The default is 1 TiB.</summary>
    public long MaxSize { get; init; }

    /// <summary>A peer that is silent for this long is lost. The default is 4 s, and the least is 0.1 s.</summary>
    public TimeSpan PeerTimeout { get; init; }

    /// <summary>Gets the log's lines in order, on the thread pool. What it throws is ignored.</summary>
    public Action<LogSeverity, string>? Log { get; init; }

    /// <summary>
    /// Server: the most bytes in which each dataset saves what replicas still need. The default is 256 MiB.
    /// </summary>
    public long Budget { get; init; }

    /// <summary>
    /// Server: how long writes may wait for replicas in one version. Null is 5 s, and zero never waits.
    /// </summary>
    public TimeSpan? MaxWriteWait { get; init; }

    /// <summary>Server: the most connections at once, counting each path. The default is 1024.</summary>
    public int MaxConnections { get; init; }

    /// <summary>Server or relay, with the provider "auto": the port for RDMA. The default is the address's.</summary>
    public int RdmaPort { get; init; }

    /// <summary>Server: the term of what it publishes. A replica with a list of sources follows the highest.</summary>
    public ulong Term { get; init; }

    /// <summary>Server: compare each replica with the dataset in the background, at this many bytes a second.</summary>
    public long VerifyRate { get; init; }

    /// <summary>Server: each commit finds the changes, so stores need no announcing. It doubles the memory.</summary>
    public bool TrackWrites { get; init; }

    /// <summary>With <see cref="TrackWrites"/>: a promise that you announce every write by a device.</summary>
    public bool NoDeviceWrites { get; init; }

    /// <summary>Replica, or server with a <see cref="Term"/>: where to save the data, to survive a restart.</summary>
    public string? StateFolder { get; init; }

    /// <summary>
    /// Replica or remote: "auto", a number of connections, or a list of the server's other addresses.
    /// </summary>
    public string? Paths { get; init; }

    /// <summary>Replica: its lasting name in the server's status.</summary>
    public string? ReplicaName { get; init; }

    /// <summary>Replica: fetch one version and disconnect. The first failure is final.</summary>
    public bool Once { get; init; }

    /// <summary>Replica: keep two copies, so that a held view does not hold up the next version.</summary>
    public bool SecondCopy { get; init; }

    /// <summary>Replica: "HOST:PORT" on which to pass large updates on to other replicas.</summary>
    public string? Relay { get; init; }

    /// <summary>Replica: share the copy on this host. Other processes then subscribe to "shared:NAME".</summary>
    public string? Share { get; init; }

    /// <summary>With <see cref="Share"/>: a group whose members may subscribe. By default only this user may.</summary>
    public string? ShareGroup { get; init; }

    /// <summary>With <see cref="Share"/>: kill another process whose view holds up a version for this long.</summary>
    public TimeSpan MaxHold { get; init; }

    /// <summary>
    /// Remote: the most names that a fetch may delete after one listing. Null is any, and zero is none.
    /// </summary>
    public long? MaxDelete { get; init; }

    /// <summary>Remote: the most bytes a second for fetching, from 4096 on. The default is no limit.</summary>
    public long BandwidthLimit { get; init; }

    internal static FabsyncOptions Default { get; } = new();

    private OptionFlags Flags =>
        (Insecure ? OptionFlags.Insecure : 0) |
        (Once ? OptionFlags.Once : 0) |
        (ClearBulk ? OptionFlags.ClearBulk : 0) |
        (Compress ? OptionFlags.Compress : 0) |
        (TrackWrites ? OptionFlags.TrackWrites : 0) |
        (SecondCopy ? OptionFlags.SecondCopy : 0) |
        (Spin ? OptionFlags.Spin : 0) |
        (MaxWriteWait == TimeSpan.Zero ? OptionFlags.NoWriteWait : 0) |
        (NoDeviceWrites ? OptionFlags.NoDeviceWrites : 0);

    internal unsafe NativeOptions ToNative(Strings strings, Callback? log) => new()
    {
        struct_size = sizeof(NativeOptions),
        provider = strings.AddOptional(Provider),
        key_file = strings.AddOptional(KeyFile),
        log = log is null ? null : &Callback.OnLog,
        log_context = log?.Context ?? 0,
        max_size = NotNegative(MaxSize),
        budget = NotNegative(Budget),
        max_write_wait_ms = Time.ToMilliseconds(MaxWriteWait ?? TimeSpan.Zero, nameof(MaxWriteWait)),
        peer_timeout_ms = Time.ToMilliseconds(PeerTimeout),
        max_connections = (int)NotNegative(MaxConnections),
        flags = Flags,
        key = strings.AddOptional(Key),
        state_folder = strings.AddOptional(StateFolder),
        bind = strings.AddOptional(Bind),
        relay = strings.AddOptional(Relay),
        rdma_port = NotNegative(RdmaPort),
        max_delete = MaxDelete == 0 ? -1 : NotNegative(MaxDelete ?? 0, nameof(MaxDelete)),
        paths = strings.AddOptional(Paths),
        term = Term,
        verify_rate = NotNegative(VerifyRate),
        share = strings.AddOptional(Share),
        share_group = strings.AddOptional(ShareGroup),
        max_hold_ms = Time.ToMilliseconds(MaxHold),
        replica_name = strings.AddOptional(ReplicaName),
        bandwidth_limit = NotNegative(BandwidthLimit),
    };

    private static long NotNegative(long value, [CallerArgumentExpression(nameof(value))] string name = "")
    {
        ArgumentOutOfRangeException.ThrowIfNegative(value, name);
        return value;
    }
}

/// <summary>How much a line of the log matters.</summary>
public enum LogSeverity
{
    /// <summary>Something is wrong.</summary>
    Warning = 1,
    /// <summary>Something happened, such as a connection.</summary>
    Info = 2,
    /// <summary>A detail.</summary>
    Debug = 3,
}
