using Fabsync.Interop;

namespace Fabsync;

/// <summary>The status of a replica, a remote or a path, or of a dataset with all its replicas together.</summary>
public sealed record Status
{
    internal unsafe Status(NativeStatus* status)
    {
        State = status->state;
        Since = Time.ToPoint(status->since_ns);
        Conditions = status->flags;
        Error = status->error;
        ErrorText = Strings.Read(status->error_text)!;
        SaveError = status->save_error;
        SaveErrorText = Strings.Read(status->save_error_text)!;
        Replicas = status->replicas;
        Epoch = status->epoch;
        Version = status->version;
        Size = status->size;
        Term = status->term;
        HighestTerm = status->highest_term;
        SavedVersion = status->saved_version;
        Lag = status->lag;
        Staleness = Time.ToSpan(status->stale_ns);
        CopyDone = status->copy_done;
        CopyTotal = status->copy_total;
        WireBytes = status->wire_bytes;
        BytesPerSecond = status->bytes_per_second;
        Provider = Strings.Read(status->provider)!;
        ProviderReason = Strings.Read(status->provider_reason)!;
        Peer = Strings.Read(status->peer)!;
        VerifiedBytes = status->verified_bytes;
        Differences = status->differences;
        Readers = status->readers;
        HeldBy = Strings.Read(status->held_by)!;
        ReplicaName = Strings.Read(status->replica_name)!;
    }

    /// <summary>Where it stands.</summary>
    public State State { get; }

    /// <summary>When <see cref="State"/> began.</summary>
    public DateTimeOffset Since { get; }

    /// <summary>What else holds.</summary>
    public StatusConditions Conditions { get; }

    /// <summary>The code of the last failure.</summary>
    public ErrorCode Error { get; }

    /// <summary>The last failure, or "". A replica's is cleared once it is live.</summary>
    public string ErrorText { get; }

    /// <summary>The code that goes with <see cref="SaveErrorText"/>.</summary>
    public ErrorCode SaveError { get; }

    /// <summary>Why saving to the state folder fails, or "".</summary>
    public string SaveErrorText { get; }

    /// <summary>For a dataset: its connected replicas and one-time readers.</summary>
    public long Replicas { get; }

    /// <summary>The epoch of <see cref="Version"/>, or 0.</summary>
    public ulong Epoch { get; }

    /// <summary>The newest whole version there, or 0.</summary>
    public ulong Version { get; }

    /// <summary>The bytes in that version.</summary>
    public long Size { get; }

    /// <summary>The term of that version.</summary>
    public ulong Term { get; }

    /// <summary>The highest term that this end has heard of.</summary>
    public ulong HighestTerm { get; }

    /// <summary>The newest version in the state folder, or 0.</summary>
    public ulong SavedVersion { get; }

    /// <summary>How many versions it is behind the publisher, as last heard.</summary>
    public ulong Lag { get; }

    /// <summary>For how long the copy has been out of date, or may have been. Zero while it is current.</summary>
    public TimeSpan Staleness { get; }

    /// <summary>The bytes moved so far of the copy or update that is under way.</summary>
    public long CopyDone { get; }

    /// <summary>The bytes in that copy or update, or 0 if there is none.</summary>
    public long CopyTotal { get; }

    /// <summary>The bytes sent and received so far.</summary>
    public long WireBytes { get; }

    /// <summary>The present rate of those bytes.</summary>
    public long BytesPerSecond { get; }

    /// <summary>The provider in use, such as "tcp" or "verbs".</summary>
    public string Provider { get; }

    /// <summary>Why it is this provider, and what was wrong with a better one.</summary>
    public string ProviderReason { get; }

    /// <summary>The other end's address. For a dataset, the server's own.</summary>
    public string Peer { get; }

    /// <summary>The bytes that verifying has compared so far.</summary>
    public long VerifiedBytes { get; }

    /// <summary>The blocks of up to 4 KiB that verifying has found to differ so far.</summary>
    public long Differences { get; }

    /// <summary>For a shared copy: the subscriptions to it.</summary>
    public long Readers { get; }

    /// <summary>For a shared copy: whose view holds up the next version, or "".</summary>
    public string HeldBy { get; }

    /// <summary>The replica's <see cref="FabsyncOptions.ReplicaName"/>, or "".</summary>
    public string ReplicaName { get; }
}

/// <summary>Where a replica, dataset, remote or path stands.</summary>
public enum State
{
    /// <summary>It has never been connected.</summary>
    Connecting = 1,
    /// <summary>It is connected, and is making its first copy or resyncing.</summary>
    Syncing = 2,
    /// <summary>It is connected, and a replica has a whole version and gets updates.</summary>
    Live = 3,
    /// <summary>It was connected. A replica still gives out its last version.</summary>
    Disconnected = 4,
    /// <summary>It was stopped or promoted.</summary>
    Stopped = 5,
    /// <summary>It is connected to a server that is itself out of date.</summary>
    Behind = 6,
    /// <summary>The dataset has heard of a higher term.</summary>
    Deposed = 7,
}

/// <summary>What may hold besides the state.</summary>
[Flags]
public enum StatusConditions
{
    /// <summary>Nothing.</summary>
    None = 0,
    /// <summary>The link does not keep up with the writes.</summary>
    TooSlow = 1,
    /// <summary>The version is from the state folder, and is not yet compared with the publisher.</summary>
    Unconfirmed = 2,
    /// <summary>Each tracked commit compares the whole dataset. The log says why.</summary>
    ComparesAll = 4,
    /// <summary>Two epochs have the same term.</summary>
    Conflict = 8,
    /// <summary>Verifying has found a difference that is still there.</summary>
    Differs = 16,
}
