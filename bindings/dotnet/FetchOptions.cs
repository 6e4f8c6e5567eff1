namespace Fabsync;

/// <summary>How <see cref="Remote.Fetch"/> copies.</summary>
[Flags]
public enum FetchOptions
{
    /// <summary>Copy what differs, once.</summary>
    None = 0,
    /// <summary>Leave out a file that its writer has locked, in place of waiting.</summary>
    SkipBusy = 0x10000,
    /// <summary>The server holds a shared lock on each file while it is fetched.</summary>
    Lease = 0x20000,
    /// <summary>Keep running, and copy each change, until the fetch is cancelled.</summary>
    Follow = 0x40000,
    /// <summary>Remove the selected files that the server is known not to have.</summary>
    Delete = 0x80000,
    /// <summary>Do not wait for the disk. A power loss may then leave a file damaged.</summary>
    NoFlush = 0x100000,
    /// <summary>Compare all bytes, even where size and time match.</summary>
    Compare = 0x200000,
    /// <summary>For files that only grow: add the new bytes to the copy in place.</summary>
    Append = 0x400000,
    /// <summary>Change nothing, and report what would be saved and removed.</summary>
    DryRun = 0x800000,
    /// <summary>Copy symbolic links as links. It has no effect with Windows at either end.</summary>
    Links = 0x1000000,
}
