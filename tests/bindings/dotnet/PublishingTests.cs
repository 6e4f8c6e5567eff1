static class PublishingTests
{
    public static void EachWayOfWritingReachesTheReplica()
    {
        using var pair = new Pair(new long[6]);
        pair.Dataset.Write(0, 1L);
        pair.Dataset.Write<long>(1, 1, span => span[0] = 2);
        Equal(1, pair.Dataset.Write(2, 1, 3L, (Span<long> span, long value) => (span[0] = value) / 3));
        pair.Dataset.CopyFrom<long>(3, [4, 5]);
        pair.Dataset.Announce<long>(5, 1);
        pair.Array[5] = 6;
        pair.ExpectReplicated(pair.Dataset.Commit(), 1, 2, 3, 4, 5, 6);
        pair.Dataset.WriteChunks<long>((span, _) => span.Reverse());
        pair.ExpectReplicated(pair.Dataset.Commit(), 6, 5, 4, 3, 2, 1);
    }

    public static void TrackedStoresNeedNoAnnouncing()
    {
        using var pair = new Pair(options: new() { TrackWrites = true });
        pair.Array[1] = 9;
        pair.ExpectReplicated(pair.Dataset.Commit(), 1, 9, 3);
    }

    public static void ADatasetResizesOnlyWithinItsMemory()
    {
        using var pair = new Pair(size: 8);
        Throws<ArgumentOutOfRangeException>(() => pair.Dataset.Write(1, 7L));
        foreach (long size in new[] { 25, -1, long.MaxValue })
        {
            Throws<ArgumentOutOfRangeException>(() => pair.Dataset.Resize(size));
            Throws<ArgumentOutOfRangeException>(() => pair.Dataset.Replace(new long[3], size));
            Throws<ArgumentOutOfRangeException>(() => pair.Server.Publish("other", new long[3], size));
        }
        pair.Dataset.Resize(24);
        pair.Dataset.Write(2, 7L);
        pair.ExpectReplicated(pair.Dataset.Commit(), 1, 2, 7);
        pair.Dataset.Resize(0);
        pair.ExpectReplicated(pair.Dataset.Commit());
    }

    public static void ReplacingTakesAnArrayOrABuffer()
    {
        using var pair = new Pair();
        pair.ExpectReplicated(pair.Dataset.Replace(new long[] { 4, 5 }), 4, 5);
        Throws<ArgumentOutOfRangeException>(() => pair.Dataset.Resize(24));
        using (var buffer = new DatasetBuffer(Unmapped))
        {
            buffer.Write(0, 6L);
            pair.ExpectReplicated(pair.Dataset.Replace(buffer, 16), 6, 0);
        }
        pair.Dataset.Write(1, 7L);
        Throws<ArgumentException>(() => pair.Dataset.Replace(new long[1]), "uncommitted");
        pair.ExpectReplicated(pair.Dataset.Commit(), 6, 7);
        pair.ExpectReplicated(pair.Dataset.Replace(Array.Empty<long>()));
    }

    public static void VerifyingRepairsAnUnannouncedStore()
    {
        using var pair = new Pair();
        Equal(0, pair.Dataset.Verify(Patience));
        pair.Array[2] = 9;
        Expect(pair.Dataset.Verify(Patience) > 0);
        pair.ExpectReplicated(2, 1, 2, 9);
    }

    public static async Task WaitingForReplicasEndsByReplicaTimeOrCancelling()
    {
        using var pair = new Pair();
        Throws<TimeoutException>(() => pair.Dataset.WaitReplicated(1, 2, 50 * Moment), "1 of the 2 replicas");
        Throws<TimeoutException>(pair.Dataset.WaitReplicatedAsync(1, 2, Moment), "1 of the 2 replicas");
        using var cancel = new CancellationTokenSource();
        Task cancelled = pair.Dataset.WaitReplicatedAsync(1, 2, null, cancel.Token);
        Task waiting = pair.Dataset.WaitReplicatedAsync(1, 2);
        cancel.Cancel();
        Throws<OperationCanceledException>(cancelled);
        Expect(!waiting.IsCompleted);
        using var second = new Replica(pair.Source);
        await waiting;
    }

    public static void IndexesReachPastFourGigabytes()
    {
        const long size = (4L << 30) + 24;
        using var buffer = new DatasetBuffer(size);
        buffer.Write(size / 8 - 1, 0x0102030405060708);
        Equal(1, buffer.Read<byte>(size - 1));
        List<(long, int)> chunks = [];
        buffer.ReadChunks<long>((span, index) => chunks.Add((index, span.Length)));
        Same([(0, 1 << 27), (1 << 27, 1 << 27), (2 << 27, 1 << 27), (3 << 27, 1 << 27), (4 << 27, 3)], chunks);

        using var server = new Server(AnyPort);
        Dataset dataset = server.Publish("large", buffer);
        dataset.Write<byte>(size - 2, 9);
        dataset.Commit();
        using var remote = new Remote(server.Address);
        using RemoteFile file = remote.Open("large");
        foreach (Stream stream in new[] { file, dataset.AsStream() })
        {
            Equal(size - 2, stream.Seek(-2, SeekOrigin.End));
            Same([9, 1, -1], [stream.ReadByte(), stream.ReadByte(), stream.ReadByte()]);
        }
    }

    public static void ThreadsTakeTurnsAtADataset()
    {
        using var pair = new Pair([0, 0]);
        Task.WaitAll(Enumerable.Range(0, 3).Select(_ => OnThread(() =>
        {
            for (int i = 0; i < 200; i++)
            {
                pair.Dataset.Write<long>(0, 2, span =>
                {
                    long next = span[0] + 1;
                    Thread.Yield();
                    span.Fill(next);
                });
                pair.Dataset.Commit();
            }
        })));
        pair.ExpectReplicated(601, 600, 600);
    }

    public static void StatusNamesReplicasAndPaths()
    {
        using var pair = new Pair(options: new() { ReplicaName = "zürich", Paths = "2", Term = 7, Provider = "tcp", Key = TestKey });
        Status status = pair.Replica.GetStatus();
        Equal((State.Live, 1UL, 24L, 7UL, "tcp"), (status.State, status.Version, status.Size, status.Term, status.Provider));
        Expect((DateTimeOffset.Now - status.Since).Duration() < TimeSpan.FromHours(1));
        Equal(1, pair.Dataset.GetStatus().Replicas);
        Equal("zürich", pair.Dataset.GetReplicaStatuses().Single().ReplicaName);
        Until(() => pair.Replica.GetPathStatuses().Count(path => path.State == State.Live) == 2);
        Until(() => pair.Dataset.GetPathStatuses(0).Count == 2);
        Equal(0, pair.Dataset.GetPathStatuses(1).Count);
    }
}
