"""The example in C++, built as its first lines say. tests/bindings runs those of the packages."""

import re

from user import SOURCE, Case, until

EXAMPLES = SOURCE / "examples"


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
