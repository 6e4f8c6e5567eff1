static class ReplicaTests
{
    public static void EachWayOfReadingGivesTheVersion()
    {
        using var pair = new Pair(options: new() { Term = 3 });
        using View view = pair.Replica.Acquire();
        Equal((24L, 1UL, 1UL, 3UL, false), (view.Size, view.Version, view.Serial, view.Term, view.IsUnconfirmed));
        Equal(pair.Dataset.GetStatus().Epoch, view.Epoch);
        Equal(3, view.Read<long>(2));
        Equal(1, view.Count<Guid>());
        Equal(15, view.Read(1, 2, 10, (ReadOnlySpan<long> span, int more) => span[0] + span[1] + more));
        List<long> seen = [];
        view.Read<long>(1, 1, span => seen.AddRange(span));
        view.ReadChunks<long>((span, _) => seen.AddRange(span));
        Same([2, 1, 2, 3], seen);
        using var reader = new BinaryReader(view.AsStream());
        reader.BaseStream.Position = 16;
        Equal(3, reader.ReadInt64());
        Equal(-1, reader.BaseStream.ReadByte());
    }

    public static void ChangesAreTheRangesWritten()
    {
        using var pair = new Pair(new long[1000]);
        pair.Dataset.Write(900, 1L);
        pair.Commit(1);
        using View view = pair.Replica.Acquire(1);
        Same([new ByteRange(0, 8000)], view.GetChanges(0));
        Throws<ArgumentException>(() => view.GetChanges(9), "serial");
        IReadOnlyList<ByteRange> ranges = view.GetChanges(1);
        Expect(ranges is [{ Offset: 0, Length: >= 8 and <= 64 }, { Offset: > 7136 and <= 7200 }], string.Join(' ', ranges));
        Task.WaitAll(Enumerable.Range(0, 3).Select(_ => OnThread(() =>
        {
            for (int i = 0; i < 2000; i++)
                Expect(view.GetChanges(1).SequenceEqual(ranges));
        })));
    }

    public static void RunningOutOfTimeSaysWhatIsAwaited()
    {
        using var pair = new Pair();
        Expect(!pair.Replica.TryAcquire(1, Moment, out _));
        Throws<TimeoutException>(() => pair.Replica.Acquire(1, TimeSpan.Zero), "next commit");
        Throws<TimeoutException>(pair.Replica.AcquireAsync(1, 20 * Moment), "next commit");
        Expect(pair.Replica.TryAcquire(0, TimeSpan.Zero, out View? view));
        view!.Dispose();
    }

    public static async Task FollowingDisposesEachViewAndEndsWithTheReplica()
    {
        using var pair = new Pair();
        List<View> views = [];
        await foreach (View view in pair.Replica.FollowAsync())
        {
            views.Add(view);
            Equal((long)view.Version, view.Read<long>(0));
            if (view.Version < 4)
                pair.Commit((long)view.Version + 1);
            else
                pair.Replica.Dispose();
        }
        Equal(4, views.Count);
        views.ForEach(view => Throws<ObjectDisposedException>(() => view.Read<long>(0)));
    }

    public static async Task AOneTimeReaderFollowsOneVersion()
    {
        using var pair = new Pair();
        using var once = new Replica(pair.Source, new() { Once = true });
        Equal(1, await once.FollowAsync().CountAsync());
    }

    public static async Task AHeldViewIsReportedOrWaitedOut()
    {
        using var pair = new Pair();
        using View held = pair.Replica.Acquire();
        pair.Commit(5);
        Equal(ErrorCode.Held, Throws<FabsyncException>(pair.Replica.AcquireAsync(1)).Code);
        using var cancel = new CancellationTokenSource(300);
        Task<View> late = pair.Replica.AcquireAsync(2, null, cancel.Token);
        Expect(Throws<Exception>(late) is OperationCanceledException or FabsyncException { Code: ErrorCode.Held });
        held.Dispose();
        // The call that was left behind takes one of these, and must give it back.
        for (ulong version = 3; version < 6; version++)
        {
            Equal(version, pair.Commit(6));
            using View view = await pair.Replica.AcquireAsync(version - 1);
        }
    }

    public static async Task ASecondCopyLetsAViewBeHeld()
    {
        using var pair = new Pair(options: new() { SecondCopy = true });
        using View old = pair.Replica.Acquire();
        Task<View> next = pair.Replica.AcquireAsync(old.Serial);
        pair.Commit(5);
        using View view = await next;
        Equal((1L, 5L), (old.Read<long>(0), view.Read<long>(0)));
    }

    public static async Task CancellingLeaksNoView()
    {
        using var pair = new Pair();
        Throws<OperationCanceledException>(pair.Replica.AcquireAsync(0, null, new CancellationToken(true)));
        for (ulong serial = 1; serial < 100; serial++)
        {
            using var cancel = new CancellationTokenSource();
            Task<View> waiting = pair.Replica.AcquireAsync(serial, null, cancel.Token);
            Task committing = OnThread(() => pair.Commit(0));
            Thread.SpinWait((int)serial * 100);
            cancel.Cancel();
            await committing;
            await Task.WhenAny(waiting);
            if (!waiting.IsCanceled)
                waiting.Result.Dispose();
            pair.Replica.Acquire(serial).Dispose();
        }
        using var standby = new Server(AnyPort);
        Equal(24, pair.Replica.Promote(standby).Size);
    }

    public static async Task EveryWatcherGetsTheEvents()
    {
        using var pair = new Pair();
        await AwaitEvent(pair.Dataset.WatchAsync(), Events.Acknowledged);
        await AwaitEvent(pair.Replica.WatchAsync(), Events.Connected);
        await AwaitEvent(pair.Replica.WatchAsync(), Events.Version);
        Task[] watchers = [.. Enumerable.Range(0, 3).Select(_ => AwaitEvent(pair.Replica.WatchAsync(), Events.PeerLost))];
        using var cancel = new CancellationTokenSource();
        Task cancelled = AwaitEvent(pair.Replica.WatchAsync(cancel.Token), Events.PeerLost);
        Collect();
        Expect(!watchers.Any(watcher => watcher.IsCompleted));
        cancel.Cancel();
        Throws<OperationCanceledException>(cancelled);
        pair.Server.Dispose();
        await Task.WhenAll(watchers);
    }

    public static async Task ASharedCopyHasReaders()
    {
        string name = UniqueName();
        using var reader = new Replica($"shared:{name}");
        Task<View> first = reader.AcquireAsync();
        using var pair = new Pair(options: new() { Share = name });
        Task<View> owners;
        using (View view = await first)
        {
            Same([1, 2, 3], Numbers(view));
            pair.Commit(5);
            owners = pair.Replica.AcquireAsync(1);
            Expect(!owners.IsCompleted);
        }
        // No event tells the owner that the reader has let go.
        (await owners).Dispose();
        using (View view = await reader.AcquireAsync(1))
            Equal(5, view.Read<long>(0));
        Throws<NotSupportedException>(() => reader.Promote(pair.Server), "owner");
    }

    public static async Task APromotedReplicaTakesOver()
    {
        using var old = new Server(AnyPort, new() { Term = 1 });
        using var standby = new Server(AnyPort);
        Dataset deposed = old.Publish("numbers", new long[] { 1, 2 });
        string source = $"{old.Address},{standby.Address}/numbers";
        using Replica replica = new(source), other = new(source);
        other.Acquire().Dispose();
        using (replica.Acquire())
            Fails(ErrorCode.Held, () => replica.Promote(standby));
        Task waiting = replica.AcquireAsync(1);

        Dataset dataset = replica.Promote(standby, 5);
        Throws<ObjectDisposedException>(waiting, "stopped");
        replica.Dispose();
        dataset.Resize(24);
        dataset.Write(2, 3L);
        dataset.WaitReplicated(dataset.Commit());
        using View view = other.Acquire();
        Equal(5UL, view.Term);
        Same([1, 2, 3], Numbers(view));
        await AwaitEvent(deposed.WatchAsync(), Events.Deposed);
        Fails(ErrorCode.Deposed, () => deposed.WaitReplicated(1));
    }
}
