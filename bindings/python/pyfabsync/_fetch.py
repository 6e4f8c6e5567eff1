"""Runs a fetch, and passes its progress from the library's threads to the caller's."""

import collections
import contextlib
import ctypes
import dataclasses
import enum
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from . import _arguments, _c, _cpython
from ._c import library
from ._errors import check
from ._handle import Handle
from ._listing import make_filter
from ._waiting import INTERVAL, Job

# The fetch waits while the caller is this many reports behind.
_MOST_WAITING_REPORTS = 1000


class ProgressEvent(enum.IntEnum):
    """FABSYNC_PROGRESS_... in fabsync.h."""

    MOVING = 1
    SAVED = 2
    UNCHANGED = 3
    WAITING = 4
    SKIPPED = 5
    FAILED = 6
    REMOVED = 7
    CAUGHT_UP = 8


@dataclasses.dataclass(frozen=True, kw_only=True)
class Progress:
    """fabsync_progress in fabsync.h, which describes each field."""

    event: ProgressEvent
    name: str | None
    cause: str | None
    size: int
    files_done: int
    files_total: int
    bytes_done: int
    bytes_total: int
    disk_ns: int
    network_ns: int


class Fetch:
    def __init__(self, remote: Handle, arguments: Mapping[str, Any]) -> None:
        """`arguments` are those of Remote.fetch()."""
        self._remote = remote
        self._filter = make_filter(arguments["filter"])
        self._destination = _arguments.path("destination", arguments["destination"])
        self._flags = _arguments.flags(_c.OPEN_FLAGS | _c.FETCH_FLAGS, arguments)
        self._patience = _arguments.milliseconds("patience", arguments["patience"])
        self._progress: Callable[[Progress], object] | None = arguments["progress"]
        if self._progress is not None and not callable(self._progress):
            raise TypeError(f"progress must be a function, not {type(self._progress).__name__}")
        self._reports: collections.deque[Progress] = collections.deque()
        self._has_ended = False
        self._job = Job(self._call, on_wake=self._report)

    def run(self) -> None:
        with self._finishing():
            self._job.run()

    async def run_async(self) -> None:
        with self._finishing():
            await self._job.run_async()

    @contextlib.contextmanager
    def _finishing(self) -> Iterator[None]:
        try:
            yield
        finally:
            if not self._has_ended:
                self._remote.stop()  # the library has no other way to end a fetch

    def _call(self) -> None:
        try:
            check(library.fabsync_fetch(
                self._remote.pointer(), ctypes.byref(self._filter), self._destination, self._flags,
                self._patience, None if self._progress is None else _CALLBACK, id(self)))
        finally:
            self._has_ended = True

    def _report(self) -> None:
        # No more than are there now, or a fast fetch would keep an event loop from running.
        for _ in range(len(self._reports)):
            assert self._progress is not None
            self._progress(self._reports.popleft())

    def _receive(self, progress: Any) -> None:
        while len(self._reports) >= _MOST_WAITING_REPORTS:
            if self._job.is_abandoned or self._remote.is_closed:
                return
            time.sleep(INTERVAL)
        fields = _c.fields_of(progress[0])
        fields["event"] = ProgressEvent(fields["event"])
        self._reports.append(Progress(**fields))
        self._job.wake()


_CALLBACK = _cpython.callback_address(_c.ProgressFunction, Fetch._receive)
