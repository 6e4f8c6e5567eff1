"""The package declares what fabsync.h does, and leaves out nothing without a reason."""

import ctypes
import dataclasses
import inspect
import re
import subprocess
from pathlib import Path

import pyfabsync
from pyfabsync import _c, _options
from support import SOURCE, Case, linux_only

HEADER = re.sub(r"/\*.*?\*/", "", (SOURCE / "lib/include/fabsync.h").read_text(), flags=re.S)
STRUCTS = [_c.Options, _c.View, _c.Range, _c.Filter, _c.Entry, _c.Listing, _c.Extent, _c.Progress,
           _c.Status]
LEFT_OUT = {
    "strerror": "fabsync_last_error() says more",
    "read": "fabsync_read_many() does the same",
    "events_set_callback": "wait_events() runs the caller's code on the caller's thread",
    "events_set_port": "asyncio does not share its completion port",
}


def names_of(struct):
    return [name for name, _ in struct._fields_]


def keywords_of(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}


class Header(Case):
    def test_the_version(self):
        self.assertEqual(pyfabsync.__version__,
                         ".".join(re.findall(r"#define FABSYNC_VERSION_\w+ (\d+)", HEADER)))
        pyfabsync.init()

    def test_constants(self):
        ours = {name: getattr(_c, name) for name in dir(_c) if name.startswith(("LOG_", "VIEW_"))}
        for prefix, members in [
            ("", pyfabsync.ErrorCode.__members__), ("STATE_", pyfabsync.State.__members__),
            ("STATUS_", pyfabsync.StatusFlag.__members__), ("EVENT_", pyfabsync.Event.__members__),
            ("ENTRY_", pyfabsync.EntryFlag.__members__), ("", _c.OPTION_FLAGS),
            ("PROGRESS_", pyfabsync.ProgressEvent.__members__), ("OPEN_", _c.OPEN_FLAGS),
            ("FETCH_", _c.FETCH_FLAGS),
        ]:
            ours |= {prefix + name.upper(): value for name, value in members.items()}
        self.assertEqual(ours, {name: int(value, 0) for name, value
                                in re.findall(r"FABSYNC_(\w+) = ([-\w]+)", HEADER)})

    def test_calls(self):
        scalars = {"void": None, "int": ctypes.c_int, "unsigned": ctypes.c_uint,
                   "size_t": ctypes.c_size_t, "uint64_t": ctypes.c_uint64}
        pointers = ctypes.c_void_p, ctypes.c_char_p, ctypes.POINTER(_c.Entry)
        calls = {name: [result, *arguments.split(",")] for result, name, arguments in re.findall(
            r"^(?!typedef)(\w[\w ]* \*?)fabsync_(\w+)\((.*?)\);", HEADER, re.M | re.S)}
        self.assertEqual(sorted([*_c.CALLS, *LEFT_OUT]), sorted(calls))
        code = "".join(file.read_text() for file in Path(pyfabsync.__file__).parent.glob("*.py"))
        for name, ours in _c.CALLS.items():
            with self.subTest(name):
                self.assertRegex(code, rf"library\.fabsync_{name}\b")
                self.assertEqual(["*" if each in pointers else each for each in ours],
                                 ["*" if "*" in each else scalars[each.split()[0]]
                                  for each in calls[name] if each != "void"])

    def test_fields(self):
        bodies = dict(re.findall(r"typedef struct fabsync_(\w+) \{(.*?)\}", HEADER, re.S))
        self.assertEqual({struct.__name__.lower(): names_of(struct) for struct in STRUCTS},
                         {name: re.findall(r"(\w+)(?:\[\d+\])?[,;]", body)
                          for name, body in bodies.items()})
        for name in "Status", "Entry", "Progress":
            self.assertEqual({field.name for field in dataclasses.fields(getattr(pyfabsync, name))},
                             set(names_of(getattr(_c, name))) - {"struct_size"})

    @linux_only
    def test_layouts(self):
        lines = ["#include <fabsync.h>"]
        for struct in STRUCTS:
            name = f"fabsync_{struct.__name__.lower()}"
            facts = [f"sizeof({name}) == {ctypes.sizeof(struct)}"]
            for field, kind in struct._fields_:
                member, place = f"(({name} *)0)->{field}", getattr(struct, field)
                facts += [f"offsetof({name}, {field}) == {place.offset}",
                          f"sizeof({member}) == {place.size}"]
                is_signed = int(kind in (ctypes.c_int32, ctypes.c_int64))
                facts += [f"_Generic({member}, int32_t: 1, int64_t: 1, default: 0) == {is_signed}"]
            lines += [f'_Static_assert({fact}, "");' for fact in facts]
        subprocess.run(["cc", "-fsyntax-only", f"-I{SOURCE}/lib/include", "-xc", "-"], check=True,
                       input="\n".join(lines), text=True)

    def test_each_option_and_flag_is_a_keyword(self):
        fields = set(names_of(_c.Options)) - {"struct_size", "flags", "log_context"}
        self.assertEqual({*_options._CONVERTERS, "log"}, fields)
        handles = pyfabsync.Server, pyfabsync.Replica, pyfabsync.Remote
        self.assertEqual(set().union(*map(keywords_of, handles)),
                         {name.removesuffix("_ms") for name in fields} | set(_c.OPTION_FLAGS))
        self.assertEqual(keywords_of(pyfabsync.Remote.open), {*_c.OPEN_FLAGS, "timeout"})
        self.assertEqual(keywords_of(pyfabsync.Remote.fetch),
                         {*_c.OPEN_FLAGS, *_c.FETCH_FLAGS, "progress", "patience"})

    def test_async_forms_take_the_same_arguments(self):
        pairs = [(getattr(kind, name), getattr(kind, name.removesuffix("_async")))
                 for kind in map(vars(pyfabsync).get, pyfabsync.__all__)
                 for name in dir(kind) if name.endswith("_async")]
        self.assertEqual(len(pairs), 9)
        for one, other in pairs:
            self.assertEqual(inspect.signature(one), inspect.signature(other))
