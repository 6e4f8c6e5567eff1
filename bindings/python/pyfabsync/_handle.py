"""The lifetime of the library's handles.

A handle is freed when the last reference to its Pointer is gone. Each call has such a reference
among its arguments, so nothing is freed under a call, and no lock or count is needed that Ctrl-C
could leave wrong. Never keep a Pointer in a variable, where a traceback would keep it too: use
Handle.in_use().
"""

import atexit
import ctypes
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from . import _cpython, _threads
from ._errors import ErrorCode, check, make_error
from ._waiting import INTERVAL, Job, Latch

# How long close() waits for calls that the library cannot end early.
_CLOSE_PATIENCE = 2.0

_Self = TypeVar("_Self")


class _Ending:
    """Frees one handle, and until then keeps what the library uses through it."""

    def __init__(self, free: Callable[[ctypes.c_void_p], None]) -> None:
        self.address = ctypes.c_void_p()
        self.kept: list[object] = []
        self.pointer: Callable[[], Pointer | None] = lambda: None
        self._free = free
        self._claim = threading.Lock()
        self._ended = Latch()

    def start(self) -> None:
        """On a new thread, since this one may be the library's own, which freeing waits for."""
        try:
            _threads.start(self._run)
        except RuntimeError:  # at exit, which calls finish() for whatever is left
            if not _cpython.is_thread_awaited():
                self._run()

    def finish(self, deadline: float) -> bool:
        """Returns False if the handle is still in use at the deadline."""
        while self.pointer() is not None and not self._ended.is_set:
            if time.monotonic() >= deadline:
                return False
            self._ended.wait(time.monotonic() + INTERVAL)
        if not self._claim.locked():
            self.start()  # Ctrl-C may have cut the Pointer's finalizer short
        return self._ended.wait()

    def _run(self) -> None:
        if not self._claim.acquire(blocking=False):
            return
        self._free(self.address)
        self.kept.clear()
        _endings.discard(self)
        self._ended.set()


_cpython.mark_as_awaited(_Ending._run)


class Pointer:
    """Stands for the handle in a C call."""

    def __init__(self, ending: _Ending) -> None:
        self._as_parameter_ = ending.address
        self._ending = ending
        ending.pointer = weakref.ref(self)
        _endings.add(ending)
        _cpython.hide_from_collector(self)

    # The default outlives this module's names when the interpreter ends.
    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():
            self._ending.start()


class Handle:
    """A child, which is a dataset or a file, is closed with its parent and freed before it."""

    def __init__(self, kind: str, free: Callable[[ctypes.c_void_p], None],
                 stop: Callable[[Pointer | None], None] | None = None,
                 parent: "Handle | None" = None) -> None:
        self._kind = kind
        self._stop = stop
        self._parent = parent
        self._children: set[Handle] = set()
        self._process = _process
        self._ending = _Ending(free)
        self._pointer: Pointer | None = Pointer(self._ending)
        self._loan: Callable[[], Loan | None] = lambda: None
        self.kept = self._ending.kept
        self.is_closed = False

    def open(self, create: Callable[[int], Any]) -> None:
        """`create` makes the C call, and is given the place for the new handle."""
        try:
            if self._parent is not None:
                self._parent._children.add(self)
            else:
                _roots.add(weakref.ref(self, _roots.discard))
            if _threads.is_exiting:
                raise make_error(ErrorCode.ECLOSED, "the interpreter is exiting")
            with self.in_use():
                if self._parent is not None:
                    self.kept.append(self._parent.pointer())
                check(create(ctypes.addressof(self._ending.address)))
        except BaseException:
            self.close()
            raise

    def check_open(self) -> None:
        self.pointer()

    def pointer(self) -> Pointer:
        if self._process != _process:
            raise make_error(ErrorCode.ECLOSED, f"the {self._kind} was made before fork(), and "
                             "works only in the parent; make a new one in the child")
        return self._pointer if self._pointer is not None else self._fail_closed()

    def _fail_closed(self) -> NoReturn:
        raise make_error(ErrorCode.ECLOSED, f"the {self._kind} is closed")

    def in_use(self) -> "Loan":
        """For a `with`, which gets the handle's address."""
        return Loan(self)

    def lend(self) -> "Loan":
        """For arrays on the handle's memory. close() does not wait for them."""
        loan = self._loan() or Loan(self)
        self._loan = weakref.ref(loan)
        return loan

    @property
    def is_lent(self) -> bool:
        return self._loan() is not None

    def stop(self) -> None:
        if self._stop is not None:
            self._stop(self._pointer)

    def close(self) -> None:
        self._drop()
        if self._process == _process and not _cpython.is_thread_awaited():
            self._await_end(time.monotonic() + _CLOSE_PATIENCE)

    def _drop(self) -> None:
        self.is_closed = True  # before the waits end, so that they can tell why
        self.stop()
        self._pointer = None
        for child in self._children.copy():
            child._drop()

    def _await_end(self, deadline: float) -> bool:
        children_have_ended = [child._await_end(deadline) for child in self._children.copy()]
        if self.is_lent or not all(children_have_ended) or not self._ending.finish(deadline):
            return False
        if self._parent is not None:
            self._parent._children.discard(self)
        return True


class Loan:
    """Keeps a handle from being freed during a `with`, or else for as long as this lives."""

    def __init__(self, handle: Handle) -> None:
        self._pointer = handle.pointer()

    def __enter__(self) -> int:
        return self._pointer._as_parameter_.value or 0

    def __exit__(self, *exception: object) -> None:
        del self._pointer


class Uncopyable:
    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled")


class Closable(Uncopyable):
    _handle: Handle

    def close(self) -> None:
        """Ends the waits of other threads, and frees this. A second call does nothing."""
        self._handle.close()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self: _Self) -> _Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await Job(self.close).run_async()


_roots: set[weakref.ref[Handle]] = set()
_endings: set[_Ending] = set()
_process = os.getpid()


@atexit.register
def _close_all() -> None:
    """The library's threads must end before Python frees the buffers that they read."""
    _threads.begin_exit()
    for reference in _roots.copy():
        if (handle := reference()) is not None:
            handle.close()
    while unused := [ending for ending in _endings.copy() if ending.pointer() is None]:
        unused[0].finish(0)
    _cpython.keep_for_good(_endings)


def _forget_parent_process() -> None:
    global _process
    _process = os.getpid()
    _endings.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_parent_process)
