// What needs a process of its own: one that overwrites freed memory, has a small pool, or exits.
static class Children
{
    public static int DisposeInAnyOrder()
    {
        for (int seed = 0; seed < 30; seed++)
        {
            var random = new Random(seed);
            (IDisposable[] objects, Action[] calls) = MakeOneOfEach();
            random.Shuffle(objects);
            using var ended = new CancellationTokenSource();
            Task[] users = [.. Enumerable.Range(0, 3).Select(user => OnThread(() => Use(calls, new Random(3 * seed + user), ended.Token)))];
            Thread.Sleep(random.Next(10));
            // Each is disposed twice, by two threads at once.
            Task.WaitAll(Enumerable.Range(0, 2).Select(_ => OnThread(() => Array.ForEach(objects, each => each.Dispose()))));
            ended.Cancel();
            Task.WaitAll(users);
            Array.ForEach(calls, call => Throws<ObjectDisposedException>(call));
        }
        return 0;
    }

    public static int FinalizeInAnyOrder()
    {
        for (int seed = 0; seed < 12; seed++)
        {
            OnThread(() => Abandon(new Random(seed))).Wait();
            Collect();
        }
        Until(() => Collect() && LateUser.Finalized == 12);
        return 0;
    }

    public static int ReturnWithLiveHandles()
    {
        KeepBusy();
        return 7;
    }

    public static int ExitWithLiveHandles()
    {
        KeepBusy();
        OnThread(() => Environment.Exit(7)).Wait();
        return 0;
    }

    public static int WaitWithOneThreadInThePool()
    {
        Expect(ThreadPool.SetMinThreads(1, 1) && ThreadPool.SetMaxThreads(1, 1));
        using var pair = new Pair();
        Task[] waits = [.. Enumerable.Range(0, 50).Select(_ => Task.Run(async () => (await pair.Replica.AcquireAsync(1)).Dispose()))];
        Task replicated = Task.Run(() => pair.Dataset.WaitReplicatedAsync(2));
        // This is queued behind the waits, and so runs only if they give the thread back.
        ThreadPool.QueueUserWorkItem(_ => pair.Commit(5));
        Expect(Task.WaitAll([.. waits, replicated], Patience));
        return 0;
    }

    static (IDisposable[], Action[]) MakeOneOfEach()
    {
        var options = new FabsyncOptions { Log = (_, _) => { }, SecondCopy = true };
        Server server = new(AnyPort, options), standby = new(AnyPort, options);
        var buffer = new DatasetBuffer(4096);
        Dataset dataset = server.Publish("numbers", buffer);
        Replica replica = new($"{server.Address}/numbers", options), spare = new($"{server.Address}/numbers");
        var remote = new Remote(server.Address, options);
        View view = replica.AcquireAsync().Result;
        spare.Acquire().Dispose();
        Dataset promoted = spare.Promote(standby);
        RemoteFile file = remote.Open("numbers");
        return ([server, standby, buffer, dataset, replica, spare, remote, view, promoted, file],
        [
            () => view.ReadChunks<long>((span, _) => Expect(!span.ContainsAnyExcept(0))),
            () => buffer.Read<long>(511, 1, span => Equal(0, span[0])),
            () => promoted.WriteChunks<long>((span, _) => span.Fill(1)),
            () => view.GetChanges(0), () => dataset.Write(0, 1L), () => dataset.Commit(), () => dataset.GetReplicaStatuses(),
            () => dataset.WaitReplicated(1, 9, Moment), () => promoted.Replace(new long[9]), () => promoted.Commit(),
            () => replica.AcquireAsync(0, Moment).GetAwaiter().GetResult().Dispose(), () => replica.GetPathStatuses(),
            () => remote.List(null, Patience), () => file.ReadAt(0, new byte[64]), () => standby.Publish(UniqueName(), buffer).Dispose(),
        ]);
    }

    static void Use(Action[] calls, Random random, CancellationToken ended)
    {
        while (!ended.IsCancellationRequested)
        {
            Try(calls[random.Next(calls.Length)]);
            Thread.Yield();
        }
    }

    static void Try(Action call)
    {
        try
        {
            call();
        }
        catch (Exception failure) when (failure is ObjectDisposedException or FabsyncException || failure.InnerException is FabsyncException)
        {
            // A call may fail in the library's words, and in no other way.
        }
    }

    static void Abandon(Random random)
    {
        (IDisposable[] objects, Action[] calls) = MakeOneOfEach();
        foreach (IDisposable each in objects.Where(_ => random.Next(4) == 0))
            each.Dispose();
        _ = new LateUser(objects, calls);
    }

    static void KeepBusy()
    {
        (_, Action[] calls) = MakeOneOfEach();
        for (int user = 0; user < 2; user++)
            OnThread(() => Use(calls, new Random(), CancellationToken.None));
        Array.ForEach(calls, Try);
    }

    // It uses the objects on the finalizer thread, and again after their own finalizers have run.
    sealed class LateUser(IDisposable[] objects, Action[] calls)
    {
        bool isResurrected;

        ~LateUser()
        {
            Array.ForEach(calls, Try);
            if (isResurrected)
            {
                Array.ForEach(objects, each => each.Dispose());
                Finalized++;
                return;
            }
            isResurrected = true;
            GC.ReRegisterForFinalize(this);
        }

        public static int Finalized { get; private set; }
    }
}
