namespace Fabsync.Interop;

/// <summary>Runs a call that blocks on a thread of its own, so that it holds none of the pool's.</summary>
internal static class OwnThread
{
    private const TaskCreationOptions Options =
        TaskCreationOptions.LongRunning | TaskCreationOptions.RunContinuationsAsynchronously;

    public static Task Start(Action call, CancellationToken cancellationToken) =>
        Task.Factory.StartNew(call, cancellationToken, Options, TaskScheduler.Default);

    /// <summary>Cancelling leaves the call to finish by itself, and then disposes its result.</summary>
    public static async Task<T> RunAsync<T>(Func<T> call, CancellationToken cancellationToken)
    {
        Task<T> running = Task.Factory.StartNew(call, cancellationToken, Options, TaskScheduler.Default);
        try
        {
            return await running.WaitAsync(cancellationToken).ConfigureAwait(false);
        }
        catch (OperationCanceledException)
        {
            _ = DiscardAsync(running);
            throw;
        }
    }

    private static async Task DiscardAsync<T>(Task<T> running)
    {
        await ((Task)running).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        if (running.IsCompletedSuccessfully)
            (running.Result as IDisposable)?.Dispose();
    }
}
