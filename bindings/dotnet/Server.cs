using Fabsync.Interop;

namespace Fabsync;

/// <summary>Offers datasets and files to replicas and remotes. Any thread may use it.</summary>
public sealed unsafe class Server : IDisposable
{
    // They stay published for as long as the server, even if the program keeps no reference to them.
    private readonly HashSet<Dataset> datasets = [];
    private bool isDisposed;

    /// <summary>Starts to listen. Beyond loopback, that needs a key or <see cref="FabsyncOptions.Insecure"/>.</summary>
    /// <param name="address">"HOST:PORT", or "HOST" for port 7420. Port 0 takes a free one.</param>
    /// <param name="options">Null for the defaults.</param>
    public Server(string address, FabsyncOptions? options = null)
    {
        Handle = new ServerHandle { Log = LogQueue.Start(options?.Log) };
        using var strings = new Strings();
        NativeOptions native = (options ?? FabsyncOptions.Default).ToNative(strings, Handle.Log);
        nint server;
        Errors.Check(Native.fabsync_listen(strings.Add(address), &native, &server));
        Address = Strings.Read(Native.fabsync_server_address(server))!;
        Handle.Own(server);
    }

    /// <summary>The server's "HOST:PORT", with the actual port.</summary>
    public string Address { get; }

    internal ServerHandle Handle { get; }

    /// <summary>Offers an array as version 1 of a dataset, with no copy. It is pinned while it is published.</summary>
    /// <param name="name">1 to 4096 bytes in UTF-8.</param>
    /// <param name="array">Change it through the dataset, or after <see cref="Dataset.Announce{T}"/>.</param>
    /// <param name="size">How many bytes of it to publish, so that the dataset can grow. Null is all.</param>
    public Dataset Publish<T>(string name, T[] array, long? size = null) where T : unmanaged
    {
        using var buffer = BufferHandle.Pin(array);
        return Publish(name, buffer, size);
    }

    /// <summary>Offers a buffer as version 1 of a dataset, with no copy.</summary>
    /// <param name="name">1 to 4096 bytes in UTF-8.</param>
    /// <param name="buffer">You may dispose it at once. Its memory stays while it is published.</param>
    /// <param name="size">How many bytes of it to publish, so that the dataset can grow. Null is all.</param>
    public Dataset Publish(string name, DatasetBuffer buffer, long? size = null)
    {
        ArgumentNullException.ThrowIfNull(buffer);
        return Publish(name, buffer.Handle, size);
    }

    /// <summary>Offers a file under its base name, or all files in a folder under their relative paths.</summary>
    public void Serve(string path)
    {
        using var strings = new Strings();
        using Lease server = Handle.Use();
        Errors.Check(Native.fabsync_serve(server, strings.Add(path)));
    }

    /// <summary>Disconnects all clients, ends all waits, and disposes the datasets.</summary>
    public void Dispose()
    {
        Dataset[] published;
        lock (datasets)
        {
            isDisposed = true;
            published = [.. datasets];
        }
        Handle.Dispose();
        foreach (Dataset dataset in published)
            dataset.Dispose();
    }

    internal Dataset Add(Dataset dataset)
    {
        lock (datasets)
        {
            if (!isDisposed && datasets.Add(dataset))
                return dataset;
        }
        dataset.Dispose();
        throw new ObjectDisposedException(typeof(Server).FullName);
    }

    internal void Remove(Dataset dataset)
    {
        lock (datasets)
            datasets.Remove(dataset);
    }

    private Dataset Publish(string name, BufferHandle buffer, long? size)
    {
        long bytes = buffer.Fit(size);
        var handle = new DatasetHandle();
        using var strings = new Strings();
        using Lease server = Handle.Use(), memory = buffer.Use();
        nint dataset;
        Errors.Check(Native.fabsync_publish(server, strings.Add(name), buffer.Data, bytes, &dataset));
        handle.Own(dataset, Handle);
        handle.Keep(buffer);
        return Add(new Dataset(this, handle, buffer.Data, bytes));
    }
}
