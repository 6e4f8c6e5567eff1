"""Servers and datasets."""

import array
import ctypes
import gc
import mmap
import threading
import weakref

import numpy
import pyfabsync
from support import PATIENCE, Case, in_thread, numbers_of, until


class Publishing(Case):
    def newest(self, replica, dataset, version):
        dataset.wait_replicated(version, timeout=PATIENCE)
        with replica.acquire(timeout=PATIENCE) as view:
            self.assertEqual(view.version, version)
            return bytes(view.data)

    def test_writes_and_announced_stores_arrive(self):
        server = self.server()
        buffer = bytearray(b"abcdef")
        dataset = server.publish("ä", buffer)
        replica = self.replica(f"{server.address}/ä")
        dataset.write(0, b"X")
        dataset.write(1, memoryview(b"xYx")[1:2])
        dataset.will_write(4, 2)
        buffer[4] = ord("Z")
        dataset.data[5:] = b"!"
        self.assertEqual(self.newest(replica, dataset, dataset.commit()), b"XYcdZ!")

    def test_tracked_stores_need_no_announcing(self):
        self.publish(track_writes=True)
        replica = self.replica()
        self.numbers[7] = -1
        self.assertEqual(self.newest(replica, self.dataset, self.dataset.commit()),
                         self.numbers.tobytes())

    def test_any_writable_contiguous_buffer_is_published_in_memory_order(self):
        server = self.server()
        table = numpy.arange(6, dtype=numpy.uint8).reshape(2, 3)
        for name, (buffer, expected) in enumerate([
            (table, bytes(range(6))), (numpy.asfortranarray(table), bytes([0, 3, 1, 4, 2, 5])),
            (numpy.zeros(2, [("Open", "u1")]), bytes(2)), (numpy.zeros((0, 3)), b""),
            (bytearray(), b""), (array.array("B", b"ab"), b"ab"), (mmap.mmap(-1, 3), bytes(3)),
            (ctypes.c_uint8(65), b"A"),
        ]):
            with self.subTest(buffer), server.publish(str(name), buffer) as dataset:
                self.assertEqual(dataset.data, expected)
                with self.replica(f"{server.address}/{name}").acquire() as view:
                    self.assertEqual(view.data, expected)

    def test_other_buffers_are_refused(self):
        server = self.publish()
        for buffer, error, words in [
            (b"abc", TypeError, "read-only"), (numpy.zeros(8)[::2], ValueError, "contiguous"),
            (numpy.zeros(8)[::-1], ValueError, "contiguous"), ("abc", TypeError, "bytes-like"),
            (numpy.array([None]), TypeError, "objects"),
            (numpy.zeros(1, [("a", "i8"), ("b", "O")]), TypeError, "objects"),
        ]:
            with self.subTest(buffer):
                self.assertRaisesRegex(error, words, server.publish, "other", buffer)
                self.assertRaisesRegex(error, words, self.dataset.replace, buffer)
        self.assertRaisesRegex(ValueError, "contiguous", self.dataset.write, 0, self.numbers[::2])

    def test_a_published_buffer_cannot_move_until_it_is_unpublished(self):
        server = self.server()
        growing, mapped, under = bytearray(8), mmap.mmap(-1, 8), bytearray(8)
        whole, sliced = numpy.zeros(8), numpy.zeros(8)
        for buffer, move in [
            (lambda: growing, lambda: growing.extend(bytes(1 << 20))),
            (lambda: mapped, mapped.close),
            (lambda: whole, lambda: whole.resize(1 << 20, refcheck=False)),
            (lambda: sliced[2:], lambda: sliced.resize(1 << 20, refcheck=False)),
            (lambda: numpy.ndarray(1, buffer=under), under.clear),
        ]:
            with server.publish("moving", buffer()):
                self.assertRaises((BufferError, ValueError), move)
            move()

    def test_a_dropped_buffer_and_dataset_stay_published(self):
        server = self.server()
        with memoryview(numpy.full(1 << 20, 7)) as memory:
            expected = memory.tobytes()
            server.publish("sevens", memory)
        gc.collect()
        self.assertEqual(self.replica(f"{server.address}/sevens").acquire().data, expected)

    def test_a_dropped_server_lets_go_of_its_buffers(self):
        buffer = numpy.zeros(8)
        dataset = pyfabsync.Server("127.0.0.1:0").publish("zeros", buffer)
        buffer = weakref.ref(buffer)
        gc.collect()
        self.assertEqual(dataset.commit(), 2)
        del dataset
        gc.collect()
        until(lambda: buffer() is None)

    def test_data_outlives_its_dataset_and_server(self):
        with pyfabsync.Server("127.0.0.1:0") as server:
            dataset = server.publish("sevens", numpy.full(1 << 20, 7, numpy.int64))
            sevens = numbers_of(dataset)
        self.assertEqual(sevens.sum(), 7 << 20)
        with self.fails(ValueError, "ECLOSED", "the dataset is closed"):
            dataset.data

    def test_resizing_stays_within_the_buffer(self):
        server = self.server()
        with self.fails(ValueError, "ERANGE", "has 4 bytes"):
            server.publish("log", bytearray(4), size=5)
        dataset = server.publish("log", bytearray(b"abcd"), size=2)
        replica = self.replica(f"{server.address}/log")
        self.assertEqual(self.newest(replica, dataset, 1), b"ab")
        with self.fails(ValueError, "ERANGE", "outside"):
            dataset.write(2, b"x")
        with self.fails(ValueError, "ERANGE", "has 4 bytes"):
            dataset.resize(5)
        dataset.resize(4)
        self.assertEqual((dataset.size, dataset.data), (4, b"abcd"))
        self.assertEqual(self.newest(replica, dataset, dataset.commit()), b"abcd")

    def test_replacing_lets_go_of_the_old_buffer_only_after_success(self):
        self.publish()
        replica, old = self.replica(), weakref.ref(self.numbers)
        del self.numbers
        self.dataset.will_write(0, 1)
        with self.fails(ValueError, "EINVAL", "uncommitted"):
            self.dataset.replace(bytearray(b"new"))
        self.assertIsNotNone(old())
        self.dataset.commit()
        version = self.dataset.replace(bytearray(b"new!"), size=3)
        self.assertIsNone(old())
        self.assertEqual(self.newest(replica, self.dataset, version), b"new")
        self.assertRaises(ValueError, self.dataset.resize, 5)

    def test_verifying_repairs_an_unannounced_store(self):
        self.publish()
        replica = self.replica()
        self.assertEqual(self.dataset.verify(timeout=PATIENCE), 0)
        self.numbers[3] = -3
        self.assertEqual(self.dataset.verify(), 4096)
        self.assertEqual(self.newest(replica, self.dataset, 2), self.numbers.tobytes())

    def test_threads_that_write_without_a_lock_do_no_harm_to_memory(self):
        for is_tracked in False, True:
            self.publish(track_writes=is_tracked)
            replica, start = self.replica(), threading.Barrier(3)

            def work(step):
                start.wait()
                for turn in range(40):
                    try:
                        step(turn)
                        self.dataset.commit()
                    except ValueError as error:
                        self.assertIn(error.code.name, ["EINVAL", "ERANGE"])

            for thread in [in_thread(work, step) for step in [
                lambda turn: self.dataset.write(0, bytes([turn]) * 300_000),
                lambda turn: self.dataset.resize(turn * 10_000),
                lambda turn: self.dataset.replace(bytearray(turn % 2 * 400_000)),
            ]]:
                thread.result(PATIENCE)
            self.assertEqual(self.newest(replica, self.dataset, self.dataset.commit()),
                             self.dataset.data)
