using Fabsync.Interop;

namespace Fabsync;

/// <summary>One report from a fetch.</summary>
public sealed record FetchProgress
{
    internal unsafe FetchProgress(NativeProgress* progress)
    {
        Kind = progress->@event;
        Name = Strings.Read(progress->name);
        Cause = Strings.Read(progress->cause);
        Size = progress->size;
        FilesDone = progress->files_done;
        FilesTotal = progress->files_total;
        BytesDone = progress->bytes_done;
        BytesTotal = progress->bytes_total;
        DiskTime = Time.ToSpan(progress->disk_ns);
        NetworkTime = Time.ToSpan(progress->network_ns);
    }

    /// <summary>What happened.</summary>
    public ProgressKind Kind { get; }

    /// <summary>The file that it happened to, or null.</summary>
    public string? Name { get; }

    /// <summary>Why that file waits, was skipped or failed; or null.</summary>
    public string? Cause { get; }

    /// <summary>The bytes in that file.</summary>
    public long Size { get; }

    /// <summary>The files that are dealt with.</summary>
    public long FilesDone { get; }

    /// <summary>The files to deal with.</summary>
    public long FilesTotal { get; }

    /// <summary>The bytes that are copied.</summary>
    public long BytesDone { get; }

    /// <summary>The bytes to copy. It shrinks by what turns out to need no copy.</summary>
    public long BytesTotal { get; }

    /// <summary>The time spent on this host's files.</summary>
    public TimeSpan DiskTime { get; }

    /// <summary>The time spent waiting for the server.</summary>
    public TimeSpan NetworkTime { get; }
}

/// <summary>What a <see cref="FetchProgress"/> reports.</summary>
public enum ProgressKind
{
    /// <summary>Only the counts have changed.</summary>
    Moving = 1,
    /// <summary>The file was saved.</summary>
    Saved = 2,
    /// <summary>The file needed no copy.</summary>
    Unchanged = 3,
    /// <summary>The file's writer has it locked.</summary>
    Waiting = 4,
    /// <summary>The file is locked or gone, or is a link or a special file.</summary>
    Skipped = 5,
    /// <summary>The file could not be copied.</summary>
    Failed = 6,
    /// <summary>The file was deleted.</summary>
    Removed = 7,
    /// <summary>While following: all is copied, and the counts start again.</summary>
    CaughtUp = 8,
}
