"""The examples in other languages, each built as its first lines say."""

import re
import sys

from user import SOURCE, Case, until

EXAMPLES = SOURCE / "examples"

PYTHON_USER = """
import sys, unittest
sys.path.insert(0, sys.argv[1])
import replica
expect = unittest.TestCase()
with replica.Replica(sys.argv[2]) as prices:
    with prices.acquire(timeout=120) as view:
        data = view.data
        assert isinstance(data, memoryview) and len(data) == 8000000 and view.version == 1
        with expect.assertRaises(TypeError):
            data[0] = 1
    with expect.assertRaises(ValueError):
        data[0]

    with expect.assertRaises(BufferError), prices.acquire() as view:
        kept = view.data[:8].cast("q")
    print("commit", flush=True)
    with expect.assertRaisesRegex(replica.Error, "held"):
        prices.acquire(view.serial, timeout=120)
    assert kept[0] == 0
    del kept
    view = prices.acquire(view.serial, timeout=120)
assert view.data.cast("q")[0] == 100, "a view outlives its replica"
with expect.assertRaises(replica.Error):
    prices.acquire()
"""

CSHARP_USER = """
using System;
static class User {
    static void Refuses<T>(Action action) where T : Exception {
        try { action(); } catch (T) { return; }
        throw new Exception("there was no " + typeof(T));
    }
    static void Main(string[] words) {
        using (var replica = new Fabsync.Replica(words[0])) {
            var view = replica.Acquire(0, 120000);
            Refuses<ArgumentException>(() => view.Read<long>(view.Size - 7));
            view.Dispose();
            Refuses<ObjectDisposedException>(() => view.Read<long>(0));
        }
    }
}
"""


class Examples(Case):
    def setUp(self):
        super().setUp()
        self.need_library()

    def build(self, name, *more):
        text = (EXAMPLES / name).read_text()
        (self.folder / name).write_text(text)
        self.output("sh", "-c", " ".join([re.search(r"Build: ([^,\n]*)", text)[1], *more]))

    def check_replica(self, *command):
        """It follows, fails with the library's words, and comes back from its folder."""
        self.key("ä.key")
        publisher = self.publisher("ä.key")
        source = f"{publisher.address}/prices"
        self.output(*command, source, status=1)
        self.assertIn("key", self.errors)

        replica = self.launch(*command, source, "ä.key", "state")
        for version in 1, 2, 3:
            self.assertEqual(replica.stdout.readline(), f"version {version}: total {100 * version - 100}\n")
            print(file=publisher.stdin)
        until((self.folder / "state/fabsync.state").exists, lambda: "nothing was saved")
        for process in replica, publisher:
            process.kill()
            process.wait()
        replica = self.launch(*command, source, "ä.key", "state")
        self.assertRegex(replica.stdout.readline(), r"version \d: total \d+, from before the restart")

    def test_cpp(self):
        self.need_programs("c++")
        self.build("scoped.cpp", "-Wall -Wextra -Wconversion -Werror")
        self.check_replica("./scoped")

    def test_csharp(self):
        self.need_programs("mcs", "mono")
        self.environment["LC_ALL"] = "C.UTF-8"
        self.build("Replica.cs", "-warnaserror")
        self.check_replica("mono", "Replica.exe")

        (self.folder / "User.cs").write_text(CSHARP_USER)
        self.output("mcs", "User.cs", "-r:Replica.exe")
        self.output("mono", "User.exe", f"{self.publisher().address}/prices")

    def test_python(self):
        self.check_replica(sys.executable, EXAMPLES / "replica.py")

    def test_python_view_cannot_be_used_after_release(self):
        publisher = self.publisher()
        user = self.launch(sys.executable, "-Bc", PYTHON_USER, EXAMPLES, f"{publisher.address}/prices")
        self.assertEqual(user.stdout.readline(), "commit\n")
        print(file=publisher.stdin)
        self.assertEqual(user.wait(), 0)

    def test_python_is_typed(self):
        self.need_programs("mypy")
        self.output("mypy", "--strict", "--cache-dir=/dev/null", EXAMPLES / "replica.py")
