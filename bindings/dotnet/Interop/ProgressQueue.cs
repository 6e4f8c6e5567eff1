using System.Collections.Concurrent;
using System.Runtime.InteropServices;

namespace Fabsync.Interop;

/// <summary>Brings a fetch's progress from the library's threads to the caller's, where it may throw.</summary>
internal static unsafe class ProgressQueue
{
    // When this many reports wait, so does the fetch.
    private const int MostReports = 256;

    /// <summary>
    /// Runs the fetch, which gets the context for <see cref="OnProgress"/>, and returns once it has ended.
    /// </summary>
    public static void Run(Action<nint> fetch, IProgress<FetchProgress> progress, Action stop)
    {
        var reports = new BlockingCollection<FetchProgress>(MostReports);
        Task fetching = OwnThread.Start(() => Produce(fetch, reports), CancellationToken.None);
        try
        {
            foreach (FetchProgress report in reports.GetConsumingEnumerable())
                progress.Report(report);
        }
        catch (Exception)
        {
            stop();
            reports.CompleteAdding();
            fetching.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing).GetAwaiter().GetResult();
            throw;
        }
        fetching.GetAwaiter().GetResult();
    }

    [UnmanagedCallersOnly]
    public static void OnProgress(nint context, NativeProgress* progress)
    {
        try
        {
            GCHandle<BlockingCollection<FetchProgress>>.FromIntPtr(context).Target.Add(new FetchProgress(progress));
        }
        catch (Exception)
        {
            // The caller takes no more reports. An exception that reached the library would end the process.
        }
    }

    private static void Produce(Action<nint> fetch, BlockingCollection<FetchProgress> reports)
    {
        try
        {
            using var context = new GCHandle<BlockingCollection<FetchProgress>>(reports);
            fetch(GCHandle<BlockingCollection<FetchProgress>>.ToIntPtr(context));
        }
        finally
        {
            reports.CompleteAdding();
        }
    }
}
