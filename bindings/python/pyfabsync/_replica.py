"""The side that keeps a copy."""

import contextlib
import ctypes
import functools
import logging
import weakref
from collections.abc import AsyncIterator, Callable, Iterator

from . import _arguments
from ._arguments import Path
from ._c import library
from ._dataset import Dataset, Promoted
from ._errors import Error, ErrorCode, check, last_error, make_error
from ._events import EventSource
from ._handle import Handle
from ._options import make_options
from ._server import Server
from ._status import Status, read_status, read_statuses
from ._view import Hold, View
from ._waiting import deadline_after, milliseconds_until, repeat, repeat_async

# The library gives FABSYNC_EHELD only after one call has been held up for a second. A shorter call
# times out with these words, and is then followed by one that is long enough.
_HELD_WORDS = "of an older one are still held"
_HELD_INTERVAL = 1.5
_HELD_ADVICE = "; an array or a memoryview holds its view until it is deleted"
_SHARED_ADVICE = (". One can be kept while the next is awaited only if the owner has a second copy "
                  "(`fabsync replica --second-copy`), and no other reader holds an older version")


class Replica(EventSource):
    """A copy of "HOST:PORT/NAME", of "HOST:PORT,HOST:PORT/NAME" or of "shared:NAME".

    It connects and reconnects in the background. The options are those of fabsync_options. Unlike
    in C, `second_copy` is on, so that the last array may stay bound while the next view is awaited.

    Iterating, with `for` or `async for`, gives views of ever newer versions until this is closed.
    Each step releases the view before it.
    """

    _events_of = library.fabsync_replica_events

    def __init__(
        self, source: str, *, second_copy: bool = True, once: bool = False,
        key_file: Path | None = None, key: str | None = None, state_folder: Path | None = None,
        replica_name: str | None = None, paths: str | int | None = None, share: str | None = None,
        share_group: str | None = None, max_hold: float | None = None, relay: str | None = None,
        insecure: bool = False, rdma_port: int | None = None, max_connections: int | None = None,
        provider: str | None = None, log: logging.Logger | None = None, max_size: int | None = None,
        peer_timeout: float | None = None, bind: str | None = None, clear_bulk: bool = False,
        compress: bool = False, spin: bool = False,
    ) -> None:
        encoded = _arguments.text("source", source)
        self._is_reader = source.startswith("shared:")
        self._is_shared = self._is_reader or share is not None
        self._handle = Handle("replica", library.fabsync_replica_close,
                              library.fabsync_replica_stop)
        options = make_options(locals(), self._handle.kept)
        self._handle.open(
            lambda place: library.fabsync_subscribe(encoded, ctypes.byref(options), place))

    def acquire(self, after: int = 0, *, timeout: float | None = None) -> View:
        """A view of a version whose serial is above `after`. Waits if there is none yet."""
        return repeat(self._attempt(after), deadline_after(timeout))

    async def acquire_async(self, after: int = 0, *, timeout: float | None = None) -> View:
        """acquire() for asyncio."""
        return await repeat_async(self._attempt(after), deadline_after(timeout))

    def __iter__(self) -> Iterator[View]:
        return _Views(self)

    def __aiter__(self) -> AsyncIterator[View]:
        return _Views(self)

    def promote(self, server: Server, *, term: int = 0) -> Dataset:
        """Publishes the newest version on `server`, with no copy, and stops this replica.

        No view may be held. `term` must be above any that the replica has seen; 0 takes the next.
        """
        if not isinstance(server, Server):
            raise TypeError(f"server must be a Server, not {type(server).__name__}")
        term = _arguments.unsigned("term", term)
        address, size = ctypes.c_void_p(), ctypes.c_size_t()
        handle = Handle("dataset", library.fabsync_unpublish, parent=server._handle)
        handle.open(lambda place: self._advise_if_held(library.fabsync_promote(
            self._handle.pointer(), server._handle.pointer(), term, ctypes.byref(address),
            ctypes.byref(size), place)))
        return Dataset(handle, Promoted(address.value or 0, self._is_shared), size.value)

    def status(self) -> Status:
        """How current the copy is."""
        return read_status(lambda out: library.fabsync_replica_status(self._handle.pointer(), out))

    def path_statuses(self) -> list[Status]:
        """The status of each path to the server."""
        return read_statuses(lambda index, out: library.fabsync_replica_path_status(
            self._handle.pointer(), index, out))

    def _attempt(self, after: int) -> Callable[[float], View]:
        return functools.partial(self._try_to_acquire, _arguments.unsigned("after", after))

    def _try_to_acquire(self, after: int, deadline: float) -> View:
        hold = Hold()
        try:
            code = self._call_acquire(after, milliseconds_until(deadline), hold)
            if code == ErrorCode.ETIMEDOUT and _HELD_WORDS in last_error():
                code = self._call_acquire(after, milliseconds_until(deadline, _HELD_INTERVAL), hold)
            check(self._advise_if_held(code))
            return View(hold, self._is_shared)
        except BaseException:
            hold.cancel()
            raise

    def _call_acquire(self, after: int, milliseconds: int, hold: Hold) -> int:
        code: int = library.fabsync_acquire(self._handle.pointer(), after, milliseconds,
                                            ctypes.byref(hold.view))
        return code

    def _advise_if_held(self, code: int) -> int:
        if code == ErrorCode.EHELD:
            raise make_error(ErrorCode.EHELD, last_error() + _HELD_ADVICE +
                             (_SHARED_ADVICE if self._is_reader else ""))
        return code


class _Views:
    """Not a generator, which would keep its last view after a `break`."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._seen = 0
        self._last: Callable[[], View | None] = lambda: None

    def __iter__(self) -> "_Views":
        return self

    def __aiter__(self) -> "_Views":
        return self

    def __next__(self) -> View:
        with self._step():
            return self._note(self._replica.acquire(self._seen))
        raise StopIteration

    async def __anext__(self) -> View:
        with self._step():
            return self._note(await self._replica.acquire_async(self._seen))
        raise StopAsyncIteration

    @contextlib.contextmanager
    def _step(self) -> Iterator[None]:
        """Releases the last view, and swallows the error that closing the replica causes."""
        if (view := self._last()) is not None:
            view.release()
        try:
            yield
        except Error as error:
            if error.code != ErrorCode.ECLOSED or not self._replica._handle.is_closed:
                raise

    def _note(self, view: View) -> View:
        self._seen, self._last = view.serial, weakref.ref(view)
        return view
