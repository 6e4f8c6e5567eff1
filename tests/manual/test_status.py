"""fabsync status in its three forms, each read back by another's parser."""

import json
import socket
import sys

from user import BUILD, SOURCE, Case, rig, until

NAMES = ['a"b\\c\nd} 1', "\x1b[2J\x9b", "\\x1b[2J\\xc2\\x9b", "<b>日本</b>"]
PUBLISHER = """
import ctypes, sys
library, server, dataset = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p(), ctypes.c_void_p()
library.fabsync_server_address.restype = ctypes.c_char_p
assert library.fabsync_listen(b"127.0.0.1:0", None, ctypes.byref(server)) == 0
data = ctypes.create_string_buffer(64)
for name in sys.argv[2:]:
    assert library.fabsync_publish(server, name.encode(), data, ctypes.c_size_t(64), ctypes.byref(dataset)) == 0
print(library.fabsync_server_address(server).decode(), flush=True)
input()
"""


class Status(Case):
    def report(self, *words, status=0):
        text = self.output("fabsync", "status", *words, "--json", "-", status=status)
        self.assertEqual(rig.schema_validator()(text.encode()), [])
        return json.loads(text)

    def samples(self, text):
        try:
            from prometheus_client.parser import text_string_to_metric_families
        except ImportError:
            self.need("python3-prometheus-client", False)
        return [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def test_report_and_metrics_agree_and_need_the_key(self):
        key = self.key()
        publisher = self.publisher(key[1])
        replica = self.launch(BUILD / "examples/replica", f"{publisher.address}/prices", key[1])
        replica.stdout.readline()
        print(file=publisher.stdin)

        def caught_up():
            [dataset] = self.report(publisher.address, *key, "--prometheus", "out.prom")["datasets"]
            seen = [(each["version"], each["stale_ns"]) for each in dataset["replicas"]]
            return dataset if seen == [(2, 0)] else None

        dataset = until(caught_up, lambda: "the replica did not catch up")
        [seen] = dataset["replicas"]
        self.assertEqual((dataset["name"], dataset["size"], dataset["version"]), ("prices", 8000000, 2))
        self.assertEqual((seen["state"], seen["lag"], seen["counted"]), ("live", 0, True))
        samples = self.samples((self.folder / "out.prom").read_text())
        self.assertEqual({sample.name.removeprefix("fabsync_"): sample.value for sample in samples}, {
            "up": 1, "followers": 0, "dataset_size_bytes": 8000000, "dataset_version": 2,
            "dataset_replicas": 1, "dataset_lag_versions": 0, "dataset_behind": 0,
            "dataset_term": 0, "dataset_deposed": 0, "dataset_conflict": 0, "dataset_verified_bytes_total": 0,
            "dataset_differences_total": 0, "replica_differs": 0, "replica_differences_total": 0,
            "dataset_stale_seconds": 0, "replica_stale_seconds": 0,
            "read_files_total": 0, "read_bytes_total": 0, "read_errors_total": 0,
            "replica_live": 1, "replica_version": 2,
            "replica_lag_versions": 0, "replica_copy_left_bytes": 0, "replica_too_slow": 0,
            "dataset_wire_bytes_total": dataset["wire_bytes"], "replica_wire_bytes_total": seen["wire_bytes"]})
        self.assertEqual(samples[-1].labels,
                         {"dataset": "prices", "replica": seen["address"], "provider": seen["provider"]})

        refused = self.report(publisher.address, "--prometheus", "out.prom", status=1)
        self.assertIn("key", refused["error"])
        self.assertNotIn("prices", json.dumps(refused))
        self.assertEqual([(each.name, each.value) for each in self.samples((self.folder / "out.prom").read_text())],
                         [("fabsync_up", 0)])

    def test_names_stay_text(self):
        self.need_library()
        address = self.launch(sys.executable, "-c", PUBLISHER, BUILD / ".libs/libfabsync.so",
                              *NAMES).stdout.readline().strip()
        self.assertCountEqual([each["name"] for each in self.report(address)["datasets"]], NAMES)
        table = self.output("fabsync", "status", address)
        self.assertCountEqual([line.split("  ")[0] for line in table.split("\n")[1:-1]],
                              ['a"b\\c?d} 1', "?[2J?", NAMES[2], NAMES[3]])
        metrics = self.samples(self.output("fabsync", "status", address, "--prometheus", "-"))
        self.assertCountEqual([each.labels["dataset"] for each in metrics if each.name == "fabsync_dataset_version"],
                              [NAMES[0], NAMES[2], "\\x5cx1b[2J\\x5cxc2\\x5cx9b", NAMES[3]])

    def test_followers_are_counted_and_are_no_replicas(self):
        server = self.launch("fabsync", "serve", SOURCE / "LICENSE", "--quiet", "--listen", "127.0.0.1:0")
        address = server.stdout.readline().split()[-1]
        self.launch("fabsync", "pull", address, "copy/", "--follow", "--quiet")
        until(lambda: self.report(address)["followers"] == 1, lambda: "no follower was counted")
        until(lambda: self.report(address)["reads"]["files"] > 0, lambda: "no read was counted")
        self.assertRegex(self.output("fabsync", "status", address), "^files read +bytes +errors\n")
        self.assertIn("1 client follows files", self.errors)

    def test_a_peer_is_no_server(self):
        self.assertNotIn("in progress", self.report(self.peer().address, status=1)["error"])

    def test_server_that_is_down_and_wrong_usage(self):
        with socket.socket() as unused:
            unused.bind(("127.0.0.1", 0))
            address = "127.0.0.1:%d" % unused.getsockname()[1]
            self.assertRegex(self.report(address, status=1)["error"], f"{address}.*refused.*loopback")
            self.output("fabsync", "status", address, "--json", "-", "--prometheus", "-", status=2)
            self.output("fabsync", "status", address, "--prometheus", "absent/out.prom", status=2)
