"""fabsync report export, with each format read back by a parser of its own."""
import csv
import io
import json
import os
import xml.etree.ElementTree as xml

from markdown_it import MarkdownIt
from support import HOSTILE, Case, cell, check, hostile_report, metric, report, result

RUN = report(
    result(metrics={"throughput": metric(90, 100, 120), "cpu": metric(1, better="none")}),
    result("pingpong/send/8", metrics={"latency_p50": metric(1500.5, unit="ns", better="lower")}),
    result("pingpong/read/8", metrics={}, status="fail", error="timed out"),
    checks=[check("ok", "pass"), check("mtu", "warn"), check("pcie", "skip")], status="fail")


class Export(Case):
    def export(self, form, *reports):
        names = [self.save(f"{i}.json", each) for i, each in enumerate(reports)]
        return self.tool("report", "export", "--format", form, *names).out

    def markdown(self, content):
        page = MarkdownIt().enable("table").render(self.export("markdown", content))
        return xml.fromstring(f"<body>{page}</body>")

    def rows(self, content):
        return list(csv.DictReader(io.StringIO(self.export("csv", content), newline="")))

    def test_junit_has_a_case_for_each_result_and_check(self):
        suite, second = xml.fromstring(self.export("junit", RUN, report(result())))
        self.assertEqual([suite.get(count) for count in ("tests", "failures", "skipped")],
                         ["6", "1", "1"])
        self.assertEqual([case[0].tag for case in suite], ["system-out", "system-out", "failure",
                                                           "system-out", "system-out", "skipped"])
        self.assertIn("timed out", suite[2][0].get("message"))
        self.assertEqual(second.get("failures"), "0")

    def test_junit_fails_for_a_run_that_failed_as_a_whole(self):
        for fields in {"interrupted": True}, {"error": "lost"}, {}:
            suite, = xml.fromstring(self.export("junit", report(result(), status="fail", **fields)))
            self.assertEqual(len(suite.findall("*/failure")), 1)

    def test_csv_has_a_row_for_each_metric_failure_and_check(self):
        rows = self.rows(RUN)
        self.assertEqual([(row["metric"], row["value"], row["status"]) for row in rows[:5]],
                         [("throughput", "100", "pass"), ("cpu", "1", "pass"),
                          ("latency_p50", "1500.5", "pass"), ("", "", "fail"), ("", "", "pass")])
        self.assertEqual((rows[0]["samples"], rows[0]["params"]), ("90 100 120", "window=8"))
        self.assertEqual(rows[3]["note"], "timed out")

    def test_integers_of_64_bits_stay_exact(self):
        content = report(result(metrics={"bytes": metric(2**64 - 1)}))
        for form in "csv", "bencher", "github-bigger":
            self.assertIn(str(2**64 - 1), self.export(form, content))

    def test_bencher_gets_the_judged_metrics_with_their_bounds(self):
        self.assertEqual(json.loads(self.export("bencher", RUN)), {
            "bandwidth/write/1024": {"throughput": {"value": 100, "lower_value": 90, "upper_value": 120}},
            "pingpong/send/8": {"latency_p50": {"value": 1500.5}}})

    def test_github_gets_a_file_for_each_direction(self):
        extra = "provider=tcp window=8"
        self.assertEqual(json.loads(self.export("github-bigger", RUN)), [
            {"name": "bandwidth/write/1024 throughput", "unit": "B/s", "value": 100,
             "range": "\u00b1 15", "extra": extra}])
        self.assertEqual(json.loads(self.export("github-smaller", RUN)), [
            {"name": "pingpong/send/8 latency_p50", "unit": "ns", "value": 1500.5, "extra": extra}])

    def test_series_that_share_a_name_are_told_apart(self):
        content = report(result("a", "verbs"), result("a"), result("a"), result("a", params={"n": 1, "b": 2}))
        self.assertEqual(list(json.loads(self.export("bencher", content))),
                         ["a verbs", "a tcp window=8", "a tcp window=8 #2", "a tcp b=2 n=1"])

    def test_markdown_has_the_interop_table_and_effects_under_their_cause(self):
        page = self.markdown(report(kind="diag", status="fail", checks=[
            check("ok", "pass"), check("keys", "fail", fix="swap them"), cell("send", "out", "pass"),
            cell("write", "out", "fail", caused_by="keys"), cell("write", "in", "pass"),
            check("copy", "fail", caused_by="write/out"), check("loop", "warn", caused_by="loop")]))
        self.assertEqual([["".join(each.itertext()) for each in row]
                          for row in page.find("table").iter("tr")],
                         [["operation", "tcp, out", "tcp, in"], ["send", "pass", ""],
                          ["write", "fail", "pass"]])
        cause, loop, passed = ["".join(item.itertext()) for item in page.find("ul")]
        self.assertRegex(cause, "(?s)keys.*swap them.*write/out.*copy")
        self.assertIn("WARN loop", loop)
        self.assertIn("pass ok", passed)

    def test_text_stays_text_in_every_format(self):
        mended = HOSTILE.replace("\x1b", "\ufffd")
        case = xml.fromstring(self.export("junit", hostile_report()))[0][0]
        self.assertEqual(case.get("name"), mended)
        row = self.rows(hostile_report())[0]
        self.assertEqual([row["name"], row["metric"], row["value"]], ["'" + mended] * 2 + ["2"])
        self.assertEqual(list(json.loads(self.export("bencher", hostile_report()))), [HOSTILE])
        page = self.markdown(hostile_report())
        self.assertEqual(page.find("table/tbody/tr/td").text,
                         HOSTILE.replace("\x1b", " ").replace("\n", " "))
        self.assertFalse({"img", "script", "em", "h1"} & {each.tag for each in page.iter()})

    def test_an_unknown_format_is_answered_with_the_known_ones(self):
        said = self.tool("report", "export", "--format", "xml", self.save("r", RUN), status=2).err
        self.assertIn("markdown, junit, csv, bencher", said)

    def test_the_output_file_is_replaced_only_by_a_whole_export(self):
        self.save("out", b"old")
        self.tool("report", "export", self.save("r", RUN), "absent", "--output", "out", status=2)
        self.assertEqual((self.folder / "out").read_bytes(), b"old")
        self.assertEqual(self.tool("report", "export", "r", "--output", "out").out, "")
        self.assertEqual((self.folder / "out").read_bytes(), self.tool("report", "export", "r").stdout)
        self.assertEqual(sorted(os.listdir(self.folder)), ["out", "r"])

    def test_the_output_keeps_its_link_and_its_mode(self):
        (self.folder / self.save("real", b"old")).chmod(0o640)
        (self.folder / "link").symlink_to("real")
        self.tool("report", "export", self.save("r", RUN), "--output", "link")
        self.assertTrue((self.folder / "link").is_symlink())
        self.assertEqual((self.folder / "real").stat().st_mode & 0o777, 0o640)
        self.assertEqual((self.folder / "real").read_bytes(), self.tool("report", "export", "r").stdout)

    def test_an_output_that_cannot_be_a_file_is_refused(self):
        self.tool("report", "export", self.save("r", RUN), "--output", "/dev/null")
        for path, cause in (".", "a folder"), ("new/", "no file"), ("new/x", "No such"), ("", "empty"):
            self.assertIn(cause, self.tool("report", "export", "r", "--output", path, status=2).err)
        self.assertEqual(os.listdir(self.folder), ["r"])

    def test_an_input_is_never_replaced(self):
        self.tool("report", "html", self.save("r", RUN), "--output", "./r", status=2)
        self.tool("report", "compare", "r", "r", "--json", "r", status=2)
        self.assertEqual(json.loads((self.folder / "r").read_bytes()), RUN)

    def test_a_full_disk_is_a_failure(self):
        with open("/dev/full", "wb") as full:
            said = self.tool("report", "export", self.save("r", RUN), stdout=full, status=1).err
        self.assertIn("cannot write standard output", said)
