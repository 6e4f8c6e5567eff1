using Fabsync.Interop;

namespace Fabsync;

/// <summary>A file or a dataset of a server.</summary>
public sealed record RemoteEntry
{
    internal unsafe RemoteEntry(NativeEntry* entry)
    {
        Name = Strings.Read(entry->name)!;
        Error = Strings.Read(entry->error);
        Size = entry->size;
        Modified = Time.ToPoint(entry->modified_ns);
        Version = entry->version;
        Attributes = entry->flags;
    }

    /// <summary>Its name, with "/" between folders.</summary>
    public string Name { get; }

    /// <summary>Why the server cannot offer it, or null.</summary>
    public string? Error { get; }

    /// <summary>Its size in bytes.</summary>
    public long Size { get; }

    /// <summary>When it last changed.</summary>
    public DateTimeOffset Modified { get; }

    /// <summary>A number that differs after a file changes. For a dataset, its version.</summary>
    public ulong Version { get; }

    /// <summary>What else is known of it.</summary>
    public EntryAttributes Attributes { get; }
}

/// <summary>What is known of a <see cref="RemoteEntry"/>.</summary>
[Flags]
public enum EntryAttributes
{
    /// <summary>Nothing.</summary>
    None = 0,
    /// <summary>Its writer has it locked.</summary>
    Busy = 1,
    /// <summary>It changed in the last 2 s, so it may have a writer without a lock.</summary>
    Recent = 2,
    /// <summary>It may be run.</summary>
    Executable = 4,
    /// <summary>It is a dataset.</summary>
    Dataset = 8,
}
