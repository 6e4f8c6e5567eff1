// Whole programs: those of Children.cs, the examples and the driver.
static class ProgramTests
{
    public static void AnythingMayBeDisposedWhileInUse() => Run(nameof(Children.DisposeInAnyOrder), 0);

    public static void AnythingMayBeFinalizedAndStillUsed() => Run(nameof(Children.FinalizeInAnyOrder), 0);

    public static void WaitingHoldsNoThreadOfThePool() => Run(nameof(Children.WaitWithOneThreadInThePool), 0);

    public static void AProcessEndsWithLiveHandles()
    {
        // Wine has ended all other threads by then, and the last waits for a lock before any DLL is told of the exit.
        if (OperatingSystem.IsWindows())
            throw new Skipped("under Wine 8, a process that exits with busy threads sometimes hangs");
        Run(nameof(Children.ReturnWithLiveHandles), 7);
        Run(nameof(Children.ExitWithLiveHandles), 7);
    }

    public static void ThePagesExamplePrintsWhatThePageSays()
    {
        using var page = new Child("Page.dll");
        Equal(File.ReadAllText(Path.Combine(AppContext.BaseDirectory, "page-output.txt")), page.Finish());
    }

    public static void TheReplicaExampleFollowsAndComesBackFromItsFolder()
    {
        using var folder = new Folder();
        File.WriteAllText(folder["ä.key"], TestKey);
        using var pair = new Pair([0], new() { KeyFile = folder["ä.key"] });
        using (var keyless = new Child("Replica.dll", pair.Source))
        {
            keyless.Finish(1);
            Expect(keyless.Errors.Contains("key"));
        }
        using (var example = new Child("Replica.dll", pair.Source, folder["ä.key"], folder["state"]))
        {
            ExpectTotals(example, pair);
            Until(() => File.Exists(folder["state/fabsync.state"]));
        }
        pair.Dispose();
        using var restarted = new Child("Replica.dll", pair.Source, folder["ä.key"], folder["state"]);
        Expect(restarted.ReadLine().EndsWith(", from before the restart"));
    }

    public static void TheReplicaExampleReadsASharedCopy()
    {
        string name = UniqueName();
        using var pair = new Pair([0], new() { Share = name });
        using var example = new Child("Replica.dll", $"shared:{name}");
        ExpectTotals(example, pair);
    }

    public static void TheDriverPublishesFollowsAndMeasures()
    {
        using var publisher = new Child("Tests.dll", "driver", "publish", "1000");
        string source = $"{publisher.ReadLine()}/numbers";
        using var follower = new Child("Tests.dll", "driver", "follow", source, "2");
        Equal("1 1000 499500", follower.ReadLine());
        publisher.Input.WriteLine("999 -1");
        Equal("2", publisher.ReadLine());
        Equal("2 1000 498500\n", follower.Finish());
        using var measurer = new Child("Tests.dll", "driver", "first-copy", source);
        Expect(measurer.Finish().Split(' ') is ["8000", _, _, "-1\n"]);
        Equal("", publisher.Finish());
    }

    public static void ALibraryThatCannotLoadSaysWhatItNeeds()
    {
        using var folder = new Folder();
        foreach (string file in Directory.GetFiles(AppContext.BaseDirectory, "*", SearchOption.AllDirectories))
        {
            string copy = folder[Path.GetRelativePath(AppContext.BaseDirectory, file)];
            Directory.CreateDirectory(Path.GetDirectoryName(copy)!);
            // On Windows one of the package's DLLs is missing. On Linux the library asks for an LZ4 that no host has.
            byte[] bytes = File.ReadAllBytes(file);
            if (file.EndsWith(".so.1"))
                "liblz4.so.X"u8.CopyTo(bytes.AsSpan(bytes.AsSpan().IndexOf("liblz4.so.1"u8)));
            if (!Path.GetFileName(file).StartsWith("hwloc"))
                File.WriteAllBytes(copy, bytes);
        }
        using var driver = new Child(folder["Tests.dll"], "driver", "publish", "1");
        driver.Finish(1);
        Expect(driver.Errors.Contains(OperatingSystem.IsWindows() ? "all the DLLs" : "liblz4-1"), driver.Errors);
    }

    static void Run(string name, int status)
    {
        using var child = new Child("Tests.dll", "child", name);
        child.Finish(status);
    }

    static void ExpectTotals(Child example, Pair pair)
    {
        for (int version = 1; version <= 3; version++)
        {
            Equal($"version {version}: total {100 * version - 100}", example.ReadLine());
            pair.Commit(100 * version);
        }
    }
}
