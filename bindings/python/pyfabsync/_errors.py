"""Turns the library's codes into Python's own exceptions."""

import enum
from typing import Any

from ._c import library


class ErrorCode(enum.IntEnum):
    """FABSYNC_E... in fabsync.h, which describes each."""

    EINVAL = -1
    ENOMEM = -2
    ETIMEDOUT = -3
    ECLOSED = -4
    EHELD = -5
    EEXIST = -6
    ENOENT = -7
    ERANGE = -8
    ETOOBIG = -9
    EADDRESS = -10
    EADDRINUSE = -11
    EPROVIDER = -12
    ECONNECTION = -13
    EPROTOCOL = -14
    EVERSION = -15
    EINSECURE = -16
    ENOTSUP = -17
    ESYSTEM = -18
    EKEY = -19
    EBUSY = -20
    EIO = -21
    ECHANGED = -22
    EDEPOSED = -23
    ECONFLICT = -24


class Error(Exception):
    """A failure in fabsync. Each is also a built-in exception, such as TimeoutError."""

    code: ErrorCode

    def __reduce__(self) -> tuple[Any, ...]:
        return make_error, (self.code, str(self))


def _also(built_in: type[Exception]) -> type[Error]:
    return type(built_in.__name__, (Error, built_in), {"__module__": __name__})


_OS_ERROR = _also(OSError)
_CLASSES = {code: _also(built_in) for built_in, codes in {
    ValueError: [ErrorCode.EINVAL, ErrorCode.ECLOSED, ErrorCode.ERANGE],
    MemoryError: [ErrorCode.ENOMEM],
    TimeoutError: [ErrorCode.ETIMEDOUT],
    BufferError: [ErrorCode.EHELD],
    FileExistsError: [ErrorCode.EEXIST],
    FileNotFoundError: [ErrorCode.ENOENT],
    ConnectionError: [ErrorCode.ECONNECTION, ErrorCode.EPROTOCOL, ErrorCode.EVERSION],
    PermissionError: [ErrorCode.EINSECURE, ErrorCode.EKEY],
    BlockingIOError: [ErrorCode.EBUSY],
}.items() for code in codes}


def make_error(code: ErrorCode, message: str) -> Error:
    error = _CLASSES.get(code, _OS_ERROR)(message)
    error.code = code
    return error


def last_error() -> str:
    return str(library.fabsync_last_error(), "utf-8", "replace")


def check(code: int) -> None:
    """Call it on the thread that made the call, since each thread has its own last error."""
    if code != 0:
        raise make_error(ErrorCode(code), last_error())
