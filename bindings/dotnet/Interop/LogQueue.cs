using System.Threading.Channels;

namespace Fabsync.Interop;

/// <summary>Gives log lines to the user's delegate in order, on the thread pool, where it may do anything.</summary>
internal static class LogQueue
{
    private const int MostLines = 4096;

    public static Callback? Start(Action<LogSeverity, string>? log)
    {
        if (log is null)
            return null;
        var lines = Channel.CreateBounded<(LogSeverity, string)>(MostLines);
        _ = DeliverAsync(lines.Reader, log);
        return new Callback((level, text) => lines.Writer.TryWrite(((LogSeverity)level, text)));
    }

    // It never ends, and is collected with the callback.
    private static async Task DeliverAsync(ChannelReader<(LogSeverity, string)> lines, Action<LogSeverity, string> log)
    {
        while (true)
        {
            (LogSeverity severity, string text) = await lines.ReadAsync().ConfigureAwait(false);
            try
            {
                log(severity, text);
            }
            catch (Exception)
            {
                // There is no caller to throw to, and the next line may fare better.
            }
        }
    }
}
