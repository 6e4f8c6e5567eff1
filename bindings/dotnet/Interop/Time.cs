using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Fabsync.Interop;

/// <summary>Converts between .NET's times and the library's.</summary>
internal static class Time
{
    /// <summary>Rounds up, and gives -1 for no end.</summary>
    public static int ToMilliseconds(TimeSpan? time, [CallerArgumentExpression(nameof(time))] string name = "")
    {
        if (time is not { } span || span == Timeout.InfiniteTimeSpan)
            return Timeout.Infinite;
        ArgumentOutOfRangeException.ThrowIfLessThan(span, TimeSpan.Zero, name);
        ArgumentOutOfRangeException.ThrowIfGreaterThan(span, TimeSpan.FromMilliseconds(int.MaxValue), name);
        return (int)Math.Ceiling(span.TotalMilliseconds);
    }

    /// <summary>Gives 0, which sets no bound, only for null.</summary>
    public static long ToBound(DateTimeOffset? time)
    {
        if (time is not { } point)
            return 0;
        Int128 nanoseconds = (Int128)(point - DateTimeOffset.UnixEpoch).Ticks * TimeSpan.NanosecondsPerTick;
        return nanoseconds == 0 ? -1 : long.CreateSaturating(nanoseconds);
    }

    public static TimeSpan ToSpan(long nanoseconds) => new(nanoseconds / TimeSpan.NanosecondsPerTick);

    public static DateTimeOffset ToPoint(long nanoseconds) => DateTimeOffset.UnixEpoch + ToSpan(nanoseconds);
}

/// <summary>The end of a wait that takes several calls.</summary>
internal readonly struct Deadline(TimeSpan? timeout)
{
    private readonly int milliseconds = Time.ToMilliseconds(timeout);
    private readonly long start = Stopwatch.GetTimestamp();

    public bool HasPassed => Left(1) == 0;

    /// <summary>The milliseconds that are left, up to a limit.</summary>
    public int Left(int limit) => milliseconds == Timeout.Infinite
        ? limit
        : (int)Math.Clamp(milliseconds - (long)Stopwatch.GetElapsedTime(start).TotalMilliseconds, 0, limit);
}
