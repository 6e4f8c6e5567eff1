"""Passes the library's log to a logging.Logger.

The library calls back on a thread that moves data, where nothing may block or call fabsync. A
logger's handlers may do both, so they run on a thread of their own.
"""

import logging
import queue
import threading
import traceback
import weakref

from . import _c, _cpython

_LEVELS = {_c.LOG_WARNING: logging.WARNING, _c.LOG_INFO: logging.INFO, _c.LOG_DEBUG: logging.DEBUG}
_MOST_WAITING_LINES = 10_000

_Lines = queue.SimpleQueue[tuple[int, bytes] | None]


class Sink:
    """The callback's context. Its thread ends when it is dropped."""

    def __init__(self, logger: logging.Logger) -> None:
        if not isinstance(logger, (logging.Logger, logging.LoggerAdapter)):
            raise TypeError(f"log must be a logging.Logger, not {type(logger).__name__}")
        self.lines = _Lines()
        weakref.finalize(self, self.lines.put, None).atexit = False
        threading.Thread(target=_deliver, args=(self.lines, logger), name="fabsync-log",
                         daemon=True).start()


def _deliver(lines: _Lines, logger: logging.Logger) -> None:
    for level, message in iter(lines.get, None):
        try:
            logger.log(_LEVELS[level], "%s", message.decode("utf-8", "replace"))
        except Exception:
            traceback.print_exc()


def _receive(sink: Sink, level: int, message: bytes) -> None:
    if sink.lines.qsize() < _MOST_WAITING_LINES:
        sink.lines.put((level, message))


CALLBACK = _cpython.callback_address(_c.LogFunction, _receive)
