"""Waits that Ctrl-C, a cancelled task and another thread's close() can end.

Python sees none of those during a C call. So a call that may be repeated is made with a short
timeout, again and again. Any other runs on a thread of its own, and the caller waits for that.
"""

import contextlib
import math
import queue
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from . import _arguments, _threads
from ._errors import Error

# The longest time for which a wait does not look up, in seconds.
INTERVAL = 0.05

_T = TypeVar("_T")


class Latch:
    """Like threading.Event, which Ctrl-C can leave locked."""

    def __init__(self) -> None:
        self.is_set = False
        self._lock = threading.Lock()
        self._lock.acquire()

    def set(self) -> None:
        self.is_set = True
        self._lock.release()

    def wait(self, deadline: float = math.inf) -> bool:
        while not self.is_set and time.monotonic() < deadline:
            self._lock.acquire(timeout=INTERVAL)
        return self.is_set


def deadline_after(timeout: float | None) -> float:
    return time.monotonic() + _arguments.seconds("timeout", timeout)


def milliseconds_until(deadline: float, most: float = INTERVAL) -> int:
    return math.ceil(1000 * min(max(deadline - time.monotonic(), 0), most))


def repeat(attempt: Callable[[float], _T], deadline: float,
           is_abandoned: Callable[[], bool] = lambda: False) -> _T:
    """Calls `attempt`, with the deadline, until it no longer times out."""
    while True:
        try:
            return attempt(deadline)
        except TimeoutError as error:
            if not isinstance(error, Error) or time.monotonic() >= deadline or is_abandoned():
                raise


async def repeat_async(attempt: Callable[[float], _T], deadline: float) -> _T:
    job: Job[_T] = Job(lambda: repeat(attempt, deadline, lambda: job.is_abandoned))
    return await job.run_async()


class Job(Generic[_T]):
    """Does `work` on a new thread. If the caller stops waiting, the result is dropped at once.

    asyncio's executor would not do: it has few threads, and the process waits for them at exit.
    """

    def __init__(self, work: Callable[[], _T], watch: Callable[[], None] = lambda: None,
                 on_wake: Callable[[], None] = lambda: None) -> None:
        """While the work goes on, the caller runs `watch` now and then. It runs `on_wake` after
        each wake(), and at the end. It stops waiting if either raises."""
        self._work = work
        self._watch = watch
        self._on_wake = on_wake
        self._wake: Callable[[], object] = lambda: None
        self._results: list[_T] = []
        self._errors: list[BaseException] = []
        self.is_abandoned = False

    def wake(self) -> None:
        with contextlib.suppress(RuntimeError):  # its event loop is closed
            self._wake()

    def run(self) -> _T:
        wakeups: queue.SimpleQueue[None] = queue.SimpleQueue()
        try:
            self._start(lambda: wakeups.put(None))
            while not self._is_done():
                with contextlib.suppress(queue.Empty):
                    wakeups.get(timeout=INTERVAL)
            return self._take()
        finally:
            self._abandon()

    async def run_async(self) -> _T:
        import asyncio  # here, because it takes longer to import than all of this package

        loop = asyncio.get_running_loop()
        woken = asyncio.Event()
        try:
            self._start(lambda: loop.call_soon_threadsafe(woken.set))
            while not self._is_done():
                timer = loop.call_later(INTERVAL, woken.set)
                await woken.wait()
                woken.clear()
                timer.cancel()
            return self._take()
        finally:
            self._abandon()

    def _start(self, wake: Callable[[], object]) -> None:
        self._wake = wake
        _threads.start(self._do_work)

    def _do_work(self) -> None:
        try:
            self._results.append(self._work())
        except BaseException as error:
            self._errors.append(error)
        if self.is_abandoned:
            self._abandon()
        self.wake()

    def _is_done(self) -> bool:
        is_done = bool(self._results or self._errors)
        self._on_wake()
        if not is_done:
            self._watch()
        return is_done

    def _take(self) -> _T:
        if self._errors:
            raise self._errors.pop()
        return self._results.pop()

    def _abandon(self) -> None:
        self.is_abandoned = True
        self._results.clear()
        self._errors.clear()
