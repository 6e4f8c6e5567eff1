// The package against fabsync.h, as describe-header prints it.
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static class HeaderTests
{
    const BindingFlags Hidden = BindingFlags.NonPublic | BindingFlags.Instance;

    static readonly string[] LeftOut =
    [
        "fabsync_strerror", // fabsync_last_error() says more
        "fabsync_write", // fabsync_will_write() and a span's own copy
        "fabsync_read_many", "fabsync_extent", // ReadAt from several threads
        // WatchAsync, on the callback, is .NET's way to wait.
        "fabsync_events_fd", "fabsync_events_handle", "fabsync_events_set_port", "fabsync_events_take",
    ];

    static readonly (string Prefix, Type Enum)[] Families =
    [
        ("LOG_", typeof(LogSeverity)), ("VIEW_", Internal("ViewFlags")), ("ENTRY_", typeof(EntryAttributes)),
        ("OPEN_", typeof(OpenOptions)), ("OPEN_", typeof(FetchOptions)), ("FETCH_", typeof(FetchOptions)),
        ("PROGRESS_", typeof(ProgressKind)), ("STATE_", typeof(State)), ("STATUS_", typeof(StatusConditions)),
        ("EVENT_", typeof(Events)), ("E", typeof(ErrorCode)), ("", Internal("OptionFlags")),
    ];

    // Where the package's name is more than the header's in another case.
    static readonly Dictionary<string, string> Renamed = new()
    {
        ["inval"] = "invalidargument",
        ["nomem"] = "nomemory",
        ["exist"] = "exists",
        ["noent"] = "notfound",
        ["range"] = "outofrange",
        ["addrinuse"] = "addressinuse",
        ["notsup"] = "notsupported",
        ["stale"] = "staleness",
        ["event"] = "kind",
        ["disk"] = "disktime",
        ["network"] = "networktime",
    };

    static Type Internal(string name) => typeof(Server).Assembly.GetType($"Fabsync.Interop.{name}", throwOnError: true)!;

    static Type StructOf(string name) =>
        name == "fabsync_range" ? typeof(ByteRange) : Internal($"Native{char.ToUpper(name[8])}{name[9..]}");

    static string Plain(string name)
    {
        string plain = (name.EndsWith("_ms") || name.EndsWith("_ns") ? name[..^3] : name).Replace("_", "").ToLower();
        return Renamed.GetValueOrDefault(plain, plain);
    }

    static string[][] Lines(string kind)
    {
        string[][] lines = [.. File.ReadLines(Path.Combine(AppContext.BaseDirectory, "header.txt"))
            .Select(line => line.Split(' ')).Where(words => words[0] == kind && !LeftOut.Contains(words[1]))];
        Expect(lines.Length > 0);
        return lines;
    }

    static IEnumerable<(string Name, int Offset, int Size)> FieldsOf(string name) =>
        Lines("field").Where(words => words[1] == name).Select(words => (words[2], int.Parse(words[3]), int.Parse(words[4])));

    static int SizeOf(Type type) => RuntimeHelpers.SizeOf(type.TypeHandle);

    public static void EveryCallIsDeclaredWithTheHeadersParameters()
    {
        Same(Lines("call").Select(words => string.Join(' ', words[1..])).Order(),
            Internal("Native").GetMethods(BindingFlags.Public | BindingFlags.Static)
                .Select(call => string.Join(' ', [call.Name, .. call.GetParameters().Select(each => $"{SizeOf(each.ParameterType)}")]))
                .Order());
    }

    public static void StructsHaveTheHeadersLayout()
    {
        foreach (string[] words in Lines("struct"))
        {
            Type type = StructOf(words[1]);
            Equal(int.Parse(words[2]), SizeOf(type), words[1]);
            Same(FieldsOf(words[1]), type.GetFields(Hidden | BindingFlags.Public).Select(field => (
                field.Name.Replace("k__BackingField", "").Trim('<', '>').ToLower(),
                (int)Marshal.OffsetOf(type, field.Name), SizeOf(field.FieldType))));
        }
    }

    public static void EnumsHaveTheHeadersConstants()
    {
        var expected = Lines("constant").SelectMany(words =>
        {
            string name = words[1]["FABSYNC_".Length..];
            string prefix = Families.First(family => name.StartsWith(family.Prefix)).Prefix;
            return Families.Where(family => family.Prefix == prefix)
                .Select(family => $"{family.Enum.Name}.{Plain(name[prefix.Length..])}={words[2]}");
        });
        var actual = Families.Select(family => family.Enum).Distinct().SelectMany(type => Enum.GetNames(type)
            .Where(name => name != "None").Select(name => $"{type.Name}.{name.ToLower()}={(int)Enum.Parse(type, name)}"));
        Same(expected.Order(), actual.Order());
    }

    public static void EachOptionSetsItsOwnFieldOrFlag()
    {
        List<string> reached = ["structsize", "log", "logcontext", "flags"]; // the log has tests of its own
        foreach (PropertyInfo property in typeof(FabsyncOptions).GetProperties().Where(each => each.Name != "Log"))
        {
            var options = new FabsyncOptions();
            property.SetValue(options, SampleOf(property.PropertyType));
            Same([property.Name.ToLower()], WhatIsSet(options, "fabsync_options"));
            reached.Add(property.Name.ToLower());
        }
        Same(["nowritewait"], WhatIsSet(new FabsyncOptions { MaxWriteWait = TimeSpan.Zero }, "fabsync_options"));
        Same(FieldsOf("fabsync_options").Select(field => Plain(field.Name))
            .Concat(Enum.GetNames(Internal("OptionFlags")).Select(Plain)).Order(), reached.Append("nowritewait").Order());
    }

    public static void EachBoundOfAFilterSetsItsOwnField()
    {
        Same(FieldsOf("fabsync_filter").Skip(1).Select(field => Plain(field.Name)), typeof(RemoteFilter).GetProperties().Select(property =>
        {
            var filter = new RemoteFilter();
            property.SetValue(filter, SampleOf(property.PropertyType));
            Same([property.Name.ToLower()], WhatIsSet(filter, "fabsync_filter"));
            return property.Name.ToLower();
        }));
    }

    public static void EachFieldThatTheLibraryFillsReachesItsOwnProperty()
    {
        nint text = Marshal.StringToCoTaskMemUTF8("text");
        foreach ((Type type, string name, string flags) in new[]
        {
            (typeof(Status), "fabsync_status", "conditions"), (typeof(RemoteEntry), "fabsync_entry", "attributes"),
            (typeof(FetchProgress), "fabsync_progress", ""),
        })
        {
            byte[] bytes = GC.AllocateArray<byte>(SizeOf(StructOf(name)), pinned: true);
            object Make() => type.GetConstructors(Hidden).Single(each => each.GetParameters()[0].ParameterType.IsPointer)
                .Invoke([Marshal.UnsafeAddrOfPinnedArrayElement(bytes, 0)]);
            object empty = Make();
            foreach (var field in FieldsOf(name).Where(field => field.Name != "struct_size"))
            {
                bool isPointer = StructOf(name).GetField(field.Name)!.FieldType.IsPointer;
                BitConverter.GetBytes(isPointer ? text : 'x').AsSpan(0, Math.Min(field.Size, 8)).CopyTo(bytes.AsSpan(field.Offset));
                object filled = Make();
                Same([field.Name == "flags" ? flags : Plain(field.Name)], type.GetProperties()
                    .Where(each => !Equals(each.GetValue(empty), each.GetValue(filled))).Select(each => each.Name.ToLower()));
                Array.Clear(bytes);
            }
        }
        Marshal.FreeCoTaskMem(text);
    }

    public static void NoPublicMemberHandsOutMemory()
    {
        foreach (MethodInfo method in typeof(Server).Assembly.GetExportedTypes().SelectMany(type => type.GetMethods()))
        {
            Type result = method.ReturnType;
            Expect(!result.IsByRef && !result.IsByRefLike && !result.IsPointer && result != typeof(nint) &&
                !result.Name.Contains("Memory`") && !result.IsAssignableTo(typeof(SafeHandle)), $"{method} to be safe");
        }
    }

    public static void TheLibraryIsThePackagesOwn() =>
        Equal(typeof(Server).Assembly.GetName().Version!.ToString(3), Library.Version);

    static object SampleOf(Type type) => (Nullable.GetUnderlyingType(type) ?? type) switch
    {
        var plain when plain == typeof(TimeSpan) => Moment,
        var plain when plain == typeof(DateTimeOffset) => DateTimeOffset.UnixEpoch,
        var plain when plain == typeof(IReadOnlyList<string>) => new[] { "1" },
        var plain => Convert.ChangeType(1, plain),
    };

    static IEnumerable<string> WhatIsSet(object settings, string name)
    {
        using var strings = (IDisposable)Activator.CreateInstance(Internal("Strings"))!;
        object native = settings.GetType().GetMethod("ToNative", Hidden)!
            .Invoke(settings, settings is FabsyncOptions ? [strings, null] : [strings])!;
        var bytes = new byte[SizeOf(native.GetType())];
        GCHandle pin = GCHandle.Alloc(native, GCHandleType.Pinned);
        Marshal.Copy(pin.AddrOfPinnedObject(), bytes, 0, bytes.Length);
        pin.Free();
        return FieldsOf(name).Skip(1).Where(field => bytes.AsSpan(field.Offset, field.Size).ContainsAnyExcept((byte)0))
            .Select(field => Plain(field.Name == "flags" ? $"{native.GetType().GetField("flags")!.GetValue(native)}" : field.Name));
    }
}
