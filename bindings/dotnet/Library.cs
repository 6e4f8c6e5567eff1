using Fabsync.Interop;

namespace Fabsync;

/// <summary>The native library as a whole.</summary>
public static class Library
{
    /// <summary>The native library's version, such as "1.1.0".</summary>
    public static unsafe string Version => Strings.Read(Native.fabsync_version())!;

    /// <summary>
    /// Loads libfabric now. Otherwise the first server, replica or remote does, which can take 0.3 s.
    /// </summary>
    public static void Initialize() => Errors.Check(Native.fabsync_init());
}
