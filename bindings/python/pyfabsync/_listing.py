"""Selecting a server's files and datasets, and describing them."""

import ctypes
import dataclasses
import enum
from collections.abc import Sequence

from . import _arguments, _c
from ._c import library
from ._errors import check
from ._handle import Handle


@dataclasses.dataclass(frozen=True)
class Filter:
    """fabsync_filter in fabsync.h. A plain str may stand for a filter with only a pattern."""

    pattern: str | None = None
    """*, ? and [...] within a segment, ** across them; or a folder's name."""
    _: dataclasses.KW_ONLY
    first: str | None = None
    """The first name, in the order of bytes."""
    last: str | None = None
    """The last name. Names that begin with it are selected too."""
    since_ns: int = 0
    """Modified then or later, in nanoseconds since 1970."""
    until_ns: int = 0
    """Modified before then."""
    exclude: Sequence[str] = ()
    """Patterns of names to leave out, as in rsync."""


class EntryFlag(enum.IntFlag):
    """FABSYNC_ENTRY_... in fabsync.h."""

    BUSY = 1
    RECENT = 2
    EXECUTABLE = 4
    DATASET = 8


@dataclasses.dataclass(frozen=True, kw_only=True)
class Entry:
    """A file or a dataset: fabsync_entry in fabsync.h."""

    name: str
    error: str | None
    size: int
    modified_ns: int
    version: int
    flags: EntryFlag


def make_filter(given: Filter | str | None) -> _c.Filter:
    given = given if isinstance(given, Filter) else Filter(given)
    if isinstance(given.exclude, str):
        raise TypeError("exclude must be a list of patterns, not a str")
    names = {"pattern": given.pattern, "first": given.first, "last": given.last}
    pattern, first, last = (None if value is None else _arguments.text(name, value)
                            for name, value in names.items())
    exclude = [_arguments.text("exclude", each) for each in given.exclude]
    return _c.Filter(ctypes.sizeof(_c.Filter), pattern, first, last,
                     _arguments.unsigned("since_ns", given.since_ns, 63),
                     _arguments.unsigned("until_ns", given.until_ns, 63),
                     (ctypes.c_char_p * (len(exclude) + 1))(*exclude))


def convert_entry(entry: _c.Entry) -> Entry:
    fields = _c.fields_of(entry)
    fields["flags"] = EntryFlag(entry.flags)
    return Entry(**fields)


def list_entries(remote: Handle, filter: _c.Filter, milliseconds: int) -> list[Entry]:
    listing = ctypes.POINTER(_c.Listing)()
    try:
        check(library.fabsync_list(remote.pointer(), ctypes.byref(filter), milliseconds,
                                   ctypes.byref(listing)))
        return [convert_entry(listing[0].entries[i][0]) for i in range(listing[0].count)]
    finally:
        library.fabsync_listing_free(listing)
