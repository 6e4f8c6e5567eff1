"""A client's connection to a server's files."""

import builtins
import ctypes
import logging
from collections.abc import Callable, Mapping
from typing import Any

from . import _arguments, _c
from ._arguments import Path
from ._c import library
from ._fetch import Fetch, Progress
from ._file import RemoteFile
from ._handle import Closable, Handle
from ._listing import Entry, Filter, list_entries, make_filter
from ._options import make_options
from ._status import Status, read_status, read_statuses
from ._waiting import Job


class Remote(Closable):
    """Connects to "HOST:PORT", and reconnects, in the background. Closing it closes its files.

    The options are those of fabsync_options, but a `max_delete` of 0 allows no removal.
    """

    def __init__(
        self, address: str, *, key_file: Path | None = None, key: str | None = None,
        paths: str | int | None = None, max_delete: int | None = None,
        bandwidth_limit: int | None = None, provider: str | None = None,
        log: logging.Logger | None = None, max_size: int | None = None,
        peer_timeout: float | None = None, bind: str | None = None, clear_bulk: bool = False,
        compress: bool = False, spin: bool = False,
    ) -> None:
        encoded = _arguments.text("address", address)
        self._handle = Handle("remote", library.fabsync_remote_close, library.fabsync_remote_stop)
        options = make_options(locals(), self._handle.kept)
        self._handle.open(
            lambda place: library.fabsync_connect(encoded, ctypes.byref(options), place))

    def list(self, filter: Filter | str | None = None, *,
             timeout: float | None = None) -> builtins.list[Entry]:
        """The files and datasets that the filter selects, sorted by the bytes of their names."""
        return self._listing(filter, timeout).run()

    async def list_async(self, filter: Filter | str | None = None, *,
                         timeout: float | None = None) -> builtins.list[Entry]:
        """list() for asyncio."""
        return await self._listing(filter, timeout).run_async()

    def open(self, name: str, *, skip_busy: bool = False, lease: bool = False,
             timeout: float | None = None) -> RemoteFile:
        """Opens the current version of a file or a dataset. `timeout` is also for each read.

        Unless `skip_busy` is set, it waits while the file's writer has it locked. With `lease`, the
        server holds a shared lock on the file while it is open.
        """
        return self._opening(locals()).run()

    async def open_async(self, name: str, *, skip_busy: bool = False, lease: bool = False,
                         timeout: float | None = None) -> RemoteFile:
        """open() for asyncio."""
        return await self._opening(locals()).run_async()

    def fetch(
        self, filter: Filter | str | None, destination: Path, *,
        progress: Callable[[Progress], object] | None = None, patience: float | None = None,
        follow: bool = False, delete: bool = False, no_flush: bool = False, compare: bool = False,
        append: bool = False, dry_run: bool = False, links: bool = False, skip_busy: bool = False,
        lease: bool = False,
    ) -> None:
        """Copies the selected files that differ into `destination`, as fabsync_fetch() does.

        `progress` runs on the caller's thread. If it raises, or the caller is interrupted, the
        fetch is ended by disconnecting this remote for good.
        """
        Fetch(self._handle, locals()).run()

    async def fetch_async(
        self, filter: Filter | str | None, destination: Path, *,
        progress: Callable[[Progress], object] | None = None, patience: float | None = None,
        follow: bool = False, delete: bool = False, no_flush: bool = False, compare: bool = False,
        append: bool = False, dry_run: bool = False, links: bool = False, skip_busy: bool = False,
        lease: bool = False,
    ) -> None:
        """fetch() for asyncio."""
        await Fetch(self._handle, locals()).run_async()

    def status(self) -> Status:
        """The state is LIVE while the remote is connected."""
        return read_status(lambda out: library.fabsync_remote_status(self._handle.pointer(), out))

    def path_statuses(self) -> builtins.list[Status]:
        """The status of each path to the server."""
        return read_statuses(lambda index, out: library.fabsync_remote_path_status(
            self._handle.pointer(), index, out))

    def _listing(self, filter: Filter | str | None,
                 timeout: float | None) -> Job[builtins.list[Entry]]:
        checked, milliseconds = make_filter(filter), _arguments.milliseconds("timeout", timeout)
        return Job(lambda: list_entries(self._handle, checked, milliseconds))

    def _opening(self, arguments: Mapping[str, Any]) -> Job[RemoteFile]:
        name = _arguments.text("name", arguments["name"])
        flags = _arguments.flags(_c.OPEN_FLAGS, arguments)
        milliseconds = _arguments.milliseconds("timeout", arguments["timeout"])

        def open_file() -> RemoteFile:
            handle = Handle("file", library.fabsync_file_close, parent=self._handle)
            handle.open(lambda place: library.fabsync_open(
                self._handle.pointer(), name, flags, milliseconds, place))
            return RemoteFile(handle, milliseconds)

        return Job(open_file)
