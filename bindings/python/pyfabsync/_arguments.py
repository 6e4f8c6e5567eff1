"""Checks arguments. ctypes itself would wrap numbers round, and cut strings at a NUL."""

import math
import operator
import os
from collections.abc import Mapping

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]

_LONGEST_MS = 2**31 - 1


def unsigned(name: str, value: int, bits: int = 64) -> int:
    try:
        value = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None
    if not 0 <= value < 1 << bits:
        raise ValueError(f"{name} must be from 0 to 2**{bits} - 1, not {value}")
    return value


def seconds(name: str, value: float | None) -> float:
    """None is without end."""
    if value is None:
        return math.inf
    if not value >= 0:
        raise ValueError(f"{name} must be 0 or more seconds, or None, not {value}")
    return float(value)


def milliseconds(name: str, value: float | None) -> int:
    """-1 is without end, as is all that an int cannot hold, which is over 24 days."""
    exact = seconds(name, value) * 1000
    return math.ceil(exact) if exact <= _LONGEST_MS else -1


def _without_nul(name: str, value: bytes) -> bytes:
    if b"\0" in value:
        raise ValueError(f"{name} must not contain a NUL character")
    return value


def text(name: str, value: str) -> bytes:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str, not {type(value).__name__}")
    return _without_nul(name, value.encode("utf-8", "surrogateescape"))


def path(name: str, value: Path) -> bytes:
    return _without_nul(name, os.fsencode(value))


def flags(bits: Mapping[str, int], keywords: Mapping[str, object]) -> int:
    return sum(bit for name, bit in bits.items() if keywords.get(name))
