"""The few things that need CPython's C interface, or its stack."""

import ctypes
import sys
from collections.abc import Callable
from ctypes import PYFUNCTYPE, c_int, c_ssize_t, c_void_p, py_object
from types import CodeType, FrameType
from typing import Any


class _Buffer(ctypes.Structure):
    """Py_buffer, whose layout is part of the stable ABI."""

    _fields_ = [("buf", c_void_p), ("others", c_void_p * 9)]


def _function(name: str, *signature: Any) -> Any:
    return PYFUNCTYPE(*signature)((name, ctypes.pythonapi))


_get_buffer = _function("PyObject_GetBuffer", c_int, py_object, c_void_p, c_int)
_release_buffer = _function("PyBuffer_Release", None, c_void_p)
_new_bytes = _function("PyBytes_FromStringAndSize", py_object, c_void_p, c_ssize_t)
_ANY_CONTIGUOUS = 0x98

keep_for_good: Callable[[object], None] = _function("Py_IncRef", None, py_object)

# The cycle collector finalizes an object while other garbage can still use it. An object that it
# does not track is finalized only when its last reference is gone. It must not be in a cycle.
hide_from_collector: Callable[[object], None] = _function("PyObject_GC_UnTrack", None, py_object)

_awaited_code: set[CodeType] = set()


def address_of(memory: memoryview) -> int:
    """Valid while `memory` is. Unlike ctypes' own way, it takes read-only memory too."""
    buffer = _Buffer()
    place = ctypes.byref(buffer)  # here, as Ctrl-C can come after any call
    try:
        _get_buffer(memory, place, _ANY_CONTIGUOUS)
        return buffer.buf or 0
    finally:
        _release_buffer(place)


def unfilled_bytes(size: int) -> bytes:
    """For C to fill, before anything else sees it."""
    result: bytes = _new_bytes(None, size)
    return result


def callback_address(prototype: Any, function: Callable[..., None]) -> int | None:
    """The address stays valid while the interpreter ends."""
    callback = prototype(function)
    keep_for_good(callback)
    mark_as_awaited(function)
    return ctypes.cast(callback, c_void_p).value


def mark_as_awaited(function: Callable[..., None]) -> None:
    """Closing a handle may have to wait for the thread that runs this function."""
    _awaited_code.add(function.__code__)


def is_thread_awaited() -> bool:
    """The collector may run any finalizer, and so any close(), within such a function."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code not in _awaited_code:
        frame = frame.f_back
    return frame is not None
