static class FileTests
{
    static readonly byte[] Content = [.. Enumerable.Range(0, 300_000).Select(i => (byte)(i % 251))];
    static readonly DateTimeOffset Then = new(2020, 1, 2, 3, 4, 5, TimeSpan.Zero);

    sealed class Served : IDisposable
    {
        public Served(FabsyncOptions? options = null)
        {
            Directory.CreateDirectory(Folder["in"]);
            foreach (string name in new[] { "a.dat", "b.log", "ü.dat" })
            {
                File.WriteAllBytes(Folder[$"in/{name}"], Content);
                File.SetLastWriteTimeUtc(Folder[$"in/{name}"], Then.UtcDateTime.AddDays(name == "b.log" ? 1 : 0));
            }
            Server.Serve(Folder["in"]);
            Remote = new Remote(Server.Address, options);
        }

        public Folder Folder { get; } = new();
        public Server Server { get; } = new(AnyPort);
        public Remote Remote { get; }
        public string Out => Folder["out"];

        /// <summary>.NET locks a file that it does not share.</summary>
        public FileStream Lock(string name) => new(Folder[$"in/{name}"], FileMode.Open, FileAccess.Write, FileShare.None);

        public void Dispose()
        {
            Remote.Dispose();
            Server.Dispose();
            Folder.Dispose();
        }
    }

    public static async Task AListingIsFiltered()
    {
        using var served = new Served();
        IEnumerable<string> Names(RemoteFilter filter) => served.Remote.List(filter).Select(entry => entry.Name);
        RemoteEntry first = (await served.Remote.ListAsync())[0];
        Equal(("a.dat", 300_000L, Then, null), (first.Name, first.Size, first.Modified, first.Error));
        Same(["a.dat", "ü.dat"], Names(new() { Pattern = "*.dat" }));
        Same(["b.log"], Names(new() { Exclude = ["a*", "ü*"] }));
        Same(["b.log"], Names(new() { Since = Then.AddHours(1), Until = DateTimeOffset.MaxValue }));
        Same([], Names(new() { Until = DateTimeOffset.UnixEpoch }));
        Equal(State.Live, served.Remote.GetStatus().State);
        Equal(1, served.Remote.GetPathStatuses().Count);
    }

    public static async Task AFileIsASeekableStream()
    {
        using var served = new Served();
        await using RemoteFile file = await served.Remote.OpenAsync("ü.dat");
        Equal("ü.dat", file.Entry.Name);
        var copy = new MemoryStream();
        await file.CopyToAsync(copy);
        Expect(copy.ToArray().SequenceEqual(Content));
        var bytes = new byte[10];
        file.Seek(-4, SeekOrigin.Current);
        Equal(4, file.Read(bytes, 1, 9));
        Same(Content[^4..], bytes[1..5]);
        Equal(10, file.ReadAt(1000, bytes));
        Same(Content[1000..1010], bytes);
        file.Position = long.MaxValue;
        Equal(0, file.Read(bytes));
        Throws<ArgumentOutOfRangeException>(() => file.Seek(1, SeekOrigin.Current));
        Throws<ArgumentOutOfRangeException>(() => file.ReadExactly(bytes, 5, 6));
        Throws<NotSupportedException>(() => file.WriteByte(1));
        Fails(ErrorCode.NotFound, () => served.Remote.Open("none"));
    }

    public static void AFileThatChangesFailsToRead()
    {
        using var served = new Served();
        using RemoteFile file = served.Remote.Open("a.dat");
        using (var writer = new FileStream(served.Folder["in/a.dat"], FileMode.Truncate, FileAccess.Write, FileShare.ReadWrite | FileShare.Delete))
            writer.WriteByte(7);
        Fails(ErrorCode.Changed, () => file.ReadByte());
    }

    public static void AWaitForALockEndsByTimeCancellingOrDisposing()
    {
        using var served = new Served();
        using FileStream locked = served.Lock("a.dat");
        Fails(ErrorCode.Busy, () => served.Remote.Open("a.dat", OpenOptions.SkipBusy));
        using var cancel = new CancellationTokenSource(30);
        Throws<OperationCanceledException>(served.Remote.OpenAsync("a.dat", cancellationToken: cancel.Token));
        Equal(3, served.Remote.List().Count);
        Task[] waits = [Blocked(() => served.Remote.Open("a.dat")), Blocked(() => served.Remote.Fetch(served.Out))];
        served.Remote.Dispose();
        Array.ForEach(waits, wait => Throws<ObjectDisposedException>(wait));
    }

    public static void FetchingReportsOnTheCallersThread()
    {
        using var served = new Served(new() { MaxDelete = 0 });
        List<FetchProgress> reports = [];
        int thread = Environment.CurrentManagedThreadId;
        served.Remote.Fetch(served.Out, new() { Pattern = "*.dat" }, FetchOptions.NoFlush, Patience, new Reports(report =>
        {
            Equal(thread, Environment.CurrentManagedThreadId);
            reports.Add(report);
            GC.Collect(0);
        }));
        Same(["a.dat", "ü.dat"], reports.Where(each => each.Kind == ProgressKind.Saved).Select(each => each.Name).Order());
        Equal(600_000, reports[^1].BytesDone);
        Expect(File.ReadAllBytes(served.Folder["out/ü.dat"]).SequenceEqual(Content));

        File.WriteAllText(served.Folder["out/extra"], "");
        Fails(ErrorCode.TooBig, () => served.Remote.Fetch(served.Out, null, FetchOptions.Delete | FetchOptions.NoFlush));
        Throws<FabsyncException>(() => served.Remote.Fetch(served.Out, new() { Pattern = "none*" }, progress: new Reports(_ => { })), "none*");
    }

    public static void FollowingEndsByCancelling() => EndFollowing<OperationCanceledException>((_, cancel) => cancel.Cancel());

    public static void FollowingEndsByDisposingInItsCallback() => EndFollowing<ObjectDisposedException>((remote, _) => remote.Dispose());

    public static void FollowingEndsWithWhatItsCallbackThrows() => EndFollowing<FormatException>((_, _) => throw new FormatException());

    public static void ARemoteMayBeDisposedBeforeItsFiles()
    {
        using var served = new Served();
        using RemoteFile file = served.Remote.Open("a.dat", OpenOptions.Lease);
        served.Remote.Dispose();
        Collect();
        Throws<ObjectDisposedException>(() => file.ReadByte());
        Throws<ObjectDisposedException>(() => served.Remote.List());
        file.Dispose();
        Throws<ObjectDisposedException>(() => file.ReadByte());
        Equal("a.dat", file.Entry.Name);
    }

    static void EndFollowing<T>(Action<Remote, CancellationTokenSource> end) where T : Exception
    {
        using var served = new Served();
        using var cancel = new CancellationTokenSource();
        var progress = new Reports(report =>
        {
            if (report.Kind == ProgressKind.CaughtUp)
                end(served.Remote, cancel);
        });
        Throws<T>(served.Remote.FetchAsync(served.Out, null, FetchOptions.Follow | FetchOptions.NoFlush, null, progress, cancel.Token));
        Equal(3, Directory.GetFiles(served.Out, "?.*").Length);
        Throws<ObjectDisposedException>(() => served.Remote.List());
    }
}
