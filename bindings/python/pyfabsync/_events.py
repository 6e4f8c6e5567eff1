"""Waiting for the events of a replica or a dataset."""

import ctypes
import enum
import select
import sys
from collections.abc import Callable

from ._c import library
from ._errors import ErrorCode, check, make_error
from ._handle import Closable
from ._waiting import deadline_after, milliseconds_until, repeat, repeat_async


class Event(enum.IntFlag):
    """FABSYNC_EVENT_... in fabsync.h."""

    VERSION = 1
    ACKNOWLEDGED = 2
    CONNECTED = 4
    PEER_LOST = 8
    ERROR = 16
    BEHIND = 32
    DEPOSED = 64


if sys.platform == "win32":
    _wait_for_object = ctypes.WINFUNCTYPE(ctypes.c_uint32, ctypes.c_void_p, ctypes.c_uint32)(
        ("WaitForSingleObject", ctypes.WinDLL("kernel32")))

    def _are_pending(events: int, milliseconds: int) -> bool:
        signal = ctypes.c_void_p()
        check(library.fabsync_events_handle(events, ctypes.byref(signal)))
        return bool(_wait_for_object(signal, milliseconds) == 0)
else:
    def _are_pending(events: int, milliseconds: int) -> bool:
        descriptor = ctypes.c_int()
        check(library.fabsync_events_fd(events, ctypes.byref(descriptor)))
        poll = select.poll()
        poll.register(descriptor.value, select.POLLIN)
        return bool(poll.poll(milliseconds))


class EventSource(Closable):
    _events_of: Callable[[int], int]

    def wait_events(self, *, timeout: float | None = None) -> Event:
        """Returns the events since the last call, and waits if there are none."""
        deadline = deadline_after(timeout)
        while not (events := self._take_events()):
            repeat(self._await_events, deadline)
        return events

    async def wait_events_async(self, *, timeout: float | None = None) -> Event:
        """wait_events() for asyncio. Cancelling it loses no event."""
        deadline = deadline_after(timeout)
        while not (events := self._take_events()):
            await repeat_async(self._await_events, deadline)
        return events

    def _take_events(self) -> Event:
        with self._handle.in_use() as address:
            return Event(library.fabsync_events_take(self._events_of(address)))

    def _await_events(self, deadline: float) -> None:
        with self._handle.in_use() as address:
            if not _are_pending(self._events_of(address), milliseconds_until(deadline)):
                raise make_error(ErrorCode.ETIMEDOUT, "no event came in time")
