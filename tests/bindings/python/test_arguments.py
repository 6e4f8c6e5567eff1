"""Arguments that C would take wrongly."""

import copy
import math
import pickle

import numpy
import pyfabsync
from support import KEY, Case


class Arguments(Case):
    def test_numbers_are_never_wrapped_or_rounded(self):
        server, remote = self.publish(), self.serve({"a": b"a"})
        dataset, replica, file = self.dataset, self.replica(), remote.open("a")
        for call in [
            lambda n: dataset.write(n, b"x"), lambda n: dataset.will_write(n, 1),
            lambda n: dataset.will_write(0, n), dataset.resize, dataset.wait_replicated,
            lambda n: dataset.wait_replicated(1, n), dataset.path_statuses, replica.acquire,
            replica.acquire().changes, lambda n: replica.promote(server, term=n),
            lambda n: server.publish("other", bytearray(1), size=n),
            lambda n: file.read_ranges([(n, 0)]), lambda n: file.read_ranges([(0, n)]),
            lambda n: remote.list(pyfabsync.Filter(since_ns=n)),
            lambda n: pyfabsync.Server("127.0.0.1:0", budget=n),
        ]:
            for number, error in (-1, ValueError), (2**64, ValueError), (1.0, TypeError):
                self.assertRaisesRegex(error, " must be ", call, number)
        self.assertRaisesRegex(ValueError, " must be ", dataset.wait_replicated, 1, 2**32)
        with self.fails(ValueError, "ERANGE"):
            dataset.write(2**64 - 1, b"xx")
        dataset.write(numpy.int32(1), b"x")

    def test_timeouts(self):
        self.publish()
        for call in self.replica().acquire, self.dataset.verify, self.dataset.wait_events:
            self.assertRaisesRegex(ValueError, "timeout", call, timeout=math.nan)
            self.assertRaisesRegex(ValueError, "timeout", call, timeout=-1)
            self.assertRaises(TypeError, call, timeout="1")
            self.dataset.wait_replicated(self.commit(1), timeout=1e300)
            call(timeout=math.inf)
        with self.fails(ValueError, "EINVAL", "100"):
            self.server(peer_timeout=0)

    def test_strings_are_never_cut(self):
        server, remote = self.server(), self.serve({"a": b"a"})
        for call in [
            pyfabsync.Server, pyfabsync.Replica, pyfabsync.Remote, server.serve, remote.list,
            remote.open, lambda text: server.publish(text, bytearray(1)),
            lambda text: remote.fetch("a", text), lambda text: self.server(key_file=text),
            lambda text: remote.list(pyfabsync.Filter(exclude=[text])),
        ]:
            self.assertRaisesRegex(ValueError, "NUL", call, "127.0.0.1:0\0/a")
            self.assertRaises(TypeError, call, 5)

    def test_paths_may_be_objects(self):
        key_file, state = self.folder / "ä.key", self.folder / "ä"
        key_file.touch(0o600)
        key_file.write_text(KEY)
        self.publish(key_file=key_file)
        self.replica(key_file=bytes(key_file), state_folder=state).close()
        self.dataset.close()
        with self.replica(key=KEY, state_folder=state).acquire() as view:
            self.assertEqual((view.is_unconfirmed, view.data), (True, self.numbers.tobytes()))

    def test_handles_cannot_be_copied(self):
        server, remote, replica = self.publish(), self.serve({"a": b"a"}), self.replica()
        for handle in server, self.dataset, replica, replica.acquire(), remote, remote.open("a"):
            for call in copy.copy, copy.deepcopy, pickle.dumps:
                self.assertRaisesRegex(TypeError, "cannot be copied", call, handle)
