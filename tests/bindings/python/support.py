"""What the tests share: a server, a replica of it, and ways to wait."""

import asyncio
import concurrent.futures
import contextlib
import os
import subprocess
import sys
import tempfile
import threading
import time
import unittest
import uuid
from pathlib import Path

import numpy
import pyfabsync

SOURCE = Path(__file__).resolve().parents[3]
PATIENCE = 120  # seconds; it only ends a test that would hang
KEY = (SOURCE / "tests/compat/releases/1.0.0/test.key").read_text()

linux_only = unittest.skipIf(sys.platform == "win32",
                             "it needs fork(), SIGSTOP, fcntl() or Linux's tools")


def numbers_of(holder):
    return numpy.frombuffer(holder.data, numpy.int64)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return result


def is_in(function_name, thread=None):
    """Whether that thread, or else any, is within a function of that name."""
    for identity, frame in sys._current_frames().items():
        while frame is not None and thread in (None, identity):
            if frame.f_code.co_name == function_name:
                return True
            frame = frame.f_back
    return False


def in_thread(function, *arguments):
    """Returns a future."""
    future = concurrent.futures.Future()

    def run():
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def share_name():
    return f"python-{uuid.uuid4().hex}"


class Fixtures:
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def server(self, **options):
        return self.enterContext(pyfabsync.Server("127.0.0.1:0", **options))

    def publish(self, count=1000, **options):
        """Sets `numbers`, `dataset` and `source`, and returns the server."""
        server = self.server(**options)
        self.numbers = numpy.arange(count, dtype=numpy.int64)
        self.dataset = server.publish("numbers", self.numbers)
        self.source = f"{server.address}/numbers"
        return server

    def replica(self, source=None, **options):
        """It has a version already."""
        replica = self.enterContext(pyfabsync.Replica(source or self.source, **options))
        replica.acquire(timeout=PATIENCE).release()
        return replica

    def shared_reader(self, **options):
        name = share_name()
        self.owner = self.replica(share=name, **options)
        return self.replica(f"shared:{name}")

    def commit(self, value):
        """Sets the first number."""
        self.dataset.write(0, numpy.int64(value))
        return self.dataset.commit()

    def serve(self, files, **options):
        """Returns a remote. The files are in `served`, and have rested."""
        self.served = self.folder / "served"
        for name, content in files.items():
            (self.served / name).parent.mkdir(parents=True, exist_ok=True)
            (self.served / name).write_bytes(content)
            os.utime(self.served / name, (1e9, 1e9))
        self.file_server = self.server()
        self.file_server.serve(self.served)
        return self.remote(self.file_server, **options)

    def remote(self, server, **options):
        return self.enterContext(pyfabsync.Remote(server.address, **options))

    def start(self, *words):
        """Starts Python with those arguments. Its input and output are pipes."""
        process = self.enterContext(subprocess.Popen(
            [sys.executable, *map(str, words)], cwd=self.folder, encoding="utf-8", bufsize=1,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        self.addCleanup(watchdog.cancel)
        self.addCleanup(process.kill)
        return process

    def output(self, *words):
        """Of a Python that ends well, and with no complaint."""
        process = self.start(*words)
        output, errors = process.communicate()
        self.assertEqual((process.returncode, errors), (0, ""), output)
        return output

    @contextlib.contextmanager
    def fails(self, built_in, code, words=""):
        with self.assertRaisesRegex(built_in, words) as caught:
            yield
        self.assertIsInstance(caught.exception, pyfabsync.Error)
        self.assertEqual(caught.exception.code.name, code)


class Case(Fixtures, unittest.TestCase):
    pass


class AsyncCase(Fixtures, unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        asyncio.get_running_loop().slow_callback_duration = PATIENCE
