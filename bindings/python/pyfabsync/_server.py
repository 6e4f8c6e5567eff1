"""The side that offers datasets and files."""

import ctypes
import logging

from . import _arguments
from ._arguments import Path
from ._c import library
from ._dataset import Dataset
from ._errors import check
from ._handle import Closable, Handle
from ._memory import Buffer, Pinned
from ._options import make_options


class Server(Closable):
    """Listens at "HOST:PORT", or at "HOST" on port 7420. The options are those of fabsync_options.

    Closing it closes its datasets.
    """

    address: str
    """Its "HOST:PORT", with the actual port if 0 was given."""

    def __init__(
        self, address: str, *, key_file: Path | None = None, key: str | None = None,
        insecure: bool = False, term: int | None = None, state_folder: Path | None = None,
        track_writes: bool = False, no_device_writes: bool = False, budget: int | None = None,
        max_write_wait: float | None = None, no_write_wait: bool = False,
        verify_rate: int | None = None, rdma_port: int | None = None,
        max_connections: int | None = None, provider: str | None = None,
        log: logging.Logger | None = None, max_size: int | None = None,
        peer_timeout: float | None = None, bind: str | None = None, clear_bulk: bool = False,
        compress: bool = False, spin: bool = False,
    ) -> None:
        encoded = _arguments.text("address", address)
        self._handle = Handle("server", library.fabsync_server_close, library.fabsync_server_stop)
        options = make_options(locals(), self._handle.kept)
        self._handle.open(
            lambda place: library.fabsync_listen(encoded, ctypes.byref(options), place))
        self.address = library.fabsync_server_address(self._handle.pointer()).decode()

    def publish(self, name: str, buffer: Buffer, *, size: int | None = None) -> Dataset:
        """Offers a writable, contiguous buffer as version 1 of a dataset, with no copy.

        With `size`, only that many bytes are offered, and the rest is room for Dataset.resize().
        The dataset stays published until it or this server is closed.
        """
        encoded = _arguments.text("name", name)
        memory = Pinned(buffer)
        length = memory.check_size(size)
        handle = Handle("dataset", library.fabsync_unpublish, parent=self._handle)
        handle.kept.append(memory)
        handle.open(lambda place: library.fabsync_publish(
            self._handle.pointer(), encoded, memory.address, length, place))
        return Dataset(handle, memory, length)

    def serve(self, path: Path) -> None:
        """Offers a file under its base name, or a folder's files under their relative paths."""
        encoded = _arguments.path("path", path)
        check(library.fabsync_serve(self._handle.pointer(), encoded))
