"""A user's surroundings: the tool on the PATH, and the library where pkg-config finds it."""

import os
import re
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
sys.path.append(str(SOURCE / "tests/interop"))
import rig  # noqa: E402

BUILD = rig.BUILD
PATIENCE = 120  # seconds; it only ends a test that would hang


def blocks(page, language):
    """The fenced blocks of a page that are in that language."""
    found = re.findall(r"^```(\w*)\n(.*?)^```$", (SOURCE / page).read_text(), re.M | re.S)
    return [text for kind, text in found if kind == language]


def until(attempt, explain):
    """Returns the first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := attempt()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.05)
    return result


class Case(rig.Case):
    def setUp(self):
        super().setUp()
        (self.folder / "fabsync.pc").write_text(
            f"Name: fabsync\nDescription: as built\nVersion: 0\n"
            f"Cflags: -I{SOURCE}/lib/include\nLibs: -L{BUILD}/.libs -lfabsync\n")
        self.environment = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}",
                            "PKG_CONFIG_PATH": str(self.folder),
                            "LD_LIBRARY_PATH": str(BUILD / ".libs")}

    def need(self, what, is_there):
        if not is_there:
            self.assertNotIn("CI", os.environ, f"{what} is missing")
            self.skipTest(f"{what} is missing")

    def need_programs(self, *names):
        for name in names:
            self.need(name, shutil.which(name))

    def need_library(self):
        if not (BUILD / ".libs/libfabsync.so").exists():
            self.skipTest("this build has no shared library")

    def output(self, *words, status=0):
        ended = subprocess.run([str(word) for word in words], cwd=self.folder, capture_output=True,
                               env=self.environment, encoding="utf-8", timeout=3 * PATIENCE)
        self.assertEqual(ended.returncode, status, ended.stdout + ended.stderr)
        self.errors = ended.stderr
        return ended.stdout

    def launch(self, *words):
        """Its input and output are pipes. Reading ends after a time, since it is then killed."""
        process = self.start(words, env=self.environment, stdin=subprocess.PIPE, bufsize=1)
        watchdog = threading.Timer(3 * PATIENCE, process.kill)
        watchdog.start()
        self.addCleanup(watchdog.cancel)
        return process

    def publisher(self, *words):
        process = self.launch(BUILD / "examples/publisher", "127.0.0.1:0", *words)
        process.address = process.stdout.readline().removeprefix("listening on ").strip()
        self.assertTrue(process.address, "the publisher did not start")
        return process
