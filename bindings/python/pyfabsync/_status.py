"""How current a copy is, and how its connection does."""

import ctypes
import dataclasses
import enum
from collections.abc import Callable
from typing import Any

from . import _c
from ._errors import ErrorCode, check


class State(enum.IntEnum):
    """FABSYNC_STATE_... in fabsync.h."""

    CONNECTING = 1
    SYNCING = 2
    LIVE = 3
    DISCONNECTED = 4
    STOPPED = 5
    BEHIND = 6
    DEPOSED = 7


class StatusFlag(enum.IntFlag):
    """FABSYNC_STATUS_... in fabsync.h."""

    TOO_SLOW = 1
    UNCONFIRMED = 2
    COMPARES_ALL = 4
    CONFLICT = 8
    DIFFERS = 16


@dataclasses.dataclass(frozen=True, kw_only=True)
class Status:
    """fabsync_status in fabsync.h, which describes each field."""

    state: State
    flags: StatusFlag
    error: ErrorCode | None
    save_error: ErrorCode | None
    since_ns: int
    replicas: int
    epoch: int
    version: int
    size: int
    saved_version: int
    lag: int
    copy_done: int
    copy_total: int
    wire_bytes: int
    bytes_per_second: int
    provider: str
    peer: str
    provider_reason: str
    error_text: str
    save_error_text: str
    term: int
    highest_term: int
    verified_bytes: int
    differences: int
    readers: int
    held_by: str
    stale_ns: int
    replica_name: str


def _convert(status: _c.Status) -> Status:
    fields = _c.fields_of(status, "replace")
    fields.update(state=State(status.state), flags=StatusFlag(status.flags),
                  error=ErrorCode(status.error) if status.error else None,
                  save_error=ErrorCode(status.save_error) if status.save_error else None)
    del fields["struct_size"]
    return Status(**fields)


def read_status(fill: Callable[[Any], Any]) -> Status:
    status = _c.Status(ctypes.sizeof(_c.Status))
    check(fill(ctypes.byref(status)))
    return _convert(status)


def read_statuses(fill: Callable[[int, Any], Any]) -> list[Status]:
    """Those from index 0 up to the last."""
    statuses: list[Status] = []
    status = _c.Status(ctypes.sizeof(_c.Status))
    while (code := fill(len(statuses), ctypes.byref(status))) != ErrorCode.ENOENT:
        check(code)
        statuses.append(_convert(status))
    return statuses
