"""A published block of memory."""

import ctypes
import dataclasses
import functools
import threading
import warnings
import weakref
from collections.abc import Callable
from typing import TypeVar

from . import _arguments, _cpython, _fork, _memory
from ._c import library
from ._errors import ErrorCode, check, make_error
from ._events import EventSource
from ._handle import Handle
from ._memory import Buffer, Pinned
from ._status import Status, read_status, read_statuses
from ._waiting import INTERVAL, Job, deadline_after, milliseconds_until, repeat, repeat_async

_T = TypeVar("_T")


@dataclasses.dataclass
class Promoted:
    """A replica's memory, which the library frees when the dataset is unpublished or replaced."""

    address: int
    is_shared: bool


class Dataset(EventSource):
    """Server.publish() and Replica.promote() make these. Offsets and sizes are in bytes.

    A commit takes all announced writes. So threads that share a dataset need a lock of their own,
    from their first write until their commit.
    """

    _events_of = library.fabsync_dataset_events

    def __init__(self, handle: Handle, memory: Pinned | Promoted, size: int) -> None:
        self._handle = handle
        self._size = size
        self._writer_lock = threading.RLock()
        self._set_memory(memory)

    @property
    def size(self) -> int:
        """The size that the next commit will have."""
        return self._size

    @property
    def data(self) -> memoryview:
        """The bytes, writable and with no copy. Call will_write() before you store into them."""
        return self._as_writer(self._lend)

    def will_write(self, offset: int, length: int) -> None:
        """Announces a range, which you may then store into until the next commit."""
        offset = _arguments.unsigned("offset", offset)
        length = _arguments.unsigned("length", length)
        self._as_writer(
            lambda: check(library.fabsync_will_write(self._handle.pointer(), offset, length)))

    def write(self, offset: int, data: Buffer) -> None:
        """Announces a range, and copies a contiguous buffer into it."""
        offset = _arguments.unsigned("offset", offset)
        with _memory.contiguous(data) as source:
            self._as_writer(lambda: check(library.fabsync_write(
                self._handle.pointer(), offset, _cpython.address_of(source), source.nbytes)))

    def commit(self) -> int:
        """Makes the next version of all announced writes, and returns its number."""
        version = ctypes.c_uint64()
        self._as_writer(
            lambda: check(library.fabsync_commit(self._handle.pointer(), ctypes.byref(version))))
        return version.value

    def resize(self, size: int) -> None:
        """Makes the dataset longer or shorter from the next commit on, within its buffer."""
        self._as_writer(functools.partial(self._resize, _arguments.unsigned("size", size)))

    def replace(self, buffer: Buffer, *, size: int | None = None) -> int:
        """Commits another buffer as the next version, and returns its number.

        Only new bytes travel. `buffer` and `size` are as for Server.publish().
        """
        memory = Pinned(buffer)
        replace = functools.partial(self._replace, memory, memory.check_size(size))
        # Ctrl-C must not come between the C call and noting which buffer is published.
        return self._writer_job(replace).run()

    def wait_replicated(self, version: int, replicas: int = 1, *,
                        timeout: float | None = None) -> None:
        """Waits until that many connected replicas have `version`, or a later one, in memory."""
        repeat(self._replication_attempt(version, replicas), deadline_after(timeout))

    async def wait_replicated_async(self, version: int, replicas: int = 1, *,
                                    timeout: float | None = None) -> None:
        """wait_replicated() for asyncio."""
        await repeat_async(self._replication_attempt(version, replicas), deadline_after(timeout))

    def verify(self, *, timeout: float | None = None) -> int:
        """Compares each connected replica, commits what differs again, and returns its size.

        If the caller is interrupted, the comparison goes on, and writes wait for its end.
        """
        return self._verification(timeout).run()

    async def verify_async(self, *, timeout: float | None = None) -> int:
        """verify() for asyncio."""
        return await self._verification(timeout).run_async()

    def status(self) -> Status:
        """The status of all replicas taken together."""
        return read_status(lambda out: library.fabsync_dataset_status(self._handle.pointer(), out))

    def replica_statuses(self) -> list[Status]:
        """The status of each replica, oldest connection first."""
        return read_statuses(lambda index, out: library.fabsync_dataset_replica_status(
            self._handle.pointer(), index, out))

    def path_statuses(self, replica: int) -> list[Status]:
        """The status of each path of the replica at that index of replica_statuses()."""
        replica = _arguments.unsigned("replica", replica, 32)
        return read_statuses(lambda index, out: library.fabsync_dataset_path_status(
            self._handle.pointer(), replica, index, out))

    def close(self) -> None:
        """Unpublishes the dataset, and lets go of its buffer."""
        if self._handle.is_lent and not self._handle.is_closed:
            warnings.warn("the promoted dataset stays published until the arrays on its memory are "
                          "deleted, or its server is closed", RuntimeWarning, stacklevel=2)
        super().close()

    def _as_writer(self, action: Callable[[], _T]) -> _T:
        """The library takes one writer at a time. close() does not take this lock."""
        try:
            while not self._writer_lock.acquire(timeout=INTERVAL):
                self._handle.check_open()
            return action()
        finally:
            try:
                self._writer_lock.release()
            except RuntimeError:  # it was never taken
                pass

    def _writer_job(self, action: Callable[[], _T]) -> Job[_T]:
        return Job(lambda: self._as_writer(action), self._handle.check_open)

    def _set_memory(self, memory: Pinned | Promoted) -> None:
        """Only the handle keeps a caller's buffer, which is therefore let go when that closes."""
        self._promoted = memory if isinstance(memory, Promoted) else None
        self._pinned: Callable[[], Pinned | None] = lambda: None
        if isinstance(memory, Pinned):
            self._pinned = weakref.ref(memory)

    def _lend(self) -> memoryview:
        with self._handle.in_use():
            if (pinned := self._pinned()) is not None:
                return _memory.lend(pinned.address, self._size, pinned)
            assert self._promoted is not None
            loan = self._handle.lend()
            if self._promoted.is_shared:
                _fork.pass_on(loan, self._promoted.address, self._size, is_constant=False)
            return _memory.lend(self._promoted.address, self._size, loan)

    def _resize(self, size: int) -> None:
        with self._handle.in_use() as address:
            if (pinned := self._pinned()) is not None:
                pinned.check_size(size)
            check(library.fabsync_resize(address, size))
            self._size = size

    def _replace(self, memory: Pinned, size: int) -> int:
        if self._handle.is_lent:
            raise make_error(ErrorCode.EHELD, "replacing frees the promoted memory, but an array "
                             "or a memoryview still uses it; delete those first")
        version = ctypes.c_uint64()
        with self._handle.in_use() as address:
            check(library.fabsync_replace(address, memory.address, size, ctypes.byref(version)))
            self._handle.kept.append(memory)
            if self._promoted is None:
                self._handle.kept.remove(self._pinned())
            self._set_memory(memory)
            self._size = size
        return version.value

    def _replication_attempt(self, version: int, replicas: int) -> Callable[[float], None]:
        version = _arguments.unsigned("version", version)
        replicas = _arguments.unsigned("replicas", replicas, 32)
        return lambda deadline: check(library.fabsync_wait_replicated(
            self._handle.pointer(), version, replicas, milliseconds_until(deadline)))

    def _verification(self, timeout: float | None) -> Job[int]:
        milliseconds = _arguments.milliseconds("timeout", timeout)

        def verify() -> int:
            repaired = ctypes.c_uint64()
            check(library.fabsync_verify(self._handle.pointer(), milliseconds,
                                         ctypes.byref(repaired)))
            return repaired.value

        return self._writer_job(verify)
