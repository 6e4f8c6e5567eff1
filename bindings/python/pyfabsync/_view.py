"""One whole version of a replica."""

import ctypes
import functools
import threading
from typing import NoReturn

from . import _arguments, _c, _cpython, _fork, _memory
from ._c import library
from ._errors import ErrorCode, check, make_error
from ._handle import Uncopyable


class _Release:
    """Its finalizer is the C call itself. Ctrl-C could interrupt one that was written in Python."""

    __slots__ = ("__del__",)

    def __init__(self, view: object) -> None:
        self.__del__ = functools.partial(library.fabsync_release, view)
        _cpython.hide_from_collector(self)


class Hold:
    """Owns a fabsync_view, from before the call that makes it until its last array is gone."""

    def __init__(self) -> None:
        self.view = ctypes.POINTER(_c.View)()
        self._release: _Release | None = _Release(self.view)

    def cancel(self) -> None:
        """Releases a view that nobody has been given, although a traceback still has this."""
        _fork.withdraw(self)
        self._release = None


class View(Uncopyable):
    """Exactly the bytes of one version. Replica.acquire() makes these.

    The version is held until this is released or dropped, and all that was made of `data` is gone.
    """

    version: int
    """The publisher's count of versions, from 1 in each epoch."""
    epoch: int
    """Changes when the dataset is published anew, as after a restart."""
    serial: int
    """The replica's own count of versions, which only grows. Pass it as `after` or `since`."""
    term: int
    """The term of the publisher that made the version."""
    size: int
    """In bytes."""
    is_unconfirmed: bool
    """It was loaded from the state folder, and is not yet compared with the publisher."""

    def __init__(self, hold: Hold, is_shared: bool) -> None:
        fields = hold.view.contents
        self.version, self.epoch, self.serial = fields.version, fields.epoch, fields.serial
        self.term, self.size = fields.term, fields.size
        self.is_unconfirmed = bool(fields.flags & _c.VIEW_UNCONFIRMED)
        self._address, self._size = fields.data, fields.size
        self._hold: Hold | None = hold
        self._changes_lock = threading.Lock()
        if is_shared:
            _fork.pass_on(hold, fields.data, fields.size, is_constant=True)

    @property
    def data(self) -> memoryview:
        """The bytes, read-only and with no copy. They stay valid after release()."""
        return _memory.lend(self._address, self._size, self._held()).toreadonly()

    def changes(self, since: int) -> list[tuple[int, int]]:
        """The (offset, length) ranges that may differ from the view whose serial was `since`."""
        since = _arguments.unsigned("since", since)
        ranges, count = ctypes.POINTER(_c.Range)(), ctypes.c_size_t()
        held = [self._held()]
        try:
            with self._changes_lock:  # the next call frees `ranges`
                check(library.fabsync_changes(held[0].view, since, ctypes.byref(ranges),
                                              ctypes.byref(count)))
                return [(ranges[i].offset, ranges[i].length) for i in range(count.value)]
        finally:
            held.clear()

    def release(self) -> None:
        """Gives the version back, as soon as no array or memoryview uses it."""
        self._hold = None

    def __enter__(self) -> "View":
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def _held(self) -> Hold:
        return self._hold or self._fail_released()

    def _fail_released(self) -> NoReturn:
        raise make_error(ErrorCode.ECLOSED, "the view is released")
