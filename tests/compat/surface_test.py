"""Holds today's library and tool against the surface of every release. Run it in a build folder."""

import re
import tempfile
import unittest
from pathlib import Path

import surface

LIBRARY = Path(".libs/libfabsync.so")
RELEASES = sorted((Path(__file__).parent / "releases").iterdir())


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.header = surface.HEADER.read_text()


class Today(Case):
    def stub(self):
        if not LIBRARY.exists():
            self.assertIn("build_libtool_libs=no", surface.output("./libtool", "--config"))
            self.skipTest("this build has no shared library")
        return surface.make_stub(self.header, surface.soname(LIBRARY), self.folder)

    def test_the_library_exports_the_headers_calls_with_versions_and_nothing_else(self):
        self.assertEqual(surface.exports(self.stub()), surface.exports(LIBRARY))
        self.assertEqual({name[:name.index("@@FABSYNC_")] for name in surface.exports(LIBRARY)},
                         surface.calls(self.header),
                         "lib/libfabsync.map must list every call of the header")

    def test_the_binary_interface_of_every_release_holds(self):
        today = surface.abi(self.stub())
        self.assertTrue(RELEASES)
        for release in RELEASES:
            breaks = surface.abi_breaks((release / "abi.xml").read_text(), today, self.folder)
            self.assertFalse(breaks, f"programs built for {release.name} would break")

    def test_the_constants_flags_and_fields_of_every_release_remain(self):
        today = surface.names("./fabsync", self.folder)
        for release in RELEASES:
            promised = set((release / "names.txt").read_text().splitlines())
            self.assertEqual({line.split()[0] for line in promised},
                             {"constant", "macro", "flag", "field"})
            self.assertEqual(sorted(promised - today), [], f"{release.name} had these")


def appended(struct):
    return rf"\}} {struct};", f"uint64_t added; }} {struct};"


class ChangedHeaders(Case):
    """The check itself. A change is a list of patterns, each with its replacement."""

    ALLOWED = {
        "fields are appended": [appended(f"fabsync_{name}") for name in
                                ("options", "filter", "status", "view", "entry", "progress")],
        "a parameter is renamed": [(r"unsigned replicas,", "unsigned count,")],
    }
    REFUSED = {
        "a field is inserted": [(r"uint64_t budget;", r"uint64_t added; \g<0>")],
        "two fields swap": [(r"uint64_t budget;", "uint64_t max_size ;"),
                            (r"uint64_t max_size;", "uint64_t budget;")],
        "a field changes its type as another is appended":
            [(r"uint64_t budget;", "double budget;"), appended("fabsync_options")],
        "the element of an array grows": [appended("fabsync_extent")],
        "a parameter changes": [(r"unsigned replicas,", "size_t replicas,")],
        "a call is removed": [(r"void fabsync_release\(.*", "")],
    }

    def changed(self, change):
        header = self.header
        for pattern, replacement in change:
            header, count = re.subn(pattern, replacement, header)
            self.assertEqual(count, 1, pattern)
        return header

    def abi(self, change):
        return surface.abi(surface.make_stub(self.changed(change), "stub", self.folder))

    def test_only_a_break_is_refused(self):
        old = self.abi([])
        for name, change in {**self.ALLOWED, **self.REFUSED}.items():
            with self.subTest(name):
                new = self.abi(change)
                self.assertNotEqual(old, new)
                breaks = surface.abi_breaks(old, new, self.folder)
                self.assertRegex(breaks, r"^$" if name in self.ALLOWED else r"^status (4|12):")

    def test_a_renumbered_constant_is_missed(self):
        new = surface.constants(self.changed([(r"FABSYNC_ONCE = 2", "FABSYNC_ONCE = 3")]), self.folder)
        self.assertEqual(surface.constants(self.header, self.folder) - new, {"constant FABSYNC_ONCE 2"})
