"""Status, events, the log and errors."""

import gc
import logging
import pickle
import queue
import threading
from unittest import mock

import pyfabsync
from pyfabsync import ErrorCode, Event, State
from support import KEY, PATIENCE, Case, until


class Status(Case):
    def test_both_ends_and_their_paths(self):
        server = self.publish(term=3)
        replica = self.replica(replica_name="Zoë", paths=2)
        self.dataset.wait_replicated(self.commit(1), timeout=PATIENCE)
        status = replica.status()
        self.assertEqual((status.state, status.version, status.size, status.term, status.peer),
                         (State.LIVE, 2, 8000, 3, server.address))
        self.assertIsNone(status.error)
        self.assertEqual(self.dataset.status().replicas, 1)
        self.assertEqual([each.replica_name for each in self.dataset.replica_statuses()], ["Zoë"])
        for paths in replica.path_statuses, lambda: self.dataset.path_statuses(0):
            until(lambda: [path.state for path in paths()] == [State.LIVE] * 2)
        self.assertEqual(self.dataset.path_statuses(1), [])

    def test_a_failure_shows(self):
        replica = self.enterContext(pyfabsync.Replica(f"{self.server().address}/missing"))
        status = until(lambda: (status := replica.status()).error and status)
        self.assertIs(status.error, ErrorCode.ENOENT)
        self.assertIn("missing", status.error_text)


class Events(Case):
    def await_event(self, source, event):
        until(lambda: event in source.wait_events(timeout=PATIENCE))

    def test_events_come_once(self):
        self.publish()
        with self.fails(TimeoutError, "ETIMEDOUT"):
            self.dataset.wait_events(timeout=0)
        replica = self.replica()
        self.await_event(replica, Event.VERSION)
        self.await_event(self.dataset, Event.ACKNOWLEDGED)
        self.dataset.close()
        self.await_event(replica, Event.PEER_LOST)


class Log(Case):
    def logger(self, on_record):
        logger = logging.Logger("test")
        logger.addFilter(on_record)
        return logger

    def test_lines_reach_the_logger_even_after_it_has_raised(self):
        records = queue.SimpleQueue()
        with mock.patch("traceback.print_exc") as complaint:
            self.publish(log=self.logger(lambda record: records.put(record) or 1 / 0))
            self.replica().close()
            self.replica().close()
            record = records.get(timeout=PATIENCE)
            self.assertIn("127.0.0.1", record.getMessage())
            self.assertEqual(record.levelname, "INFO")
            until(lambda: complaint.call_count >= 2)
            self.doCleanups()
            until(lambda: "fabsync-log" not in [each.name for each in threading.enumerate()])

    def test_the_logger_may_close_its_server(self):
        def close_if_ready(record):
            for server in servers:
                server.close()
                closed.set()

        servers, closed = [], threading.Event()
        servers.append(self.publish(log=self.logger(close_if_ready)))
        self.enterContext(pyfabsync.Replica(self.source))
        self.assertTrue(closed.wait(PATIENCE))
        self.assertRaises(ValueError, self.dataset.commit)

    def test_the_collector_may_close_a_server_on_the_servers_own_thread(self):
        class Owner:
            def __del__(self):
                self.server.close()
                threads.put(threading.get_ident())

        class CollectingQueue(queue.SimpleQueue):
            def qsize(self):
                gc.collect()
                return 0

        gc.disable()
        self.addCleanup(gc.enable)
        threads, owner = queue.SimpleQueue(), Owner()
        with mock.patch("pyfabsync._log._Lines", CollectingQueue):
            owner.server = pyfabsync.Server("127.0.0.1:0", log=self.logger(lambda record: False))
        buffer, address = bytearray(8), owner.server.address
        owner.server.publish("x", buffer)
        ending, owner.cycle = owner.server._handle._ending, owner
        del owner
        self.enterContext(pyfabsync.Replica(f"{address}/x"))
        self.assertNotEqual(threads.get(timeout=PATIENCE), threading.get_ident())
        until(lambda: ending._ended.is_set)
        buffer.clear()


class Errors(Case):
    def test_errors_are_pythons_own_with_the_librarys_words(self):
        server = self.publish(key=KEY)
        with self.fails(FileExistsError, "EEXIST", "published already"):
            server.publish("numbers", bytearray(1))
        with self.fails(OSError, "EADDRINUSE"):
            pyfabsync.Server(server.address)
        with self.fails(PermissionError, "EKEY", "key"):
            self.replica()
        with self.fails(TimeoutError, "ETIMEDOUT", "the next commit"):
            self.replica(key=KEY).acquire(after=1, timeout=0.06)
        with self.fails(TimeoutError, "ETIMEDOUT", "of the 2 replicas"):
            self.dataset.wait_replicated(1, 2, timeout=0)

    def test_an_error_survives_pickling(self):
        with self.assertRaises(ValueError) as caught:
            pyfabsync.Replica("no name")
        copy = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((type(copy), str(copy), copy.code),
                         (type(caught.exception), str(caught.exception), ErrorCode.EINVAL))
