namespace Fabsync;

/// <summary>What has happened to a replica or dataset. Repeats of an event merge into one.</summary>
[Flags]
public enum Events
{
    /// <summary>Nothing.</summary>
    None = 0,
    /// <summary>The replica has a new version.</summary>
    Version = 1,
    /// <summary>A replica of the dataset has a new version.</summary>
    Acknowledged = 2,
    /// <summary>A connection was made.</summary>
    Connected = 4,
    /// <summary>A connection was lost.</summary>
    PeerLost = 8,
    /// <summary>Acquiring now fails with an error that waiting will not cure.</summary>
    Error = 16,
    /// <summary>The replica entered <see cref="State.Behind"/>, or caught up.</summary>
    Behind = 32,
    /// <summary>The dataset entered <see cref="State.Deposed"/>.</summary>
    Deposed = 64,
}
