"""Importing, forking and exiting, each in a process of its own."""

import shutil
from pathlib import Path

import pyfabsync
from support import Case, linux_only, share_name

PRELUDE = """
import logging, multiprocessing, os, sys, threading, warnings, numpy, pyfabsync
warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
server = pyfabsync.Server("127.0.0.1:0", log=logging.Logger("quiet", logging.ERROR))
dataset = server.publish("numbers", numpy.arange(1_000_000, dtype=numpy.int64))
source = f"{server.address}/numbers"
def numbers_of(holder):
    return numpy.frombuffer(holder.data, numpy.int64)
"""

EXIT = """
replica, heir = pyfabsync.Replica(source), pyfabsync.Replica(source)
kept = numbers_of(replica.acquire())
heir.acquire().release()
promoted = numbers_of(heir.promote(pyfabsync.Server("127.0.0.1:0")))
remote = pyfabsync.Remote(server.address)
file = remote.open("numbers")

def go_on(step, has_begun):
    while True:
        try:
            step()
        except (ValueError, OSError, BufferError, RuntimeError):
            pass
        has_begun.set()

for step in [lambda: (dataset.will_write(0, 8), dataset.commit()), replica.acquire, remote.list,
             lambda: pyfabsync.Replica(source).acquire(), lambda: file.read_ranges([(0, 1 << 20)])]:
    has_begun = threading.Event()
    threading.Thread(target=go_on, args=(step, has_begun), daemon=True).start()
    has_begun.wait()

idle, published = pyfabsync.Server("127.0.0.1:0"), bytearray(8)
idle.publish("zeros", published)

class Late:
    def __del__(self, write=os.write, arrays=(kept, promoted), published=published):
        published.clear()  # the library has let go of it
        write(1, b"%d" % (int(arrays[0][-1]) + int(arrays[1][-1])))
sys.late = Late()  # the threads keep this module's names for good
"""

FORK = """
name, heirs_name = sys.argv[1:]
replicas = [pyfabsync.Replica(source), pyfabsync.Replica(source, share=name),
            pyfabsync.Replica(f"shared:{name}")]
views = [replica.acquire() for replica in replicas * 2]
heir = pyfabsync.Replica(source, share=heirs_name)
heir.acquire().release()
promoted = heir.promote(pyfabsync.Server("127.0.0.1:0"))
arrays = [numbers_of(holder) for holder in [*views, promoted]]

def child():
    print(*(array[-1] for array in arrays), numbers_of(views[2])[-1])
    for call in dataset.commit, replicas[0].acquire, replicas[2].status, dataset.wait_events:
        try:
            call()
        except ValueError as error:
            assert "fork" in str(error)
        else:
            sys.exit(f"{call} worked")
    for handle in server, *replicas:
        handle.close()
    with pyfabsync.Replica(f"shared:{name}") as own:
        assert numbers_of(own.acquire())[-1] == 999_999

for value in 1, 2:
    promoted.write(promoted.size - 8, numpy.int64(value))
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0, process.exitcode
dataset.commit()
assert replicas[2].acquire(after=1).version == 2
"""

SLOW_THREADS = """
import _thread, atexit, time
atexit.register(lambda: print(len(due)))
import pyfabsync
due, start = set(), _thread.start_new_thread

def start_slowly(function, arguments):
    def run():
        time.sleep(0.3)
        due.remove(run)
        function(*arguments)
    due.add(run)
    start(run, ())

_thread.start_new_thread = start_slowly
pyfabsync.Server("127.0.0.1:0")
"""


class Process(Case):
    def test_exiting_waits_for_threads_that_have_not_run_yet(self):
        self.assertEqual(self.output("-c", SLOW_THREADS), "0\n")

    def test_exiting_with_live_handles_and_busy_daemon_threads(self):
        self.assertEqual(self.output("-c", PRELUDE + EXIT), "1999998")

    @linux_only
    def test_a_child_of_fork_can_read_arrays_but_not_use_handles(self):
        output = self.output("-c", PRELUDE + FORK, share_name(), share_name())
        self.assertEqual(output, "".join(f"{'999999 ' * 6}{value} 999999\n" for value in (1, 2)))

    @linux_only
    def test_a_missing_library_names_the_packages(self):
        shutil.copytree(Path(pyfabsync.__file__).parent, self.folder / "pyfabsync")
        library = self.folder / "pyfabsync/library/libfabsync.so.1"
        library.write_bytes(library.read_bytes().replace(b"libhwloc.so", b"libhwlox.so"))
        _, errors = self.start("-c", "import pyfabsync").communicate()
        self.assertRegex(errors, "ImportError: .*libhwlox.*install .*libhwloc15.*hwloc-libs")
