namespace Fabsync;

/// <summary>
/// A failure in the library. The message says what failed, why, and what to try. Where .NET has an
/// exception for the code, that one is thrown, with the same message and with this one inside it.
/// </summary>
public sealed class FabsyncException : IOException
{
    internal FabsyncException(ErrorCode code, string message) : base(message) => Code = code;

    /// <summary>The kind of failure.</summary>
    public ErrorCode Code { get; }
}

/// <summary>The kinds of failure. A later library may give others.</summary>
public enum ErrorCode
{
    /// <summary>There is no failure.</summary>
    None = 0,
    /// <summary>An argument, an option or a key file is wrong. Thrown as <see cref="ArgumentException"/>.</summary>
    InvalidArgument = -1,
    /// <summary>Out of memory, or of memory that may be locked.</summary>
    NoMemory = -2,
    /// <summary>The caller's time ran out. Thrown as <see cref="TimeoutException"/>.</summary>
    TimedOut = -3,
    /// <summary>The object was stopped. Thrown as <see cref="ObjectDisposedException"/>.</summary>
    Closed = -4,
    /// <summary>A held view blocks the next version, or a promotion.</summary>
    Held = -5,
    /// <summary>The name is published or shared already.</summary>
    Exists = -6,
    /// <summary>The server has no dataset or file of that name.</summary>
    NotFound = -7,
    /// <summary>
    /// The range lies outside the dataset or file. Thrown as <see cref="ArgumentOutOfRangeException"/>.
    /// </summary>
    OutOfRange = -8,
    /// <summary>The dataset or an update exceeds a limit or the memory.</summary>
    TooBig = -9,
    /// <summary>The host is unknown, or not this machine.</summary>
    Address = -10,
    /// <summary>The port is taken.</summary>
    AddressInUse = -11,
    /// <summary>libfabric or the provider is not usable on this host.</summary>
    Provider = -12,
    /// <summary>The peer cannot be reached, or was lost.</summary>
    Connection = -13,
    /// <summary>The peer is not fabsync, or broke the protocol.</summary>
    Protocol = -14,
    /// <summary>The two ends have no protocol version in common.</summary>
    Version = -15,
    /// <summary>Listening beyond loopback needs a key, or <see cref="FabsyncOptions.Insecure"/>.</summary>
    Insecure = -16,
    /// <summary>This library or system lacks that feature. Thrown as <see cref="NotSupportedException"/>.</summary>
    NotSupported = -17,
    /// <summary>The operating system refused a resource.</summary>
    System = -18,
    /// <summary>The two ends have no key in common.</summary>
    Key = -19,
    /// <summary>A file is being written, or a state folder is in use.</summary>
    Busy = -20,
    /// <summary>A file cannot be read or written.</summary>
    IO = -21,
    /// <summary>The file or dataset changed while it was read.</summary>
    Changed = -22,
    /// <summary>There is a higher term than the publisher's.</summary>
    Deposed = -23,
    /// <summary>Two publishers have the same term.</summary>
    Conflict = -24,
}
