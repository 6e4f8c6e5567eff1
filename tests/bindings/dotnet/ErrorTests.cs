static class ErrorTests
{
    public static void FailuresHaveTheLibrarysMessageAndCode()
    {
        using var pair = new Pair(options: new() { Key = TestKey });
        Fails(ErrorCode.Exists, () => pair.Server.Publish("numbers", new byte[1]));
        Exception invalid = Throws<ArgumentException>(() => new Server(AnyPort, new() { PeerTimeout = Moment }), "at least 100");
        Expect(invalid.InnerException is FabsyncException { Code: ErrorCode.InvalidArgument } inner && inner.Message == invalid.Message);
        using var keyless = new Replica(pair.Source);
        Equal(ErrorCode.Key, Throws<FabsyncException>(keyless.AcquireAsync(), "key").Code);
    }

    public static void EachThreadGetsItsOwnMessage()
    {
        using var pair = new Pair();
        Task.WaitAll(Enumerable.Range(2, 4).Select(replicas => Task.Run(() =>
        {
            for (int i = 0; i < 10; i++)
                Throws<TimeoutException>(pair.Dataset.WaitReplicatedAsync(1, replicas, Moment), $"of the {replicas} replicas");
        })));
    }

    public static void TextThatCCannotHoldIsRefused()
    {
        using var pair = new Pair();
        using var remote = new Remote(pair.Server.Address);
        foreach ((string text, string words) in new[] { ("a\0b", "NUL"), ("a\ud800", "surrogate") })
        {
            Throws<ArgumentException>(() => new Server(AnyPort + text), words);
            Throws<ArgumentException>(() => new Replica(pair.Source + text), words);
            Throws<ArgumentException>(() => new Remote(pair.Server.Address, new() { KeyFile = text }), "KeyFile");
            Throws<ArgumentException>(() => pair.Server.Publish(text, new byte[1]), words);
            Throws<ArgumentException>(() => pair.Server.Serve(text), words);
            Throws<ArgumentException>(() => remote.Open(text), words);
            Throws<ArgumentException>(() => remote.List(new() { Exclude = [text] }), words);
            Throws<ArgumentException>(() => remote.Fetch(text), words);
        }
    }

    public static void NullAndNegativeArgumentsAreRefused()
    {
        using var pair = new Pair();
        using var remote = new Remote(pair.Server.Address);
        Action[] calls =
        [
            () => _ = new Server(null!), () => _ = new Replica(null!), () => pair.Server.Publish("a", (long[])null!),
            () => pair.Dataset.Replace(null!), () => pair.Dataset.Read<long>(0, 1, null!), () => pair.Replica.Promote(null!),
            () => remote.List(new() { Exclude = [null!] }), () => _ = new DatasetBuffer(-1),
            () => pair.Replica.Acquire(0, -2 * Moment), () => pair.Replica.Acquire(0, TimeSpan.MaxValue),
            () => pair.Dataset.WaitReplicated(1, -1), () => pair.Dataset.GetPathStatuses(-1),
            () => _ = new Server(AnyPort, new() { Budget = -1 }), () => remote.Open("numbers", (OpenOptions)1),
        ];
        Array.ForEach(calls, call => Throws<ArgumentException>(call));
        Throws<OutOfMemoryException>(() => new DatasetBuffer(long.MaxValue));
    }

    public static void NoIndexReachesOutside()
    {
        using var pair = new Pair();
        using View view = pair.Replica.Acquire();
        // Some of these give an offset inside the dataset if they are multiplied by 8 first.
        foreach ((long index, int count) in new[]
        {
            (3L, 1), (-1, 1), (2, 2), (0, -1), (4, 0), (1L << 61, 1), (long.MaxValue, 2), (long.MinValue, 1), (0, 1 << 29),
        })
        {
            Throws<ArgumentOutOfRangeException>(() => view.Read<long>(index, count, _ => { }));
            Throws<ArgumentOutOfRangeException>(() => pair.Dataset.Write<long>(index, count, _ => { }));
            Throws<ArgumentOutOfRangeException>(() => pair.Dataset.Announce<long>(index, count));
        }
        Throws<ArgumentOutOfRangeException>(() => pair.Dataset.Announce<long>(0, 1L << 61));
        Throws<ArgumentOutOfRangeException>(() => view.Read<Guid>(1));
        Throws<ArgumentOutOfRangeException>(() => view.CopyTo<long>(0, new long[4]));
        view.Read<long>(3, 0, span => Equal(0, span.Length));
    }

    public static void ATypeWithReferencesIsRefusedEvenByReflection()
    {
        using var pair = new Pair();
        T Bind<T>(Delegate method) where T : Delegate =>
            method.Method.GetGenericMethodDefinition().MakeGenericMethod(typeof((string, long))).CreateDelegate<T>(method.Target);
        var read = Bind<Func<long, (string, long)>>(new Func<long, long>(pair.Dataset.Read<long>));
        var write = Bind<Action<long, (string, long)>>(new Action<long, long>(pair.Dataset.Write));
        var publish = Bind<Func<string, (string, long)[], long?, Dataset>>(new Func<string, long[], long?, Dataset>(pair.Server.Publish));
        Throws<ArgumentException>(() => read(0), "references");
        Throws<ArgumentException>(() => write(0, ("", 0)), "references");
        Throws<ArgumentException>(() => publish("a", new (string, long)[1], null), "references");
    }

    public static void ACallbackThatThrowsLetsGoOfTheMemory()
    {
        using var pair = new Pair();
        using (View view = pair.Replica.Acquire())
            Throws<FormatException>(() => view.ReadChunks<long>((_, _) => throw new FormatException()));
        Throws<FormatException>(() => pair.Dataset.Write<long>(0, 1, _ => throw new FormatException()));
        OnThread(() => pair.ExpectReplicated(pair.Commit(5), 5, 2, 3)).Wait();
    }

    public static async Task TheLogMayThrowCallThePackageAndDispose()
    {
        var disposed = new TaskCompletionSource();
        int lines = 0;
        Server? server = null;
        server = new Server(AnyPort, new()
        {
            Log = (severity, line) =>
            {
                Expect(Enum.IsDefined(severity));
                if (!line.Contains("numbers"))
                    return;
                if (++lines == 1)
                    throw new FormatException();
                server!.Dispose();
                disposed.TrySetResult();
            },
        });
        server.Publish("numbers", new long[1]);
        Collect();
        using Replica one = new($"{server.Address}/numbers"), two = new($"{server.Address}/numbers");
        await disposed.Task;
        Throws<ObjectDisposedException>(() => server.Publish("more", new long[1]));
    }
}
