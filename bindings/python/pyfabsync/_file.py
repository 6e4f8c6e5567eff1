"""One version of a server's file or dataset, as a file object."""

import ctypes
import errno
import io
import operator
from collections.abc import Iterable

from . import _arguments, _c, _cpython, _memory
from ._c import library
from ._errors import ErrorCode, check, make_error
from ._handle import Handle, Uncopyable
from ._listing import Entry, convert_entry
from ._memory import Buffer
from ._waiting import Job

# The most that readinto() reads at once, and so the most memory that it adds.
_PIECE = 16 << 20


class RemoteFile(Uncopyable, io.RawIOBase):
    """A seekable, unbuffered binary file. Remote.open() makes these.

    A read gives all the bytes that were asked for, up to the end of the file. For small reads or
    lines, wrap it in io.BufferedReader.
    """

    entry: Entry
    """The file's name, size and time when it was opened."""
    name: str
    mode = "rb"

    def __init__(self, handle: Handle, milliseconds: int) -> None:
        self._handle = handle
        self._milliseconds = milliseconds
        self._position = 0
        with handle.in_use() as address:
            self.entry = convert_entry(library.fabsync_file_entry(address)[0])
        self.name = self.entry.name

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._handle.check_open()
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self.entry.size}
        if whence not in origins:
            raise ValueError(f"whence must be SEEK_SET, SEEK_CUR or SEEK_END, not {whence}")
        position = origins[whence] + operator.index(offset)
        if not 0 <= position < 2**63:
            # An OSError, as from a local file. zipfile and others rely on that.
            raise OSError(errno.EINVAL, f"cannot seek to {position}")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        start = min(self._position, self.entry.size)
        left = self.entry.size - start
        size = -1 if size is None else operator.index(size)
        data, = self.read_ranges([(start, left if size < 0 else min(size, left))])
        self._position += len(data)
        return data

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: Buffer) -> int:
        # The library goes on writing after an interrupted read, and io.BufferedReader would have
        # freed its buffer by then. So the bytes are copied.
        with _memory.contiguous(buffer) as given:
            if given.readonly:
                raise TypeError("the buffer is read-only")
            done = 0
            while done < given.nbytes and (piece := self.read(min(given.nbytes - done, _PIECE))):
                ctypes.memmove(_cpython.address_of(given) + done, piece, len(piece))
                done += len(piece)
            return done

    def read_ranges(self, ranges: Iterable[tuple[int, int]]) -> list[bytes]:
        """Reads each (offset, length) range, all in flight together. The position stays."""
        return self._reading(ranges).run()

    async def read_ranges_async(self, ranges: Iterable[tuple[int, int]]) -> list[bytes]:
        """read_ranges() for asyncio."""
        return await self._reading(ranges).run_async()

    def close(self) -> None:
        """Also ends the file's lease."""
        self._handle.close()
        super().close()

    def _reading(self, ranges: Iterable[tuple[int, int]]) -> Job[list[bytes]]:
        checked = [self._check_range(offset, length) for offset, length in ranges]
        return Job(lambda: self._read(checked), self._handle.check_open)

    def _check_range(self, offset: int, length: int) -> tuple[int, int]:
        """The library would check it too, but only once the memory has been allocated."""
        offset = _arguments.unsigned("offset", offset)
        length = _arguments.unsigned("length", length)
        if offset + length > self.entry.size:
            raise make_error(ErrorCode.ERANGE, f"{length} bytes at offset {offset} lie outside "
                             f"{self.name!r}, which had {self.entry.size} bytes when it was opened")
        return offset, length

    def _read(self, ranges: list[tuple[int, int]]) -> list[bytes]:
        buffers = [_cpython.unfilled_bytes(length) for _, length in ranges]
        with self._handle.in_use() as address:
            extents = (_c.Extent * len(ranges))(*(
                _c.Extent(address, offset, buffer, length)
                for (offset, length), buffer in zip(ranges, buffers)))
            check(library.fabsync_read_many(extents, len(ranges), self._milliseconds))
        return buffers
