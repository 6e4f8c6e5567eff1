// A replica in C#, on the package Fabsync. It prints the total of each version's prices.
// Build: as docs/dotnet.md says, with this file in place of Program.cs
// Run: Replica HOST:PORT/NAME [KEY_FILE [STATE_FOLDER]], or Replica shared:NAME
using Fabsync;

try
{
    var options = new FabsyncOptions
    {
        KeyFile = args.ElementAtOrDefault(1),
        StateFolder = args.ElementAtOrDefault(2),
        Log = (severity, line) =>
        {
            if (severity == LogSeverity.Warning)
                Console.Error.WriteLine(line);
        },
    };
    using var replica = new Replica(args.ElementAtOrDefault(0) ?? "127.0.0.1/prices", options);

    // Each view is one whole version, and is disposed when the loop moves on.
    await foreach (View view in replica.FollowAsync())
    {
        long total = 0;
        view.ReadChunks<long>((prices, _) =>
        {
            foreach (long price in prices)
                total += price;
        });
        string note = view.IsUnconfirmed ? ", from before the restart" : "";
        Console.WriteLine($"version {view.Version}: total {total}{note}");
    }
}
catch (Exception failure) when (failure is FabsyncException or ArgumentException)
{
    Console.Error.WriteLine($"Replica: {failure.Message}");
}
return 1;
