"""Replicas, their views, and the arrays that are made of those."""

import gc
import itertools

import numpy
import pyfabsync
from support import PATIENCE, Case, numbers_of


class Views(Case):
    def test_a_view_is_read_only_and_no_copy(self):
        self.publish(term=5)
        replica = self.replica()
        with replica.acquire() as view, replica.acquire() as other:
            self.assertEqual((view.version, view.serial, view.term, view.size, view.is_unconfirmed),
                             (1, 1, 5, 8000, False))
            self.assertEqual(view.epoch, self.dataset.status().epoch)
            self.assertTrue(numpy.shares_memory(numbers_of(view), numbers_of(other)))
            self.assertRaises(TypeError, view.data.__setitem__, 0, 1)
            self.assertRaises(ValueError, numbers_of(view).setflags, write=True)
        with self.fails(ValueError, "ECLOSED", "released"):
            view.data
        self.assertRaises(ValueError, view.changes, 0)

    def test_changes(self):
        self.publish()
        replica = self.replica()
        self.dataset.write(128, bytes(64))
        self.dataset.commit()
        with replica.acquire(after=1, timeout=PATIENCE) as view:
            self.assertEqual((view.changes(1), view.changes(0)), ([(128, 64)], [(0, 8000)]))
            with self.fails(ValueError, "EINVAL", "later than"):
                view.changes(3)

    def test_an_array_holds_its_version_until_it_is_gone(self):
        self.publish()
        replica = self.replica(second_copy=False)
        with replica.acquire() as view:
            kept = numbers_of(view)[:1]
        self.commit(-1)
        with self.fails(BufferError, "EHELD", "still held.*until it is deleted$"):
            replica.acquire(after=1)
        self.assertEqual(kept[0], 0)
        del kept
        self.assertEqual(numbers_of(replica.acquire(after=1, timeout=PATIENCE))[0], -1)

    def test_arrays_outlive_everything(self):
        server = self.publish(100_000)
        for make in (lambda data: numpy.frombuffer(data, numpy.int64), lambda data: data.cast("q"),
                     lambda data: numpy.ndarray(100_000, numpy.int64, data)):
            for replica in self.replica(), self.shared_reader():
                with replica, replica.acquire() as view, view.data as data:
                    kept = make(data)
                self.owner.close()
                self.assertEqual(kept[-1], 99_999)
        server.close()
        gc.collect()
        self.assertEqual(kept[-1], 99_999)

    def test_a_finalizer_in_a_cycle_can_still_read(self):
        self.publish(100_000)
        seen = []

        class Reader:
            def __del__(self):
                seen.append(self.data.cast("q")[-1])

        with pyfabsync.Replica(self.source) as replica:
            data = replica.acquire(timeout=PATIENCE).data
        reader = Reader()
        reader.data, reader.cycle = data, reader
        del data, reader
        gc.collect()
        self.assertEqual(seen, [99_999])

    def test_a_one_time_reader_gets_one_version(self):
        self.publish()
        with self.fails(ValueError, "ECLOSED", "one-time"):
            self.replica(once=True).acquire(after=1, timeout=PATIENCE)

    def test_iterating_releases_the_view_before_and_ends_on_close(self):
        self.publish()
        replica, views = self.replica(second_copy=False), []
        for view in replica:
            views.append(view)
            self.commit(1) if view.version < 3 else replica.close()
        self.assertEqual([view.version for view in views], [1, 2, 3])

    def test_a_view_stays_after_its_loop(self):
        self.publish()
        self.assertEqual(numbers_of(next(iter(self.replica())))[5], 5)


def views_in_with(replica):
    seen = 0
    while True:
        with replica.acquire(after=seen, timeout=PATIENCE) as view:
            seen = view.serial
            yield view


def views_without_with(replica):
    view = replica.acquire()
    while True:
        yield view
        view = replica.acquire(after=view.serial, timeout=PATIENCE)


class TheObviousLoop(Case):
    """The last array is still bound while the next view is awaited."""

    def follow(self, replica):
        """Each version changes all numbers."""
        for loop in views_in_with, views_without_with, iter:
            self.dataset.wait_replicated(self.dataset.commit(), timeout=PATIENCE)
            for view in itertools.islice(loop(replica), 4):
                array = numbers_of(view)
                self.assertTrue(numpy.array_equal(array, self.numbers))
                self.dataset.write(0, self.numbers + 1)
                self.dataset.commit()
            del view, array

    def test_small_updates(self):
        self.publish()
        self.follow(self.replica())

    def test_updates_beyond_what_a_replica_queues_with_a_state_folder(self):
        self.publish(2_200_000)
        self.follow(self.replica(state_folder=self.folder / "state"))

    def test_a_shared_copy(self):
        self.publish(100_000)
        self.follow(self.shared_reader())

    def test_a_reader_is_told_when_another_holds_the_second_copy(self):
        self.publish()
        reader = self.shared_reader()
        with self.owner.acquire():
            self.commit(1)
            with reader.acquire(after=1, timeout=PATIENCE) as view:
                self.commit(2)
                with self.fails(BufferError, "EHELD", "no other reader"):
                    reader.acquire(after=view.serial, timeout=PATIENCE)
            self.assertEqual(reader.acquire(after=view.serial, timeout=PATIENCE).version, 3)

    def test_a_shared_copy_without_a_second_copy_says_what_to_do(self):
        self.publish()
        reader = self.shared_reader(second_copy=False)
        with self.fails(BufferError, "EHELD", "--second-copy"):
            for view in reader:
                array = numbers_of(view)
                self.commit(array[0] + 1)
