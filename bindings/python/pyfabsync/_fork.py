"""Gives a child of fork() the memory of shared copies, which the system does not pass on.

The child inherits arrays that point at that memory, and would crash on reading them. So the parent
copies the bytes before it forks, and the child moves the copy to their address.
"""

import ctypes
import dataclasses
import mmap
import os
import sys
import weakref
from ctypes import c_int, c_long, c_size_t, c_void_p

from . import _cpython

_MAP_FIXED_NOREPLACE = 0x100000
_MREMAP_MAYMOVE_FIXED = 3


@dataclasses.dataclass
class _Region:
    address: int
    size: int
    is_constant: bool
    copy: mmap.mmap | None = None


_regions: dict[weakref.ref[object], _Region] = {}


def pass_on(owner: object, address: int, size: int, is_constant: bool) -> None:
    """Children get this memory for as long as `owner` lives. It begins at a page."""
    region = _regions.setdefault(weakref.ref(owner, _regions.pop), _Region(address, 0, is_constant))
    region.size = max(region.size, size)


def withdraw(owner: object) -> None:
    _regions.pop(weakref.ref(owner), None)


if sys.platform != "win32":
    _libc = ctypes.CDLL(None)
    _libc.mmap.argtypes = [c_void_p, c_size_t, c_int, c_int, c_int, c_long]
    _libc.mremap.argtypes = [c_void_p, c_size_t, c_size_t, c_int, c_void_p]
    _libc.mmap.restype = _libc.mremap.restype = c_void_p

    def _address_of(memory: mmap.mmap) -> int:
        return _cpython.address_of(memoryview(memory))

    def _copy_regions() -> None:
        for reference, region in _regions.copy().items():
            owner = reference()
            if owner and region.size > 0 and not (region.is_constant and region.copy):
                copy = mmap.mmap(-1, region.size, mmap.MAP_PRIVATE)
                ctypes.memmove(_address_of(copy), region.address, region.size)
                region.copy = copy

    def _place_copies() -> None:
        for region in sorted(_regions.values(), key=lambda region: -region.size):
            # This fails where another view of the same version has been placed already.
            is_free = region.address == _libc.mmap(
                region.address, region.size, mmap.PROT_READ | mmap.PROT_WRITE,
                mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED_NOREPLACE, -1, 0)
            if is_free and region.copy is not None:
                _cpython.keep_for_good(region.copy)  # it must not unmap its old address
                _libc.mremap(_address_of(region.copy), region.size, region.size,
                             _MREMAP_MAYMOVE_FIXED, region.address)
        _regions.clear()

    os.register_at_fork(before=_copy_regions, after_in_child=_place_copies)
