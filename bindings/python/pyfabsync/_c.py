"""Loads the library, and declares what fabsync.h does. Every call gives up the GIL."""

import ctypes
import sys
from ctypes import (POINTER, c_char, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint, c_uint32,
                    c_uint64, c_void_p)
from pathlib import Path
from typing import Any


class Options(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t), ("provider", c_char_p), ("key_file", c_char_p),
        ("log", c_void_p), ("log_context", c_void_p), ("max_size", c_uint64), ("budget", c_uint64),
        ("max_write_wait_ms", c_int32), ("peer_timeout_ms", c_int32),
        ("max_connections", c_uint32), ("flags", c_uint32), ("key", c_char_p),
        ("state_folder", c_char_p), ("bind", c_char_p), ("relay", c_char_p),
        ("rdma_port", c_uint64), ("max_delete", c_int64), ("paths", c_char_p), ("term", c_uint64),
        ("verify_rate", c_uint64), ("share", c_char_p), ("share_group", c_char_p),
        ("max_hold_ms", c_int64), ("replica_name", c_char_p), ("bandwidth_limit", c_uint64),
    ]


class View(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p), ("size", c_size_t), ("version", c_uint64), ("epoch", c_uint64),
        ("serial", c_uint64), ("flags", c_uint32), ("term", c_uint64),
    ]


class Range(ctypes.Structure):
    _fields_ = [("offset", c_size_t), ("length", c_size_t)]


class Filter(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t), ("pattern", c_char_p), ("from", c_char_p), ("to", c_char_p),
        ("since_ns", c_int64), ("until_ns", c_int64), ("exclude", POINTER(c_char_p)),
    ]


class Entry(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p), ("error", c_char_p), ("size", c_uint64), ("modified_ns", c_int64),
        ("version", c_uint64), ("flags", c_uint32),
    ]


class Listing(ctypes.Structure):
    _fields_ = [("count", c_size_t), ("entries", POINTER(POINTER(Entry)))]


class Extent(ctypes.Structure):
    _fields_ = [("file", c_void_p), ("offset", c_uint64), ("buffer", c_char_p), ("size", c_size_t)]


class Progress(ctypes.Structure):
    _fields_ = [
        ("event", c_int32), ("name", c_char_p), ("cause", c_char_p), ("size", c_uint64),
        ("files_done", c_uint64), ("files_total", c_uint64), ("bytes_done", c_uint64),
        ("bytes_total", c_uint64), ("disk_ns", c_int64), ("network_ns", c_int64),
    ]


class Status(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t), ("state", c_int32), ("flags", c_uint32), ("error", c_int32),
        ("save_error", c_int32), ("since_ns", c_int64), ("replicas", c_uint64),
        ("epoch", c_uint64), ("version", c_uint64), ("size", c_uint64),
        ("saved_version", c_uint64), ("lag", c_uint64), ("copy_done", c_uint64),
        ("copy_total", c_uint64), ("wire_bytes", c_uint64), ("bytes_per_second", c_uint64),
        ("provider", c_char * 16), ("peer", c_char * 272), ("provider_reason", c_char * 512),
        ("error_text", c_char * 512), ("save_error_text", c_char * 512), ("term", c_uint64),
        ("highest_term", c_uint64), ("verified_bytes", c_uint64), ("differences", c_uint64),
        ("readers", c_uint64), ("held_by", c_char * 128), ("stale_ns", c_int64),
        ("replica_name", c_char * 128),
    ]


VIEW_UNCONFIRMED = 1
LOG_WARNING, LOG_INFO, LOG_DEBUG = 1, 2, 3
# Each key is the keyword argument that sets the flag.
OPTION_FLAGS = {
    "insecure": 1, "once": 2, "clear_bulk": 4, "compress": 8, "track_writes": 16,
    "second_copy": 32, "spin": 64, "no_write_wait": 128, "no_device_writes": 256,
}
OPEN_FLAGS = {"skip_busy": 0x10000, "lease": 0x20000}
FETCH_FLAGS = {
    "follow": 0x40000, "delete": 0x80000, "no_flush": 0x100000, "compare": 0x200000,
    "append": 0x400000, "dry_run": 0x800000, "links": 0x1000000,
}

# The context of each callback is a Python object.
LogFunction = ctypes.CFUNCTYPE(None, ctypes.py_object, c_int, c_char_p)
ProgressFunction = ctypes.CFUNCTYPE(None, ctypes.py_object, POINTER(Progress))

