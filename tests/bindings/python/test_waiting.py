"""Every wait ends on Ctrl-C, on another thread's close(), and when its task is cancelled."""

import asyncio
import functools
import itertools
import os
import signal
import socket
import sys
import threading
from unittest import mock

import pyfabsync
from support import (PATIENCE, AsyncCase, Case, in_thread, is_in, linux_only, numbers_of,
                     share_name, until)

PUBLISHER = """
import sys, pyfabsync
with pyfabsync.Server("127.0.0.1:0", peer_timeout=120) as server:
    server.publish("zeros", bytearray(8))
    print(server.address, flush=True)
    sys.stdin.read()
"""


class Waits:
    """Each case gives end() a call that would go on, and the function in which it waits."""

    def test_acquire(self):
        self.publish()
        self.end(self.replica(), "acquire", 1, within="_call_acquire")

    def test_acquire_of_a_shared_copy(self):
        replica = self.enterContext(pyfabsync.Replica(f"shared:{share_name()}"))
        self.end(replica, "acquire", within="_call_acquire")

    def test_wait_events(self):
        self.publish()
        self.end(self.dataset, "wait_events", within="_are_pending")

    def test_wait_replicated(self):
        self.publish()
        self.end(self.dataset, "wait_replicated", 1, within="repeat")

    def test_verify(self):
        server = self.publish()
        with self.replica(second_copy=False).acquire():
            self.commit(1)
            self.end(self.dataset, "verify", within="_as_writer", closing=server)

    def test_fetch(self):
        self.end(self.serve({"a": b"a"}), "fetch", None, self.folder / "copy", follow=True,
                 within="_call")

    def silent_remote(self):
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        return self.enterContext(pyfabsync.Remote(address, peer_timeout=PATIENCE))

    def test_list(self):
        self.end(self.silent_remote(), "list", within="list_entries")

    def test_open(self):
        self.end(self.silent_remote(), "open", "a", within="open_file")

    @linux_only
    def test_read(self):
        publisher = self.start("-c", PUBLISHER)
        remote = self.enterContext(
            pyfabsync.Remote(publisher.stdout.readline().strip(), peer_timeout=PATIENCE))
        file = remote.open("zeros")
        publisher.send_signal(signal.SIGSTOP)
        os.waitpid(publisher.pid, os.WUNTRACED)
        self.end(file, "read_ranges", [(0, 8)], within="_read", closing=remote)


class CtrlC(Waits, Case):
    def end(self, target, method, *arguments, within, closing=None, **keywords):
        def interrupt():
            until(lambda: is_in(within) and is_in(method, threading.main_thread().ident))
            signal.raise_signal(signal.SIGINT)

        self.addCleanup(signal.signal, signal.SIGINT,
                        signal.signal(signal.SIGINT, signal.default_int_handler))
        with self.assertRaises(KeyboardInterrupt):
            in_thread(interrupt)
            getattr(target, method)(*arguments, **keywords)
        (closing or target).close()
        until(lambda: not is_in(within))


class Closing(Waits, Case):
    def end(self, target, method, *arguments, within, closing=None, **keywords):
        waiting = in_thread(functools.partial(getattr(target, method), *arguments, **keywords))
        until(lambda: is_in(within))
        closers = [in_thread(target.close) for _ in range(2)]
        with self.fails(ValueError, "ECLOSED"):
            waiting.result(PATIENCE)
        (closing or target).close()
        for closer in closers:
            closer.result(PATIENCE)
        until(lambda: not is_in(within))


class Cancelling(Waits, Case):
    def end(self, target, method, *arguments, within, closing=None, **keywords):
        async def cancel():
            task = asyncio.create_task(getattr(target, f"{method}_async")(*arguments, **keywords))
            await asyncio.to_thread(until, lambda: is_in(within))
            task.cancel()
            with self.assertRaises(asyncio.CancelledError):
                await task

        asyncio.run(cancel())
        if method in ("verify", "list", "open", "read_ranges"):  # these go on in the background
            (closing or target).close()
        until(lambda: not is_in(within))


class InterruptedAnywhere(Case):
    def interrupt_at_each_step(self, call, check):
        """Raises KeyboardInterrupt wherever Python may: on entering a function, and after a call.
        `check` runs while the traceback is still there."""
        for step in itertools.count(1):
            steps = itertools.count(1)

            def profile(frame, event, argument):
                is_ours = frame.f_globals.get("__package__") == "pyfabsync"
                if is_ours and event in ("call", "c_return") and next(steps) == step:
                    raise KeyboardInterrupt

            try:
                sys.setprofile(profile)
                call()
                return self.assertGreater(step, 5)
            except KeyboardInterrupt:
                check()
            finally:
                sys.setprofile(None)

    def test_no_view_stays_held(self):
        self.publish()
        for replica in self.replica(second_copy=False), self.shared_reader(second_copy=False):
            def check():
                version = self.commit(2)
                until(lambda: replica.acquire(timeout=PATIENCE).version == version)

            self.interrupt_at_each_step(replica.acquire, check)

    def test_closing_again_finishes_the_job(self):
        server, buffer = self.server(), bytearray(8)
        datasets = [server.publish("zeros", buffer)]

        def check():
            datasets.pop().close()
            datasets.append(server.publish("zeros", buffer))

        def close():
            with mock.patch("sys.unraisablehook", ignored.append):
                datasets[0].close()
            if ignored:  # it came within a finalizer
                raise ignored.pop().exc_type

        ignored = []
        self.interrupt_at_each_step(close, check)

    def test_other_threads_can_still_write(self):
        self.publish()
        self.interrupt_at_each_step(self.dataset.commit,
                                    lambda: in_thread(self.commit, 1).result(PATIENCE))


class Asyncio(AsyncCase):
    async def test_following_and_the_other_waits(self):
        server = self.publish()
        async with pyfabsync.Replica(self.source) as replica:
            async for view in replica:
                array = numbers_of(view)
                self.assertEqual(array[0], view.version - 1)
                if view.version == 4:
                    break
                await self.dataset.wait_replicated_async(self.commit(view.version))
            self.assertIn(pyfabsync.Event.VERSION, await replica.wait_events_async())
            self.assertEqual(await self.dataset.verify_async(), 0)
            with self.fails(TimeoutError, "ETIMEDOUT", "the next commit"):
                await replica.acquire_async(view.serial, timeout=0)
        self.assertEqual([view async for view in replica], [])

        remote, threads = self.remote(server), set()
        self.assertEqual([entry.size for entry in await remote.list_async()], [8000])
        with await remote.open_async("numbers") as file:
            self.assertEqual(await file.read_ranges_async([(8, 2)]), [b"\1\0"])
        await remote.fetch_async("numbers", self.folder / "copy",
                                 progress=lambda progress: threads.add(threading.get_ident()))
        self.assertEqual((self.folder / "copy").read_bytes(), self.numbers.tobytes())
        self.assertEqual(threads, {threading.get_ident()})

    async def test_cancelling_drops_a_view_that_has_come_already(self):
        self.publish()
        replica = self.replica()
        task = asyncio.create_task(replica.acquire_async(after=1))
        await asyncio.sleep(0)
        until(lambda: is_in("_call_acquire"))
        self.commit(1)
        until(lambda: not is_in("_do_work"))  # the loop stands still meanwhile
        task.cancel()
        try:
            await task
            self.fail("it was not cancelled")
        except asyncio.CancelledError:
            replica.promote(self.server())
