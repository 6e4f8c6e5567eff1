"""A publisher in each language feeds replicas in the others, through their drivers."""

import os
import subprocess
import threading
import unittest
from pathlib import Path

DRIVERS = Path(os.environ["FABSYNC_TEST_DRIVERS"])
LANGUAGES = ("cpp", "dotnet", "python")
COUNT = 600_000_000 if os.environ.get("FABSYNC_TEST_LONG") else 1_000_000
PATIENCE = 900  # seconds; it only ends a test that would hang


class Languages(unittest.TestCase):
    def start(self, language, *words):
        process = subprocess.Popen([DRIVERS / language / "driver", *map(str, words)], bufsize=1,
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        for undo in process.stdin.close, process.stdout.close, process.wait, process.kill, watchdog.cancel:
            self.addCleanup(undo)
        return process

    def feed_the_others(self, language):
        # The last two lie past 2 GB and 4 GB in the long form.
        changes = [(0, -5), (COUNT // 2, 1 << 40), (COUNT - 1, 7)]
        publisher = self.start(language, "publish", COUNT)
        source = publisher.stdout.readline().strip() + "/numbers"
        replicas = {other: self.start(other, "follow", source, 1 + len(changes))
                    for other in LANGUAGES if other != language}

        def expect(version, total):
            for other, replica in replicas.items():
                self.assertEqual(replica.stdout.readline(), f"{version} {COUNT} {total}\n", other)

        total = COUNT * (COUNT - 1) // 2
        expect(1, total)
        for version, (index, value) in enumerate(changes, 2):
            print(index, value, file=publisher.stdin)
            self.assertEqual(publisher.stdout.readline(), f"{version}\n")
            total += value - index
            expect(version, total)
        publisher.stdin.close()
        self.assertEqual([each.wait() for each in (publisher, *replicas.values())], [0, 0, 0])

    def test_python_feeds_dotnet_and_cpp(self):
        self.feed_the_others("python")

    def test_dotnet_feeds_python_and_cpp(self):
        self.feed_the_others("dotnet")

    def test_cpp_feeds_python_and_dotnet(self):
        self.feed_the_others("cpp")


unittest.main()
