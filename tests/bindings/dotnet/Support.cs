// What the tests share.
global using Fabsync;
global using static Support;
using System.Diagnostics;
using System.Runtime.CompilerServices;

static class Support
{
    // It guards nothing but the tests' loopback connections.
    public const string TestKey = "fabsync-key-1:b39e1e2cb60765107d3c5aace9e6ad882900152d48badc596fe3d1b3d7426ded6c2b206e";
    public const string AnyPort = "127.0.0.1:0";

    // The allocator unmaps this much when it is freed, so a late read ends the process.
    public const int Unmapped = 40 << 20;

    public static readonly TimeSpan Patience = TimeSpan.FromSeconds(60);
    public static readonly TimeSpan Moment = TimeSpan.FromMilliseconds(1);

    public static void Expect(bool holds, [CallerArgumentExpression(nameof(holds))] string what = "")
    {
        if (!holds)
            throw new Exception($"Expected {what}");
    }

    public static void Equal<T>(T expected, T actual, [CallerArgumentExpression(nameof(actual))] string what = "") =>
        Expect(Equals(expected, actual), $"{what} to be {expected}, and not {actual}");

    public static void Same<T>(IEnumerable<T> expected, IEnumerable<T> actual) =>
        Equal(string.Join(", ", expected), string.Join(", ", actual), "the list");

    public static T Throws<T>(Action call, string words = "") where T : Exception
    {
        try
        {
            call();
        }
        catch (T failure)
        {
            Expect(failure.Message.Contains(words), $"\"{words}\" in: {failure.Message}");
            return failure;
        }
        throw new Exception($"Expected {typeof(T)}");
    }

    public static T Throws<T>(Task task, string words = "") where T : Exception =>
        Throws<T>(() => task.GetAwaiter().GetResult(), words);

    public static void Fails(ErrorCode code, Action call) => Equal(code, Throws<FabsyncException>(call).Code);

    public static void Until(Func<bool> holds, [CallerArgumentExpression(nameof(holds))] string what = "")
    {
        for (var clock = Stopwatch.StartNew(); !holds(); Thread.Sleep(2))
            Expect(clock.Elapsed < Patience, what);
    }

    public static Task OnThread(Action call) => Task.Factory.StartNew(call, TaskCreationOptions.LongRunning);

    /// <summary>Returns once the thread is about to make the call, and has had a chance to.</summary>
    public static Task Blocked(Action call)
    {
        var begun = new TaskCompletionSource();
        Task calling = OnThread(() =>
        {
            begun.SetResult();
            call();
        });
        begun.Task.Wait();
        Expect(Task.WaitAny([calling], 30) < 0, $"the call to wait: {calling.Exception}");
        return calling;
    }

    public static bool Collect()
    {
        GC.Collect();
        GC.WaitForPendingFinalizers();
        return true;
    }

    public static string UniqueName() => $"dotnet-{Guid.NewGuid():N}";

    public static long[] Numbers(MemoryBlock block)
    {
        var numbers = new long[block.Count<long>()];
        block.CopyTo(0, numbers.AsSpan());
        return numbers;
    }

    public static async Task<Events> AwaitEvent(IAsyncEnumerable<Events> watch, Events wanted) =>
        await watch.FirstAsync(events => events.HasFlag(wanted));
}

/// <summary>A published array, and a replica that has it.</summary>
sealed class Pair : IDisposable
{
    public Pair(long[]? array = null, FabsyncOptions? options = null, long? size = null)
    {
        Array = array ?? [1, 2, 3];
        Server = new Server(AnyPort, options);
        Dataset = Server.Publish("numbers", Array, size);
        Replica = new Replica(Source, options);
        Dataset.WaitReplicated(1, 1, Patience);
    }

    public long[] Array { get; }
    public Server Server { get; }
    public Dataset Dataset { get; }
    public Replica Replica { get; }
    public string Source => $"{Server.Address}/numbers";

    public ulong Commit(long first)
    {
        Dataset.Write(0, first);
        ulong version = Dataset.Commit();
        Dataset.WaitReplicated(version, 1, Patience);
        return version;
    }

    public void ExpectReplicated(ulong version, params long[] numbers)
    {
        Dataset.WaitReplicated(version, 1, Patience);
        using View view = Replica.Acquire(0, Patience);
        Equal(version, view.Version);
        Same(numbers, Numbers(view));
    }

    public void Dispose()
    {
        Replica.Dispose();
        Server.Dispose();
    }
}

sealed class Folder : IDisposable
{
    public string Path { get; } = Directory.CreateTempSubdirectory("fabsync-").FullName;

    public string this[string name] => System.IO.Path.Combine(Path, name);

    public void Dispose() => Directory.Delete(Path, recursive: true);
}

/// <summary>One of the programs beside the tests, as a process.</summary>
sealed class Child : IDisposable
{
    readonly Process process;
    readonly Task<string> errors;

    public Child(string program, params string[] arguments)
    {
        var start = new ProcessStartInfo(Environment.ProcessPath!, [Path.Combine(AppContext.BaseDirectory, program), .. arguments])
        {
            RedirectStandardInput = true,
            RedirectStandardOutput = true,
            RedirectStandardError = true,
        };
        // glibc then overwrites what is freed.
        start.Environment["MALLOC_PERTURB_"] = "165";
        process = Process.Start(start)!;
        errors = process.StandardError.ReadToEndAsync();
    }

    public StreamWriter Input => process.StandardInput;
    public string Errors => errors.Result;

    public string ReadLine() => process.StandardOutput.ReadLine() ?? throw new Exception($"It ended: {Errors}");

    /// <summary>Gives the rest of its output.</summary>
    public string Finish(int status = 0)
    {
        Input.Close();
        string output = process.StandardOutput.ReadToEnd();
        process.WaitForExit();
        Expect(process.ExitCode == status, $"the status {status}, and not {process.ExitCode}: {Errors}");
        return output.ReplaceLineEndings("\n");
    }

    public void Dispose()
    {
        process.Kill();
        process.WaitForExit();
        process.Dispose();
    }
}

sealed class Reports(Action<FetchProgress> report) : IProgress<FetchProgress>
{
    public void Report(FetchProgress value) => report(value);
}
