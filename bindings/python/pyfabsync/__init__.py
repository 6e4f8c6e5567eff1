"""Live, whole copies of a block of memory in other processes, over libfabric.

A Server publishes a buffer as a Dataset. A Replica keeps a copy of it, and gives out Views.
A Remote lists, reads and fetches a server's files. Durations are in seconds.
"""

from . import _c
from ._dataset import Dataset
from ._errors import Error, ErrorCode, check as _check
from ._events import Event
from ._fetch import Progress, ProgressEvent
from ._file import RemoteFile
from ._listing import Entry, EntryFlag, Filter
from ._remote import Remote
from ._replica import Replica
from ._server import Server
from ._status import State, Status, StatusFlag
from ._view import View

__all__ = [
    "Dataset", "Entry", "EntryFlag", "Error", "ErrorCode", "Event", "Filter", "Progress",
    "ProgressEvent", "Remote", "RemoteFile", "Replica", "Server", "State", "Status", "StatusFlag",
    "View", "init",
]

__version__: str = _c.library.fabsync_version().decode()


def init() -> None:
    """Loads libfabric now. Otherwise the first Server, Replica or Remote does."""
    _check(_c.library.fabsync_init())
