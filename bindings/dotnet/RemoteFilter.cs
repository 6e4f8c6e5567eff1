using Fabsync.Interop;

namespace Fabsync;

/// <summary>Selects files and datasets. What is null sets no bound.</summary>
public sealed class RemoteFilter
{
    /// <summary>A folder's name, or a pattern with *, ? and [...] within a segment and ** across them.</summary>
    public string? Pattern { get; init; }

    /// <summary>The first name, in the order of UTF-8 bytes.</summary>
    public string? From { get; init; }

    /// <summary>The last name. Names that begin with it are selected too.</summary>
    public string? To { get; init; }

    /// <summary>Only what was modified then or later.</summary>
    public DateTimeOffset? Since { get; init; }

    /// <summary>Only what was modified before then.</summary>
    public DateTimeOffset? Until { get; init; }

    /// <summary>Patterns of names to leave out, as in rsync.</summary>
    public IReadOnlyList<string>? Exclude { get; init; }

    internal static RemoteFilter All { get; } = new();

    internal unsafe NativeFilter ToNative(Strings strings) => new()
    {
        struct_size = sizeof(NativeFilter),
        pattern = strings.AddOptional(Pattern),
        from = strings.AddOptional(From),
        to = strings.AddOptional(To),
        since_ns = Time.ToBound(Since),
        until_ns = Time.ToBound(Until),
        exclude = Exclude is null ? null : strings.AddAll(Exclude),
    };
}
