"""What every release sent and stored still works. Run it in a build folder."""

import json
import re
import shutil
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

RELEASES = sorted((Path(__file__).resolve().parent / "releases").iterdir())
TOOL = Path("fabsync").resolve()
SUBSCRIBE, LATEST, COMPRESSED, SHELVED = 5, 19, 32, 34
WRITE = r"publisher \S+ \S+"


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


class Stored(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def each(self, pattern):
        for release in RELEASES:
            paths = sorted(release.glob(pattern))
            self.assertTrue(paths, f"{release} has no {pattern}")
            yield from paths

    def succeeds(self, *command):
        result = run(*command)
        self.assertEqual(result.returncode, 0, f"{command}: {result.stderr}")
        return result.stdout

    def test_todays_replica_follows_the_recorded_publisher(self):
        for exchange in self.each("wire.txt"):
            self.succeeds("tests/wire-exchange", "replica", exchange)

    def test_todays_publisher_serves_the_recorded_replica(self):
        for exchange in self.each("wire.txt"):
            self.succeeds("tests/wire-exchange", "publisher", exchange)

    def test_the_first_exchange_has_every_frame_that_moves_a_dataset(self):
        types = set()
        for text in re.findall(r"^(?:publisher|replica) (\w+)", (RELEASES[0] / "wire.txt").read_text(), re.M):
            message = bytes.fromhex(text)
            while message:
                kind, length = struct.unpack_from("<HH", message)
                types.add(kind)
                message = message[4 + length:]
        self.assertEqual(types, {*range(SUBSCRIBE, LATEST + 1), *range(COMPRESSED, SHELVED + 1)})

    def test_an_exchange_that_differs_in_one_byte_is_noticed(self):
        lines = (RELEASES[0] / "wire.txt").read_text().splitlines()
        for end, start in ("replica", WRITE), ("publisher", WRITE), ("replica", "replica"):
            first = min(i for i, line in enumerate(lines) if re.match(start, line))
            altered = lines[first][:-1] + ("1" if lines[first][-1] == "0" else "0")
            path = self.folder / "wire.txt"
            path.write_text("\n".join([*lines[:first], altered, *lines[first + 1:], ""]))
            self.assertEqual(run("tests/wire-exchange", end, path).returncode, 1, (end, start))

    def test_the_state_folder_gives_its_version_without_a_publisher(self):
        for state in self.each("state"):
            copy = shutil.copytree(state, self.folder / state.parent.name, copy_function=shutil.copyfile)
            copy.chmod(0o700)
            self.succeeds("tests/state-folder", "read", copy)

    def test_the_key_opens_its_server_and_no_other_key_does(self):
        other, served = self.folder / "other.key", self.folder / "greeting"
        served.write_text("hello")
        self.succeeds(TOOL, "keygen", other)
        for key in self.each("test.key"):
            command = [TOOL, "serve", served, "--listen", "127.0.0.1:0", "--key-file", key, "--quiet"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
                try:
                    cat = [TOOL, "cat", server.stdout.readline().split()[-1] + "/greeting", "--timeout", "100"]
                    self.assertEqual(self.succeeds(*cat, "--key-file", key), "hello")
                    self.assertRegex(run(*cat, "--key-file", other).stderr, "key")
                finally:
                    server.terminate()

    def test_reports_validate_compare_and_export(self):
        for path in self.each("report-*.json"):
            report = json.loads(path.read_text())
            self.succeeds(TOOL, "report", "validate", path)
            exported = self.succeeds(TOOL, "report", "export", path, "--format", "csv")
            names = [row["name"] for row in report.get("results", [])]
            for name in names + [check["id"] for check in report.get("checks", [])]:
                self.assertIn(name, exported)
            if report["kind"] == "bench":
                self.succeeds(TOOL, "report", "compare", path, path)
