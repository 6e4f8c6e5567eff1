using System.Runtime.CompilerServices;

static class LifetimeTests
{
    public static void DisposingEndsEveryWait()
    {
        using var pair = new Pair();
        Task[] loops = [pair.Replica.WatchAsync().CountAsync().AsTask(), pair.Dataset.WatchAsync().CountAsync().AsTask()];
        Task[] onReplica = [Blocked(() => pair.Replica.Acquire(1)), pair.Replica.AcquireAsync(1)];
        Task[] onDataset = [Blocked(() => pair.Dataset.WaitReplicated(2)), pair.Dataset.WaitReplicatedAsync(2)];
        pair.Replica.Dispose();
        Array.ForEach(onReplica, wait => Throws<ObjectDisposedException>(wait));
        pair.Dataset.Dispose();
        Array.ForEach(onDataset, wait => Throws<ObjectDisposedException>(wait));
        Task.WaitAll(loops);
        Equal(8, pair.Server.Publish("numbers", new long[1]).Size);
    }

    public static void DisposingTheServerEndsVerifying()
    {
        using var pair = new Pair();
        using View held = pair.Replica.Acquire();
        pair.Commit(5);
        Task verifying = Blocked(() => pair.Dataset.Verify());
        pair.Server.Dispose();
        Expect(Throws<Exception>(verifying) is ObjectDisposedException or FabsyncException { Code: ErrorCode.Connection });
    }

    public static void AViewsSpanOutlastsDisposing()
    {
        using var pair = new Pair();
        View view = pair.Replica.Acquire();
        Stream stream = view.AsStream();
        view.Read<long>(0, 3, span =>
        {
            pair.Commit(5);
            view.Dispose();
            OnThread(pair.Dispose).Wait();
            Collect();
            Same([1, 2, 3], span.ToArray());
            Throws<ObjectDisposedException>(() => view.Read<long>(0));
        });
        Throws<ObjectDisposedException>(() => stream.ReadByte());
        Throws<ObjectDisposedException>(() => view.GetChanges(0));
        Equal(1UL, view.Version);
    }

    public static void ADatasetsSpanOutlastsDisposing()
    {
        using var server = new Server(AnyPort);
        var buffer = new DatasetBuffer(Unmapped);
        Dataset dataset = server.Publish("numbers", buffer);
        buffer.Dispose();
        Throws<ObjectDisposedException>(() => buffer.Read<long>(0));
        Throws<ObjectDisposedException>(() => server.Publish("more", buffer));
        ExpectSpanOutlasts(dataset, server.Dispose);

        buffer = new DatasetBuffer(Unmapped);
        ExpectSpanOutlasts(buffer, buffer.Dispose);
    }

    public static void PromotedMemoryOutlastsDisposing()
    {
        using var pair = new Pair();
        using var standby = new Server(AnyPort);
        Dataset dataset = pair.Replica.Promote(standby);
        pair.Dispose();
        ExpectSpanOutlasts(dataset, standby.Dispose);
    }

    public static void PromotedMemoryIsNotReplacedOrResizedUnderASpan()
    {
        using var pair = new Pair();
        using var standby = new Server(AnyPort);
        Dataset dataset = pair.Replica.Promote(standby);
        Fails(ErrorCode.TooBig, () => dataset.Resize(1L << 39));
        dataset.Resize(Unmapped);
        dataset.Write<byte>(Unmapped - 1, 1);
        dataset.Resize(24);
        dataset.Commit();
        Task? replacing = null;
        dataset.Read<long>(0, 3, span =>
        {
            Throws<InvalidOperationException>(() => dataset.Replace(new long[1]), "after the callback");
            Throws<InvalidOperationException>(() => dataset.Resize(0));
            Throws<InvalidOperationException>(() => dataset.Commit());
            Throws<InvalidOperationException>(() => dataset.Verify());
            replacing = Blocked(() => dataset.Replace(new long[] { 7 }));
            Same([1, 2, 3], span.ToArray());
        });
        replacing!.Wait();
        Same([7], Numbers(dataset));
        Throws<ArgumentOutOfRangeException>(() => dataset.Resize(16));
    }

    public static void AnArrayIsPinnedOnlyWhileItIsPublished()
    {
        using var server = new Server(AnyPort);
        WeakReference array = Forgotten(() =>
        {
            long[] numbers = [1, 2, 3];
            server.Publish("numbers", numbers);
            Throws<FabsyncException>(() => server.Publish("numbers", numbers));
            return numbers;
        });
        GC.Collect(2, GCCollectionMode.Aggressive, blocking: true, compacting: true);
        Collect();
        using var replica = new Replica($"{server.Address}/numbers");
        using (View view = replica.Acquire())
            Same([1, 2, 3], Numbers(view));
        server.Dispose();
        Until(() => Collect() && !array.IsAlive);
    }

    public static void WhatIsForgottenIsClosed()
    {
        using var pair = new Pair();
        Forgotten(() => pair.Replica.Acquire());
        pair.Commit(5);
        Until(() => Collect() && pair.Replica.TryAcquire(1, Moment, out _));

        // Neither its log, which refers to it, nor its events keep a replica alive.
        Forgotten(() =>
        {
            Replica? replica = null;
            replica = new Replica(pair.Source, new() { Log = (_, _) => GC.KeepAlive(replica) });
            replica.AcquireAsync().Result.Dispose();
            Equal(2, pair.Dataset.GetStatus().Replicas);
            return replica;
        });
        Until(() => Collect() && pair.Dataset.GetStatus().Replicas == 1);

        using var replica = (Replica)Kept(() =>
        {
            var server = new Server(AnyPort);
            server.Publish("numbers", new long[1]);
            var replica = new Replica($"{server.Address}/numbers");
            replica.Acquire().Dispose();
            GC.KeepAlive(server);
            return replica;
        });
        Until(() => Collect() && replica.GetStatus().State == State.Disconnected);
    }

    public static async Task AWaitKeepsItsReplicaAlive()
    {
        using var pair = new Pair();
        string source = $"{pair.Server.Address}/later";
        // A wait's own task would refer to its replica.
        var acquiring = new TaskCompletionSource<View>();
        var watching = new TaskCompletionSource();
        Forgotten(() => new Replica(source).AcquireAsync().ContinueWith(acquiring.SetFromTask));
        Forgotten(() => AwaitEvent(new Replica(source).WatchAsync(), Events.Version).ContinueWith(watching.SetFromTask));
        Collect();
        pair.Server.Publish("later", new long[] { 4 });
        using View view = await acquiring.Task;
        await watching.Task;
        Collect();
        Equal(4, view.Read<long>(0));
    }

    // These make the object in a frame of its own, so that no register or slot still refers to it.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static WeakReference Forgotten(Func<object> make) => new(make());

    [MethodImpl(MethodImplOptions.NoInlining)]
    static object Kept(Func<object> make) => make();

    static void ExpectSpanOutlasts(WritableMemoryBlock block, Action dispose)
    {
        block.Write<long>(0, 3, span =>
        {
            OnThread(dispose).Wait();
            dispose();
            Collect();
            span.Fill(9);
            Equal(9, span[2]);
        });
        Throws<ObjectDisposedException>(() => block.Write(0, 1L));
    }
}
