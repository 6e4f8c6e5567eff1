"""The programs in examples/ and on docs/python.md, and the driver."""

import re

from support import KEY, SOURCE, Case, until

EXAMPLES = SOURCE / "examples"
DRIVER = SOURCE / "tests/bindings/python/driver.py"


class Examples(Case):
    def test_the_page(self):
        """Each example is a whole program, and prints what its comments say."""
        page = (SOURCE / "docs/python.md").read_text("utf-8")
        blocks = re.findall(r"^```python\n(.*?)^```$", page, re.M | re.S)
        self.assertGreater(len(blocks), 3)
        for block in blocks:
            with self.subTest(block):
                (self.folder / "example.py").write_text(block, "utf-8")
                self.assertEqual(self.output("example.py").splitlines(),
                                 re.findall(r"print\(.*\)  # (.*)", block))

    def test_the_replica_follows_the_publisher_and_comes_back_from_its_folder(self):
        (self.folder / "ä.key").touch(0o600)
        (self.folder / "ä.key").write_text(KEY)
        publisher = self.start(EXAMPLES / "publisher.py", "127.0.0.1:0", "ä.key", 10_000)
        source = publisher.stdout.readline().removeprefix("listening on ").strip() + "/prices"
        refused = self.start(EXAMPLES / "replica.py", source)
        self.assertRegex(refused.communicate()[1], "replica.py: .*key")
        self.assertEqual(refused.returncode, 1)

        replica = self.start(EXAMPLES / "replica.py", source, "ä.key", "state")
        for version, item in (1, 0), (2, 7919), (3, 5838):
            self.assertEqual(replica.stdout.readline(),
                             f"version {version}: total {100 * version - 100}\n")
            print(file=publisher.stdin)
            self.assertEqual(publisher.stdout.readline(),
                             f"version {version + 1}: item {item} went up\n")
        until((self.folder / "state/fabsync.state").exists)
        replica.kill()
        replica.wait()
        publisher.stdin.close()
        self.assertEqual(publisher.wait(), 0)
        replica = self.start(EXAMPLES / "replica.py", source, "ä.key", "state")
        self.assertRegex(replica.stdout.readline(),
                         r"version \d: total \d+, from before the restart")

    def test_the_driver(self):
        publisher = self.start(DRIVER, "publish", 10)
        source = f"{publisher.stdout.readline().strip()}/numbers"
        follower = self.start(DRIVER, "follow", source, 2)
        self.assertEqual(follower.stdout.readline(), "1 10 45\n")
        print(9, 2**63 - 1, file=publisher.stdin)
        self.assertEqual(follower.communicate(), (f"2 10 {35 - 2**63}\n", ""))
        self.assertRegex(self.output(DRIVER, "first-copy", source), rf"^80 \d+ \d+ {2**63 - 1}\n$")
        self.assertEqual(publisher.communicate(), ("2\n", ""))
