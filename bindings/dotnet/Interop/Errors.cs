namespace Fabsync.Interop;

/// <summary>Turns a call's result into an exception.</summary>
internal static class Errors
{
    /// <summary>The message belongs to the thread, so call this straight after the call.</summary>
    public static unsafe void Check(int result)
    {
        if (result == 0)
            return;
        var cause = new FabsyncException((ErrorCode)result, Strings.Read(Native.fabsync_last_error())!);
        throw cause.Code switch
        {
            ErrorCode.InvalidArgument => new ArgumentException(cause.Message, cause),
            ErrorCode.OutOfRange => new ArgumentOutOfRangeException(cause.Message, cause),
            ErrorCode.TimedOut => new TimeoutException(cause.Message, cause),
            ErrorCode.Closed => new ObjectDisposedException(cause.Message, cause),
            ErrorCode.NotSupported => new NotSupportedException(cause.Message, cause),
            _ => (Exception)cause,
        };
    }

    /// <summary>Like <see cref="Check"/>, but gives false for the one code that the caller expects, if any.</summary>
    public static bool Succeeded(int result, ErrorCode? expected)
    {
        if ((ErrorCode)result == expected)
            return false;
        Check(result);
        return true;
    }
}
