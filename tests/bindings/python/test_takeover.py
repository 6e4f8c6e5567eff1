"""Promoting a replica, and the memory that then belongs to the library."""

import gc

import pyfabsync
from support import PATIENCE, Case, numbers_of, until


class Takeover(Case):
    def promote(self):
        self.publish(100_000, term=1)
        self.standby = self.server()
        return self.replica().promote(self.standby)

    def names(self):
        with pyfabsync.Remote(self.standby.address) as remote:
            return [entry.name for entry in remote.list(timeout=PATIENCE)]

    def test_replicas_move_over_and_the_publisher_is_deposed(self):
        main, standby = self.publish(term=1), self.server()
        source = f"{main.address},{standby.address}/numbers"
        heir, follower = self.replica(source), self.replica(source)
        with heir.acquire() as view:
            address = numbers_of(view).ctypes.data
            with self.fails(BufferError, "EHELD", "until it is deleted"):
                heir.promote(standby)
        dataset = heir.promote(standby, term=7)
        self.assertEqual(numbers_of(dataset).ctypes.data, address)
        dataset.resize(8008)
        numbers_of(dataset)[-1] = -1
        dataset.commit()
        view = next(view for view in follower if view.size == 8008)
        self.assertEqual((view.term, list(numbers_of(view)[-2:])), (7, [999, -1]))
        until(lambda: pyfabsync.Event.DEPOSED in self.dataset.wait_events(timeout=PATIENCE))
        with self.fails(OSError, "EDEPOSED"):
            self.dataset.wait_replicated(1)

    def test_unpublishing_waits_for_the_last_array(self):
        dataset = self.promote()
        array = numbers_of(dataset)
        with self.assertWarnsRegex(RuntimeWarning, "stays published"):
            dataset.close()
        array[-1] += 1
        self.assertEqual((array[-1], self.names()), (100_000, ["numbers"]))
        del array
        until(lambda: not self.names())

    def test_an_array_outlives_shrinking_and_the_server(self):
        dataset = self.promote()
        array = numbers_of(dataset)
        dataset.resize(0)
        dataset.commit()
        self.standby.close()
        with self.fails(ConnectionError, "ECONNECTION"):
            self.names()
        del dataset
        gc.collect()
        self.assertEqual(array[-1], 99_999)

    def test_replacing_is_refused_while_an_array_uses_the_memory(self):
        dataset = self.promote()
        array = numbers_of(dataset)
        for buffer in bytearray(8), array:
            with self.fails(BufferError, "EHELD", "delete those first"):
                dataset.replace(buffer)
        del array, buffer
        gc.collect()
        dataset.replace(bytearray(b"mine"))
        self.assertEqual(dataset.data, b"mine")
        self.assertRaises(ValueError, dataset.resize, 5)

    def test_the_library_limits_growth(self):
        with self.fails(OSError, "ETOOBIG", "can grow in place"):
            self.promote().resize(1 << 39)

    def test_a_reader_of_a_shared_copy_is_refused(self):
        self.publish()
        with self.fails(OSError, "ENOTSUP", "promote its owner"):
            self.shared_reader().promote(self.server())
        self.assertRaises(TypeError, self.owner.promote, self.owner)
