"""Starts the package's short-lived threads.

threading.Thread takes locks, so a finalizer cannot use it. And some releases of CPython 3.11 crash
if a thread first runs after the interpreter has ended, so exiting waits for those that are due.
"""

import _thread
import os
import sys
import time
from collections.abc import Callable

# Ctrl-C can leave a thread counted that was never started.
_START_PATIENCE = 10.0

_starting: set[object] = set()
is_exiting = False


def start(function: Callable[[], None]) -> None:
    """Raises RuntimeError at exit, as Python itself does from 3.12 on."""
    token = object()

    def run() -> None:
        _starting.discard(token)
        function()

    _starting.add(token)
    try:
        if is_exiting:
            raise RuntimeError("the interpreter is exiting")
        _thread.start_new_thread(run, ())
    except RuntimeError:
        _starting.discard(token)
        raise


def begin_exit() -> None:
    global is_exiting
    is_exiting = True
    deadline = time.monotonic() + _START_PATIENCE
    while _starting and time.monotonic() < deadline:
        time.sleep(0.001)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_starting.clear)
