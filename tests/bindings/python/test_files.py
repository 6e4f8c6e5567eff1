"""Listing, reading and fetching a server's files."""

import gc
import io
import os
import random
import threading
import zipfile

import numpy
import pyfabsync
from pyfabsync import EntryFlag, Filter, ProgressEvent, State
from support import PATIENCE, Case, linux_only, until

FILES = {"a.txt": b"one\ntwo\n", "b.bin": b"", "ä/c.txt": b"three"}


class Listing(Case):
    def test_filters(self):
        remote = self.serve(FILES)
        for given, expected in [
            (None, list(FILES)), ("**.txt", ["a.txt", "ä/c.txt"]),
            (Filter(first="b", last="c"), ["b.bin"]), (Filter(exclude=["*.txt", "x"]), ["b.bin"]),
            (Filter(since_ns=10**18 + 1), []), (Filter(until_ns=10**18), []),
            (Filter(since_ns=10**18, until_ns=10**18 + 1), list(FILES)),
        ]:
            with self.subTest(given):
                self.assertEqual([entry.name for entry in remote.list(given)], expected)
        self.assertRaises(TypeError, remote.list, Filter(exclude="*.txt"))

    def test_entries_and_status(self):
        remote = self.serve(FILES, paths=2)
        self.file_server.publish("a.data", bytearray(3))
        dataset, file = remote.list("a.*", timeout=PATIENCE)
        self.assertEqual((dataset.size, dataset.flags), (3, EntryFlag.DATASET))
        self.assertEqual((file.size, file.modified_ns, file.error), (8, 10**18, None))
        self.assertEqual(remote.status().state, State.LIVE)
        until(lambda: [path.state for path in remote.path_statuses()] == [State.LIVE] * 2)


class Reading(Case):
    def test_it_is_a_raw_file(self):
        with self.serve(FILES).open("a.txt") as file:
            self.assertIsInstance(file, io.RawIOBase)
            self.assertEqual((file.name, file.entry.size, file.writable()), ("a.txt", 8, False))
            self.assertEqual((file.read(3), file.tell(), file.read(), file.read()),
                             (b"one", 3, b"\ntwo\n", b""))
            self.assertEqual((file.seek(-4, io.SEEK_END), file.read(99)), (4, b"two\n"))
            self.assertEqual((file.seek(91, io.SEEK_CUR), file.read(1)), (99, b""))
            self.assertRaises(OSError, file.seek, -1)
            self.assertRaises(ValueError, file.seek, 0, 9)
            self.assertRaises(TypeError, file.readinto, b"read-only")
            self.assertEqual(file.read_ranges([(4, 3), (0, 1), (8, 0)]), [b"two", b"o", b""])
            with self.fails(ValueError, "ERANGE", "outside"):
                file.read_ranges([(1, 2**62)])
        self.assertTrue(file.closed)
        self.assertRaises(ValueError, file.read)

    def test_other_modules_can_read_it(self):
        archive, table = io.BytesIO(), io.BytesIO()
        with zipfile.ZipFile(archive, "w") as writing:
            writing.writestr("inner", "text")
        numpy.save(table, numpy.arange(5))
        remote = self.serve(FILES | {"z.zip": archive.getvalue(), "t.npy": table.getvalue()})
        with io.TextIOWrapper(io.BufferedReader(remote.open("a.txt")), "utf-8") as text:
            self.assertEqual(list(text), ["one\n", "two\n"])
        self.assertEqual(zipfile.ZipFile(remote.open("z.zip")).read("inner"), b"text")
        self.assertEqual(list(numpy.load(remote.open("t.npy"))), [0, 1, 2, 3, 4])

    def test_reading_into_a_large_array(self):
        server, content = self.publish(), bytearray(random.randbytes(1_000_003) * 17)
        server.publish("large", content)
        target = numpy.zeros(len(content) + 1, numpy.uint8)
        with self.remote(server).open("large") as file:
            self.assertEqual(file.readinto(target), len(content))
        self.assertTrue(target.tobytes() == content + b"\0")

    def test_failures(self):
        remote = self.serve(FILES)
        with self.fails(FileNotFoundError, "ENOENT", "missing"):
            remote.open("missing")
        file = remote.open("a.txt")
        (self.served / "a.txt").write_bytes(b"other")
        with self.fails(OSError, "ECHANGED"):
            file.read()

    @linux_only
    def test_a_locked_file(self):
        remote = self.serve(FILES)
        with open(self.served / "a.txt", "r+b") as writer:
            with remote.open("a.txt", lease=True), self.assertRaises(BlockingIOError):
                os.lockf(writer.fileno(), os.F_TLOCK, 0)
            os.lockf(writer.fileno(), os.F_LOCK, 0)
            with self.fails(BlockingIOError, "EBUSY"):
                remote.open("a.txt", skip_busy=True)
            with self.fails(TimeoutError, "ETIMEDOUT"):
                remote.open("a.txt", timeout=0.1)

    def test_closing_a_remote_closes_its_files(self):
        remote = self.serve(FILES)
        file = remote.open("a.txt")
        remote.close()
        with self.fails(ValueError, "ECLOSED", "the file is closed"):
            file.read()
        file.close()

    def test_a_file_keeps_its_dropped_remote(self):
        self.serve(FILES)
        file = pyfabsync.Remote(self.file_server.address).open("a.txt")
        gc.collect()
        with file:
            self.assertEqual(file.read(3), b"one")


class Fetching(Case):
    def copies(self):
        copy = self.folder / "copy"
        return {file.relative_to(copy).as_posix(): file.read_bytes()
                for file in copy.rglob("*.*") if not file.name.startswith(".")}

    def test_all_progress_comes_on_the_callers_thread(self):
        reports = []
        self.serve(FILES).fetch(None, self.folder / "copy", progress=lambda progress:
                                reports.append((threading.get_ident(), progress)))
        self.assertEqual(self.copies(), FILES)
        self.assertEqual({thread for thread, _ in reports}, {threading.get_ident()})
        self.assertEqual({each.name: each.size for _, each in reports
                          if each.event is ProgressEvent.SAVED},
                         {name: len(content) for name, content in FILES.items()})

    def test_flags_and_max_delete(self):
        remote, copy = self.serve(FILES, max_delete=0), self.folder / "copy"
        remote.fetch(None, copy, dry_run=True)
        self.assertEqual(self.copies(), {})
        remote.fetch(None, copy, no_flush=True)
        (copy / "extra.txt").write_bytes(b"")
        with self.fails(OSError, "ETOOBIG"):
            remote.fetch(None, copy, delete=True)
        self.remote(self.file_server, max_delete=1).fetch(None, copy, delete=True)
        self.assertEqual(self.copies(), FILES)

    def test_an_exception_in_the_callback_ends_the_fetch(self):
        remote = self.serve(FILES)
        with self.assertRaises(ZeroDivisionError):
            remote.fetch(None, self.folder / "copy", follow=True, progress=lambda progress: 1 / 0)
        self.assertEqual(remote.status().state, State.STOPPED)

    def test_the_callback_may_close_the_remote(self):
        remote = self.serve(FILES)

        def close_when_done(progress):
            if progress.event is ProgressEvent.CAUGHT_UP:
                remote.close()

        with self.fails(ValueError, "ECLOSED"):
            remote.fetch(None, self.folder / "copy", follow=True, progress=close_when_done)
        self.assertEqual(self.copies(), FILES)
