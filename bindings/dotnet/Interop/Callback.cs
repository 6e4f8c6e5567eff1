using System.Collections.Concurrent;
using System.Runtime.InteropServices;

namespace Fabsync.Interop;

/// <summary>
/// Takes log lines and events off the library's threads. Those block signals, and a thread of the
/// pool that one of them started would inherit that. So they only queue for a thread of ours.
/// </summary>
internal sealed unsafe class Callback
{
    // The library gets a number in place of a pointer, so a call that comes late finds nothing.
    private static readonly ConcurrentDictionary<nint, WeakReference<Callback>> All = [];
    private static readonly BlockingCollection<(Callback Target, int Number, string Text)> Calls = [];
    private static long lastContext;

    private readonly Action<int, string> receive;

    static Callback() => new Thread(Deliver) { IsBackground = true, Name = "Fabsync" }.UnsafeStart();

    /// <param name="receive">Must neither block nor throw.</param>
    public Callback(Action<int, string> receive)
    {
        this.receive = receive;
        All[Context] = new WeakReference<Callback>(this);
    }

    ~Callback() => All.TryRemove(Context, out _);

    public nint Context { get; } = (nint)Interlocked.Increment(ref lastContext);

    [UnmanagedCallersOnly]
    public static void OnLog(nint context, int level, byte* message) => Queue(context, level, message);

    [UnmanagedCallersOnly]
    public static void OnEvents(nint context, int events) => Queue(context, events, null);

    private static void Queue(nint context, int number, byte* text)
    {
        try
        {
            if (All.TryGetValue(context, out WeakReference<Callback>? weak) && weak.TryGetTarget(out Callback? target))
                Calls.Add((target, number, Strings.Read(text) ?? ""));
        }
        catch (OutOfMemoryException)
        {
            // An exception that reached the library would end the process.
        }
    }

    private static void Deliver()
    {
        while (true)
            DeliverOne();
    }

    // A method of its own, so that the waiting thread does not keep the last target alive.
    private static void DeliverOne()
    {
        (Callback target, int number, string text) = Calls.Take();
        target.receive(number, text);
    }
}
