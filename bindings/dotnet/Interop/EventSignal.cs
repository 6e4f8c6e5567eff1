using System.Runtime.CompilerServices;

namespace Fabsync.Interop;

/// <summary>Shares the one event callback of a replica or dataset among all its asynchronous waits.</summary>
internal sealed class EventSignal(Handle handle, Func<nint, nint> eventsOf)
{
    // How often a wait looks again, for the changes that raise no event.
    private const int PollMs = 100;

    private readonly Lock gate = new();
    private readonly long[] lastRaised = new long[32]; // for each bit, a value of `raises`
    private long raises;
    private bool hasEnded;
    private Callback? callback;
    private TaskCompletionSource? next;

    /// <summary>Waits for a task from <see cref="Next"/>, and tells whether it came.</summary>
    public static Task<bool> WaitAsync(Task next, Deadline deadline, CancellationToken cancellationToken) =>
        WaitAsync(next, deadline.Left(PollMs), cancellationToken);

    /// <summary>Completes at the next event. Call this before you look, so that none is missed.</summary>
    public Task Next()
    {
        lock (gate)
        {
            if (hasEnded || (callback ??= Listen()) is null)
                return Task.CompletedTask;
            return (next ??= new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously)).Task;
        }
    }

    private void Wake()
    {
        lock (gate)
        {
            next?.SetResult();
            next = null;
        }
    }

    /// <summary>For when the handle is stopped or disposed.</summary>
    public void End()
    {
        lock (gate)
            hasEnded = true;
        Wake();
    }

    public async IAsyncEnumerable<Events> WatchAsync([EnumeratorCancellation] CancellationToken cancellationToken)
    {
        long seen = 0;
        while (!Volatile.Read(ref hasEnded))
        {
            cancellationToken.ThrowIfCancellationRequested();
            Task changed = Next();
            Events events = TakeSince(ref seen);
            if (events != Events.None)
                yield return events;
            else
                await WaitAsync(changed, int.MaxValue, cancellationToken).ConfigureAwait(false);
        }
    }

    // The library's hold on the callback is weak, so it is the timer that keeps the waiter and its handle alive.
    private static async Task<bool> WaitAsync(Task next, int milliseconds, CancellationToken cancellationToken)
    {
        await next.WaitAsync(TimeSpan.FromMilliseconds(milliseconds), cancellationToken)
            .ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        cancellationToken.ThrowIfCancellationRequested();
        return next.IsCompleted;
    }

    // Gives null if the handle is disposed.
    private unsafe Callback? Listen()
    {
        if (!handle.TryUse(out Lease used))
            return null;
        using Lease lease = used;
        var listener = new Callback(Raise);
        Errors.Check(Native.fabsync_events_set_callback(eventsOf(lease), &Callback.OnEvents, listener.Context));
        return listener;
    }

    private void Raise(int events, string _)
    {
        lock (gate)
        {
            raises++;
            for (int bit = 0; bit < lastRaised.Length; bit++)
            {
                if ((events & (1 << bit)) != 0)
                    lastRaised[bit] = raises;
            }
        }
        Wake();
    }

    private Events TakeSince(ref long seen)
    {
        lock (gate)
        {
            int events = 0;
            for (int bit = 0; bit < lastRaised.Length; bit++)
                events |= lastRaised[bit] > seen ? 1 << bit : 0;
            seen = raises;
            return (Events)events;
        }
    }
}
