// The program that the tests across languages and the benchmark run. Its numbers are int64.
// Usage: driver publish COUNT | follow SOURCE LAST_VERSION | first-copy SOURCE
using System.Diagnostics;

static class Driver
{
    const int Rounds = 1000;

    public static async Task<int> RunAsync(string[] words)
    {
        Console.Out.NewLine = "\n";
        try
        {
            if (words is ["publish", var count])
                Publish(long.Parse(count));
            else if (words is ["follow", var source, var last])
                await FollowAsync(source, ulong.Parse(last));
            else if (words is ["first-copy", var from])
                FirstCopy(from);
            else
                throw new ArgumentException("usage: driver publish COUNT | follow SOURCE LAST_VERSION | first-copy SOURCE");
            return 0;
        }
        catch (Exception failure)
        {
            Console.Error.WriteLine(failure.Message);
            return 1;
        }
    }

    static void Publish(long count)
    {
        using var buffer = new DatasetBuffer(checked(count * sizeof(long)));
        buffer.WriteChunks<long>((numbers, first) =>
        {
            for (int i = 0; i < numbers.Length; i++)
                numbers[i] = first + i;
        });
        using var server = new Server(AnyPort);
        Dataset dataset = server.Publish("numbers", buffer);
        Console.WriteLine(server.Address);
        while (Console.ReadLine()?.Split(' ') is [var index, var value])
        {
            dataset.Write(long.Parse(index), long.Parse(value));
            Console.WriteLine(dataset.Commit());
        }
    }

    static async Task FollowAsync(string source, ulong last)
    {
        using var replica = new Replica(source);
        await foreach (View view in replica.FollowAsync())
        {
            long sum = 0;
            view.ReadChunks<long>((numbers, _) => sum += Sum(numbers));
            Console.WriteLine($"{view.Version} {view.Count<long>()} {sum}");
            if (view.Version >= last)
                return;
        }
    }

    static long Sum(ReadOnlySpan<long> numbers)
    {
        long sum = 0;
        foreach (long number in numbers)
            sum += number;
        return sum;
    }

    static void FirstCopy(string source)
    {
        Library.Initialize();
        var clock = Stopwatch.StartNew();
        using var replica = new Replica(source);
        long bytes, last;
        TimeSpan firstCopy;
        using (View view = replica.Acquire())
        {
            firstCopy = clock.Elapsed;
            bytes = view.Size;
            // This also compiles the read, which the rounds should not pay for.
            last = LastNumber(view);
        }
        clock.Restart();
        for (int round = 0; round < Rounds; round++)
        {
            using View view = replica.Acquire();
            last = LastNumber(view);
        }
        long roundNs = (long)(clock.Elapsed.TotalNanoseconds / Rounds);
        Console.WriteLine($"{bytes} {(long)firstCopy.TotalNanoseconds} {roundNs} {last}");
    }

    static long LastNumber(View view) => view.Read<long>(view.Count<long>() - 1);
}
