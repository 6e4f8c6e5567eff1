namespace Fabsync;

/// <summary>How <see cref="Remote.Open"/> treats locks.</summary>
[Flags]
public enum OpenOptions
{
    /// <summary>Wait while the file's writer has it locked.</summary>
    None = 0,
    /// <summary>Fail with <see cref="ErrorCode.Busy"/> in place of waiting.</summary>
    SkipBusy = 0x10000,
    /// <summary>The server holds a shared lock on the file while it is open.</summary>
    Lease = 0x20000,
}
