"""Lends Python's buffers to the library, and the library's memory to Python."""

import contextlib
import ctypes
import re
import weakref
from typing import Any

from . import _arguments, _cpython
from ._errors import ErrorCode, make_error

# Before Python 3.12, type checkers do not know that a numpy array is a buffer.
Buffer = Any


def contiguous(buffer: Buffer) -> memoryview:
    """While the result lives, a bytearray or an mmap refuses to be resized or closed."""
    memory = memoryview(buffer)
    if not memory.contiguous:
        raise ValueError("the buffer is not contiguous; copy it, as with numpy.ascontiguousarray")
    if "O" in memory.format and "O" in re.sub(":[^:]*:", "", memory.format):
        raise TypeError("the buffer holds Python objects, which mean nothing in another process")
    return memory


class Pinned:
    """A caller's writable buffer, which stays where it is while this lives."""

    def __init__(self, buffer: Buffer) -> None:
        memory = contiguous(buffer)
        if memory.readonly:
            raise TypeError("the buffer is read-only; copy it, as with bytearray()")
        self.address = _cpython.address_of(memory)
        self.size = memory.nbytes
        self._guards: list[object] = [memory]
        # numpy does not lock the memory under an array. But it never resizes an array to which
        # there is a weak reference, and the array's base can be locked from here.
        base: Any = memory.obj
        while hasattr(base, "__array_interface__") and hasattr(base, "base"):
            self._guards.append(weakref.ref(base))
            base = base.base.obj if isinstance(base.base, memoryview) else base.base
        with contextlib.suppress(TypeError):
            self._guards.append(memoryview(base))

    def check_size(self, size: int | None) -> int:
        """None stands for the whole buffer."""
        size = self.size if size is None else _arguments.unsigned("size", size)
        if size > self.size:
            raise make_error(ErrorCode.ERANGE, f"the buffer has {self.size} bytes, and not {size}; "
                             "publish a larger one, or pass one to replace()")
        return size


def lend(address: int, size: int, owner: object) -> memoryview:
    """The result keeps `owner` alive, and so does every slice or array that is made of it."""
    if size == 0:
        return memoryview(bytearray())
    array: Any = (ctypes.c_ubyte * size).from_address(address)
    array.owner = owner
    return memoryview(array).cast("B")
