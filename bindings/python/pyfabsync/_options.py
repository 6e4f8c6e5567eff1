"""Makes a fabsync_options of a constructor's keyword arguments."""

import ctypes
from collections.abc import Callable, Mapping
from typing import Any

from . import _arguments, _c, _log


def _duration(name: str, value: float) -> int:
    """To the library, 0 would mean the default."""
    milliseconds = _arguments.milliseconds(name, value)
    return max(milliseconds, 1) if milliseconds >= 0 else 2**31 - 1


def _paths(name: str, value: str | int) -> bytes:
    return _arguments.text(name, str(value) if isinstance(value, int) else value)


_CONVERTERS: dict[str, Callable[[str, Any], object]] = {
    "provider": _arguments.text,
    "key_file": _arguments.path,
    "key": _arguments.text,
    "max_size": _arguments.unsigned,
    "budget": _arguments.unsigned,
    "max_write_wait_ms": _duration,
    "peer_timeout_ms": _duration,
    "max_connections": lambda name, value: _arguments.unsigned(name, value, 32),
    "state_folder": _arguments.path,
    "bind": _arguments.text,
    "relay": _arguments.text,
    "rdma_port": _arguments.unsigned,
    "max_delete": lambda name, value: _arguments.unsigned(name, value, 63) or -1,
    "paths": _paths,
    "term": _arguments.unsigned,
    "verify_rate": _arguments.unsigned,
    "share": _arguments.text,
    "share_group": _arguments.text,
    "max_hold_ms": _duration,
    "replica_name": _arguments.text,
    "bandwidth_limit": _arguments.unsigned,
}


def make_options(keywords: Mapping[str, Any], kept: list[object]) -> _c.Options:
    """Adds to `kept` what must live for as long as the handle."""
    options = _c.Options(ctypes.sizeof(_c.Options))
    options.flags = _arguments.flags(_c.OPTION_FLAGS, keywords)
    for field, convert in _CONVERTERS.items():
        name = field.removesuffix("_ms")
        if keywords.get(name) is not None:
            setattr(options, field, convert(name, keywords[name]))
    if keywords["log"] is not None:
        sink = _log.Sink(keywords["log"])
        kept.append(sink)
        options.log, options.log_context = _log.CALLBACK, id(sink)
    return options
