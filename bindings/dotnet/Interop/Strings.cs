using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;

namespace Fabsync.Interop;

/// <summary>The C strings of one call, which last until this is disposed.</summary>
internal sealed unsafe class Strings : IDisposable
{
    private static readonly UTF8Encoding Strict = new(false, throwOnInvalidBytes: true);
    private readonly List<GCHandle> pins = [];

    public static string? Read(byte* text) => Marshal.PtrToStringUTF8((nint)text);

    public byte* Add(string text, [CallerArgumentExpression(nameof(text))] string name = "")
    {
        ArgumentNullException.ThrowIfNull(text, name);
        // C would take what comes before the NUL, which may name another file.
        if (text.Contains('\0', StringComparison.Ordinal))
            throw new ArgumentException("The text has a NUL character.", name);
        try
        {
            return (byte*)Pin(Strict.GetBytes(text + '\0'));
        }
        catch (EncoderFallbackException cause)
        {
            throw new ArgumentException("The text has half of a surrogate pair, so it is not Unicode.", name, cause);
        }
    }

    public byte* AddOptional(string? text, [CallerArgumentExpression(nameof(text))] string name = "") =>
        text is null ? null : Add(text, name);

    /// <summary>Gives an array that ends with NULL.</summary>
    public byte** AddAll(IEnumerable<string> texts, [CallerArgumentExpression(nameof(texts))] string name = "")
    {
        ArgumentNullException.ThrowIfNull(texts, name);
        return (byte**)Pin(texts.Select(text => (nint)Add(text, name)).Append(0).ToArray());
    }

    public void Dispose() => pins.ForEach(pin => pin.Free());

    private nint Pin(Array array)
    {
        pins.Add(GCHandle.Alloc(array, GCHandleType.Pinned));
        return pins[^1].AddrOfPinnedObject();
    }
}
