"""The tool and the actor as running programs, and how to wait for them."""

import os
import random
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
import unittest
import uuid
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path.cwd()
NATIVE = [str(BUILD / "fabsync")]
TOOL = shlex.split(os.environ.get("FABSYNC_TEST_TOOL", "")) or NATIVE
PATIENCE = 120  # seconds; it only ends a test that would hang

# A shell's background job ignores SIGINT, and the programs that end() stops would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def until(attempt, explain):
    """Returns the first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := attempt()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.02)
    return result


def await_text(read, pattern):
    return until(lambda: re.search(pattern, read()), lambda: f"no {pattern!r} in: {read()}")


def contents(path):
    return path.read_bytes() if path.exists() else None


def replace_file(path, size=300_000):
    data = os.urandom(size)
    path.with_name("new").write_bytes(data)
    path.with_name("new").rename(path)
    return data


def own_address():
    """On a loopback address that nothing else uses, so a server can restart on the same port."""
    return "127." + ".".join(str(random.SystemRandom().randrange(1, 255)) for _ in range(3)) + ":0"


class Program(subprocess.Popen):
    """It is killed at the end of the test, or once a read from it can only be hanging."""

    def __init__(self, case, words, lifetime=3 * PATIENCE, **settings):
        self.log_path = case.folder / f"{uuid.uuid4().hex}.log"
        with open(self.log_path, "wb") as log:
            super().__init__([str(word) for word in words], cwd=case.folder, stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE, stderr=log, **settings)
        watchdog = threading.Timer(lifetime, self.kill)
        watchdog.start()
        case.addCleanup(watchdog.cancel)
        case.addCleanup(self.end)

    def end(self):
        """By SIGINT, which Wine too passes on, so that no shared copy stays behind."""
        self.send_signal(2)
        self.stdout.close()
        self.stdin.close()
        self.wait()

    def log(self):
        return self.log_path.read_text()

    def await_log(self, pattern):
        return await_text(self.log, pattern)

    def line(self):
        line = self.stdout.readline().decode()
        assert line, f"{self.args} has ended: {self.log()}"
        return line.rstrip()


class Actor(Program):
    """tests/support/actor.c, which checks every view that it takes."""

    def __init__(self, case, build=BUILD):
        super().__init__(case, [build / "tests/actor"], bufsize=0)

    def end(self):
        """At the end of its input it closes all that it has."""
        self.stdin.close()
        self.wait()
        self.stdout.close()

    def ask(self, command):
        self.stdin.write(f"{command}\n".encode())
        reply = self.line()
        assert reply.startswith("ok"), f"{command}: {reply}"
        return dict(re.findall(r"(\w+)=(\S+)", reply))


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.share = "test-" + uuid.uuid4().hex
        self.data = replace_file(self.folder / "data")

    def need(self, what, is_there):
        if not is_there:
            self.assertNotIn("CI", os.environ, f"this needs {what}")
            self.skipTest(f"this needs {what}")

    def start(self, *words, tool=TOOL, **settings):
        return Program(self, [*tool, *words], **settings)

    def finish(self, *words, status=0, tool=TOOL, **settings):
        """Returns its output, and leaves its messages in `said`."""
        ended = subprocess.run([*tool, *map(str, words)], cwd=self.folder, capture_output=True,
                               stdin=subprocess.DEVNULL, timeout=PATIENCE, **settings)
        self.said = ended.stderr.decode()
        self.assertEqual(ended.returncode, status, self.said)
        return ended.stdout

    def key(self, name):
        self.finish("keygen", name, tool=NATIVE)
        return ["--key-file", name]

    def serve(self, *words, listen=None):
        """Serves the file "data"."""
        server = self.start("serve", "data", "--listen", listen or own_address(), *words, tool=NATIVE)
        server.address = server.line().removeprefix("listening on ")
        server.source = server.address + "/data"
        return server

    def owner(self, source, *words):
        owner = self.start("replica", source, "--share", self.share, *words)
        self.assertEqual(owner.line(), f"sharing {self.share}")
        return owner

    def refusing_address(self):
        holder = self.enterContext(socket.socket())
        holder.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{holder.getsockname()[1]}"

    def shared(self, *words, **settings):
        return self.finish("cat", f"shared:{self.share}", *words, **settings)

    def await_shared(self, data):
        until(lambda: self.shared() == data, lambda: "the shared copy has other bytes")
