// Usage: Tests [PART-OF-A-NAME...] | Tests driver ARGUMENT... | Tests child NAME
// A test is a public static method of a class whose name ends in "Tests".
using System.Diagnostics;
using System.Reflection;

static class Runner
{
    static async Task<int> Main(string[] words) => words switch
    {
        ["driver", .. var rest] => await Driver.RunAsync(rest),
        ["child", var name] => typeof(Children).GetMethod(name)!.CreateDelegate<Func<int>>()(),
        _ => RunTests(words),
    };

    static int RunTests(string[] parts)
    {
        int passed = 0, failed = 0;
        foreach (MethodInfo test in typeof(Runner).Assembly.GetTypes()
            .Where(type => type.Name.EndsWith("Tests"))
            .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
            .Where(test => parts.Length == 0 || parts.Any(NameOf(test).Contains)))
        {
            var clock = Stopwatch.StartNew();
            Exception? failure = Run(test);
            if (failure is Skipped)
            {
                Console.WriteLine($"skipped {NameOf(test)}: {failure.Message}");
                continue;
            }
            Console.WriteLine($"{(failure is null ? "ok" : "FAILED")} {NameOf(test)} ({clock.ElapsedMilliseconds} ms)");
            if (failure is not null)
                Console.WriteLine(failure);
            _ = failure is null ? passed++ : failed++;
        }
        Console.WriteLine($"{passed} passed, {failed} failed");
        return passed > 0 && failed == 0 ? 0 : 1;
    }

    static string NameOf(MethodInfo test) => $"{test.DeclaringType}.{test.Name}";

    static Exception? Run(MethodInfo test)
    {
        Task running = OnThread(test.ReturnType == typeof(Task) ? () => test.CreateDelegate<Func<Task>>()().Wait() : test.CreateDelegate<Action>());
        try
        {
            return running.Wait(3 * Patience) ? null : new TimeoutException("The test hangs.");
        }
        catch (AggregateException failure)
        {
            return failure.Flatten().InnerException;
        }
    }
}

sealed class Skipped(string reason) : Exception(reason);