# Each call's result, and then its arguments.
CALLS: dict[str, list[Any]] = {
    "last_error": [c_char_p],
    "version": [c_char_p],
    "init": [c_int],
    "listen": [c_int, c_char_p, c_void_p, c_void_p],
    "server_address": [c_char_p, c_void_p],
    "server_stop": [None, c_void_p],
    "server_close": [None, c_void_p],
    "serve": [c_int, c_void_p, c_char_p],
    "publish": [c_int, c_void_p, c_char_p, c_void_p, c_size_t, c_void_p],
    "will_write": [c_int, c_void_p, c_size_t, c_size_t],
    "write": [c_int, c_void_p, c_size_t, c_void_p, c_size_t],
    "resize": [c_int, c_void_p, c_size_t],
    "commit": [c_int, c_void_p, c_void_p],
    "replace": [c_int, c_void_p, c_void_p, c_size_t, c_void_p],
    "wait_replicated": [c_int, c_void_p, c_uint64, c_uint, c_int],
    "verify": [c_int, c_void_p, c_int, c_void_p],
    "unpublish": [None, c_void_p],
    "subscribe": [c_int, c_char_p, c_void_p, c_void_p],
    "acquire": [c_int, c_void_p, c_uint64, c_int, c_void_p],
    "changes": [c_int, c_void_p, c_uint64, c_void_p, c_void_p],
    "release": [None, c_void_p],
    "promote": [c_int, c_void_p, c_void_p, c_uint64, c_void_p, c_void_p, c_void_p],
    "replica_stop": [None, c_void_p],
    "replica_close": [None, c_void_p],
    "connect": [c_int, c_char_p, c_void_p, c_void_p],
    "remote_stop": [None, c_void_p],
    "remote_close": [None, c_void_p],
    "list": [c_int, c_void_p, c_void_p, c_int, c_void_p],
    "listing_free": [None, c_void_p],
    "open": [c_int, c_void_p, c_char_p, c_uint, c_int, c_void_p],
    "file_entry": [POINTER(Entry), c_void_p],
    "read_many": [c_int, c_void_p, c_size_t, c_int],
    "file_close": [None, c_void_p],
    "fetch": [c_int, c_void_p, c_void_p, c_char_p, c_uint, c_int, c_void_p, c_void_p],
    "replica_status": [c_int, c_void_p, c_void_p],
    "remote_status": [c_int, c_void_p, c_void_p],
    "dataset_status": [c_int, c_void_p, c_void_p],
    "dataset_replica_status": [c_int, c_void_p, c_uint, c_void_p],
    "replica_path_status": [c_int, c_void_p, c_uint, c_void_p],
    "remote_path_status": [c_int, c_void_p, c_uint, c_void_p],
    "dataset_path_status": [c_int, c_void_p, c_uint, c_uint, c_void_p],
    "replica_events": [c_void_p, c_void_p],
    "dataset_events": [c_void_p, c_void_p],
    "events_fd": [c_int, c_void_p, c_void_p],
    "events_handle": [c_int, c_void_p, c_void_p],
    "events_take": [c_uint, c_void_p],
}

if sys.platform == "win32":
    _FILE_NAME = "libfabsync-1.dll"
    _ADVICE = "install the wheel again, into a 64-bit Python"
else:
    _FILE_NAME = "libfabsync.so.1"
    _ADVICE = ("install libfabric1 libssl3 libhwloc15 liblz4-1 libxxhash0 (Debian, Ubuntu), or "
               "libfabric openssl-libs hwloc-libs lz4-libs xxhash-libs (Fedora, RHEL). If they are "
               "there, build the wheel on this system")


def fields_of(struct: ctypes.Structure, errors: str = "surrogateescape") -> dict[str, Any]:
    """A copy, with the strings decoded."""
    fields = {field[0]: getattr(struct, field[0]) for field in struct._fields_}
    return {name: value.decode("utf-8", errors) if isinstance(value, bytes) else value
            for name, value in fields.items()}


def _load() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(str(Path(__file__).resolve().parent / "library" / _FILE_NAME))
    except OSError as error:
        raise ImportError(f"pyfabsync cannot load its library: {error}; {_ADVICE}") from None
    for name, (result, *arguments) in CALLS.items():
        function = getattr(loaded, f"fabsync_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded


library = _load()
