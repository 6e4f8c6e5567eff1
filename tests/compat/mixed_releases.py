"""What the suites lack for a run with an earlier release: mixed-releases runs this.

Usage, from a build folder: mixed_releases.py OLD RELINKED. OLD has that release's fabsync and
tests/actor. RELINKED has its examples, on this build's library."""

import json
import re
import signal
import subprocess
import sys
import unittest
from pathlib import Path

from programs import BUILD, Actor, Case, contents, own_address, replace_file, until

OLD, RELINKED = Path(sys.argv.pop(1)), Path(sys.argv.pop(1))
SIZE = 6 << 20  # large enough to be relayed
BRIEF = ["--repeat", 1, "--duration", 0.002, "--timeout", 100]


class BothRoles:
    """`server` and `client` are build folders, one of each release."""

    def run_in(self, build, *words, **settings):
        return self.finish(*words, tool=[build / "fabsync"], **settings)

    def make_key(self, build, name="key"):
        self.run_in(build, "keygen", name)
        return ["--key-file", name]

    def listen(self, *words):
        server = self.start(*words, "--listen", "127.0.0.1:0", tool=[self.server / "fabsync"])
        return server.line().removeprefix("listening on ")

    def actor(self, build, *options):
        actor = Actor(self, build)
        for option in options:
            actor.ask(f"option {option}")
        return actor

    def key_option(self, build):
        self.make_key(build)
        return "key " + re.search(r"fabsync-key-1:\w+", (self.folder / "key").read_text())[0]

    def publish(self, address, *options):
        self.publisher = self.actor(self.server, *options)
        self.address = self.publisher.ask(f"listen {address}")["address"]
        self.latest = self.publisher.ask(f"publish data {SIZE} 1")

    def subscribe(self, build, *options):
        replica = self.actor(build, *options)
        replica.ask(f"subscribe {self.address}/data")
        self.catch_up(replica)
        return replica

    def catch_up(self, replica):
        seen = replica.ask(f"await {self.latest['epoch']} {self.latest['version']}")
        self.assertEqual({name: seen[name] for name in self.latest}, self.latest)

    def cost(self, payer, replicas, *commands):
        """The bytes that `payer` counts while the commands make a version and the replicas get it."""
        before = int(payer.ask("status")["wire_bytes"])
        for command in commands:
            self.latest = self.publisher.ask(command)
        for replica in replicas:
            self.catch_up(replica)
        return int(payer.ask("status")["wire_bytes"]) - before

    def replicate(self, *options):
        self.publish(own_address(), *options)
        replica = self.subscribe(self.client, *options)
        self.assertGreater(int(replica.ask("status")["wire_bytes"]), SIZE)
        self.publisher.ask("replicated 1")
        for update in ["change 5001 300000", "commit"], ["scatter 50", "commit"], ["tiny 300"]:
            self.assertLess(self.cost(replica, [replica], *update), SIZE // 10, update)
        self.assertLess(self.cost(replica, [replica], f"resize {SIZE + 100001}"), SIZE // 10)
        self.assertLess(self.cost(replica, [replica], f"resize {SIZE - 100001}"), SIZE // 10)

        before = int(replica.ask("status")["wire_bytes"])
        self.publisher.end()
        self.publish(self.address, *options)
        self.catch_up(replica)
        self.assertLess(int(replica.ask("status")["wire_bytes"]) - before, SIZE // 2)

    def test_updates_replacements_and_a_restart_without_a_key(self):
        self.replicate()

    def test_the_same_with_a_key_from_the_publishers_release(self):
        self.replicate(self.key_option(self.server))

    def test_the_same_compressed_with_a_key_from_the_replicas_release(self):
        self.replicate(self.key_option(self.client), "flags 8")

    def test_each_release_relays_to_the_other(self):
        key = self.key_option(self.client)
        self.publish("127.0.0.1:0", key)
        relays = [self.subscribe(build, key, "relay 127.0.0.1:0") for build in (self.client, self.server, self.client)]
        # On a busy machine, any one update may go round a relay.
        until(lambda: self.cost(self.publisher, relays, f"change 0 {SIZE}", "commit") < SIZE * 3 // 2,
              lambda: "the publisher sends more than one copy")

    def test_a_state_folder_of_the_other_release_gives_its_version_without_a_publisher(self):
        self.publish("127.0.0.1:0")
        writer = self.subscribe(self.server, "state state")
        self.cost(writer, [writer], "scatter 50", "commit", f"resize {SIZE + 1}")
        until(lambda: writer.ask("status")["saved"] == self.latest["version"], writer.log)
        writer.end()
        reader = self.actor(self.client, "state state")
        reader.ask(f"subscribe {self.refusing_address()}/data")
        self.assertEqual(reader.ask("view"), {**self.latest, "flags": "1"})

    def test_ls_cat_status_and_a_mirror_with_a_key(self):
        key = self.make_key(self.server)
        served, mirror = self.folder / "served", self.folder / "mirror"
        (served / "deep").mkdir(parents=True)
        files = {name: replace_file(served / name, size) for name, size in [("deep/large", SIZE), ("small", 9)]}
        address = self.listen("serve", served, *key)
        self.assertEqual(self.run_in(self.client, "ls", address, *key).decode().split(), [*files])
        self.assertEqual(self.run_in(self.client, "cat", f"{address}/deep/large", *key), files["deep/large"])
        self.run_in(self.client, "ls", address, *self.make_key(self.client, "other"), status=1)
        self.assertIn("different keys", self.said)

        follower = self.start("pull", address, f"{mirror}/", "--follow", "--delete", *key, tool=[self.client / "fabsync"])

        def await_mirror():
            until(lambda: subprocess.run(["diff", "-r", served, mirror], capture_output=True).returncode == 0,
                  follower.log)

        await_mirror()
        (served / "deep/large").write_bytes(b"inserted" + files["deep/large"])
        (served / "small").unlink()
        replace_file(served / "added")
        await_mirror()
        follower.send_signal(signal.SIGINT)
        self.assertEqual(follower.wait(), 0, follower.log())
        (served / "added").unlink()
        self.run_in(self.client, "pull", address, f"{mirror}/", "--delete", *key)
        self.assertIsNone(contents(mirror / "added"))

    def test_status_with_a_key_shows_a_replica(self):
        key = self.key_option(self.client)
        self.publish("127.0.0.1:0", key)
        replica = self.subscribe(self.client, key)
        self.cost(replica, [replica], "tiny 4")
        self.publisher.ask("replicated 1")
        self.run_in(self.client, "status", self.address, "--key-file", "key", "--json", "status.json")
        dataset, = json.loads((self.folder / "status.json").read_text())["datasets"]
        self.assertEqual((dataset["name"], dataset["size"], dataset["version"]), ("data", SIZE, 5))
        self.assertEqual([each["version"] for each in dataset["replicas"]], [5])
        self.run_in(self.server, "report", "validate", "status.json")

    def test_diag_interop_with_a_key(self):
        key = self.make_key(self.client)
        address = self.listen("peer", *key)
        self.run_in(self.client, "diag", "interop", address, "--provider", "tcp", "--timeout", 60, *key,
                    "--json", "interop.json")
        checks = json.loads((self.folder / "interop.json").read_text())["checks"]
        cells = {check["id"]: check["status"] for check in checks if check["id"].startswith("tcp/")}
        self.assertEqual(set(cells.values()), {"pass"}, self.said)
        self.assertLessEqual({"tcp/replication/to-peer", "tcp/replication/from-peer"}, set(cells))
        self.check_report("interop.json")

    def check_report(self, name):
        """The other release takes what the client has written."""
        report = json.loads((self.folder / name).read_text())
        names = [row["name"] for row in report.get("results", [])] + [row["id"] for row in report.get("checks", [])]
        subjects = [each.split("/")[1] for each in names if "/" in each]  # as in tcp/send/to-peer
        self.assertTrue(subjects)
        self.run_in(self.server, "report", "validate", name, *(["--strict"] if self.client == OLD else []))
        for words in ["export", "--format", "csv"], ["export", "--format", "junit"], ["html"]:
            self.run_in(self.server, "report", words[0], name, *words[1:], "--output", "converted")
            converted = (self.folder / "converted").read_text()
            self.assertEqual([word for word in subjects if word not in converted], [], words)

    def test_a_baseline_of_the_other_release_pairs_with_each_result(self):
        for words in ["pingpong", "--sizes", 64], ["bandwidth", "--sizes", 9001], ["replicate", "--size", "2M"]:
            for build, name in (self.client, "baseline.json"), (self.server, "current.json"):
                self.run_in(build, "bench", *words, *BRIEF, "--provider", "tcp", "--json", name)
            self.check_report("baseline.json")
            # No test judges speed, so the baseline gets the current figures where it has the metric.
            baseline, current = (json.loads((self.folder / f"{name}.json").read_text()) for name in ("baseline", "current"))
            figures = {result["name"]: result["metrics"] for result in current["results"]}
            for result in baseline["results"]:
                for name, metric in result["metrics"].items():
                    now = figures.get(result["name"], {}).get(name, {})
                    metric.update({part: now[part] for part in ("value", "samples") if part in now})
            (self.folder / "baseline.json").write_text(json.dumps(baseline))
            self.run_in(self.server, "report", "compare", "baseline.json", "current.json")


class OldServer(BothRoles, Case):
    server, client = OLD, BUILD


class OldClient(BothRoles, Case):
    server, client = BUILD, OLD

    def test_the_old_standby_example_comes_back_from_its_folder(self):
        self.make_key(OLD)
        publisher = self.start("127.0.0.1:0", "key", tool=[RELINKED / "examples/publisher"], bufsize=0)
        words = [publisher.line().removeprefix("listening on ") + "/prices", "key", "state"]
        standby = self.start(*words, tool=[RELINKED / "examples/standby"])
        publisher.stdin.write(b"\n")
        until(lambda: standby.line() == "version 2 is on disk", standby.log)
        standby.end()
        publisher.end()
        standby = self.start(*words, tool=[RELINKED / "examples/standby"])
        until(lambda: standby.line() == "version 2: total 100, from before the restart", standby.log)


unittest.main()
