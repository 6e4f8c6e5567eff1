"""Runs what the README, the guide and the page on troubleshooting show, and checks the manual's links."""

import re
import shutil
import subprocess
import time

from user import BUILD, PATIENCE, SOURCE, Case, blocks, rig, until

ADDRESSES = {"main": "192.0.2.1", "standby": "192.0.2.2", "windows": "192.0.2.3", "laptop": "192.0.2.4"}
# The hosts' folders lie side by side.
PRELUDE = 'set -m; PATH=$PATH:/usr/sbin; scp() { cp "$1" "../${2%:}"; }; exec >>../"${PWD##*/}".log 2>&1'


def pattern_of(lines):
    """Those lines in that order, with any others between them. Spacing is free."""
    return ".*?".join("^ *" + " +".join(re.escape(word).replace("…", "[^\n]*") for word in line.split()) + "$"
                      for line in lines)


def on_linux(command):
    """A Linux host stands in for the Windows one, with the zip's layout."""
    if command == "exit":
        return "kill $(jobs -p); wait"
    command = command.replace("\\", "/")
    return command.removeprefix("start /b ") + " &" if command.startswith("start /b ") else command


def lay_out_zip(home):
    (home / "bin").mkdir()
    (home / "bin/fabsync").symlink_to(BUILD / "fabsync")
    (home / "include").symlink_to(SOURCE / "lib/include")
    (home / "lib").symlink_to(BUILD / ".libs")
    (home / "fabsync.key").symlink_to("../main/fabsync.key")


class Terminal:
    """A shell on a host of its own. All that it starts ends with it."""

    def __init__(self, case, host, name):
        home = case.folder / name
        shutil.copytree(SOURCE / "examples", home / "examples", copy_function=shutil.copyfile,
                        ignore=lambda _, names: [name for name in names if name[-2:] != ".c"])
        (home / "examples").chmod(0o700)
        self.log = case.folder / f"{name}.log"
        self.log.touch()
        self.shell = case.start([*host.enter, "unshare", "--mount", "--pid", "--kill-child", "env", "-C", home, "bash"],
                                env=case.environment, stdin=subprocess.PIPE, bufsize=1)
        self.commands = 0
        self.began = 0
        print("mount -t tmpfs shm /dev/shm || exit", file=self.shell.stdin)
        print(PRELUDE, file=self.shell.stdin)

    def shown(self):
        return self.log.read_text()[self.began:]

    def type(self, command):
        self.began = len(self.log.read_text())
        self.commands += 1
        print(f'{command}\necho "[command {self.commands} gave $?]"', file=self.shell.stdin)
        ended = until(lambda: re.search(rf"\[command {self.commands} gave (\d+)\]", self.shown()),
                      lambda: f"{command} did not end:\n{self.shown()}")
        return int(ended[1])

    def shows(self, lines):
        return re.search(pattern_of(lines), self.shown(), re.M | re.S)

    def follow(self, command, lines):
        """A job is waited for. A command is tried again, as by a user who was too quick."""
        def explain():
            return f"{command} did not give {lines}:\n{self.shown()}"

        if command == "":
            self.began += self.read_up_to
        elif command.endswith("&"):
            self.type(command)
        else:
            deadline = time.monotonic() + PATIENCE
            # Whether the second of two runs was slower is not for a test to say.
            good = (0, 1) if " report compare " in command else (0,)
            while (status := self.type(command)) not in good or not self.shows(lines):
                assert status in (0, 1) and time.monotonic() < deadline, explain()
                time.sleep(0.2)
        self.read_up_to = until(lambda: self.shows(lines), explain).end()


class Guide(Case):
    def test_guide_works_on_its_hosts(self):
        self.need_library()
        switch = rig.Host(self)
        switch.run("ip link add name switch up type bridge")
        terminals = {}
        for name, address in ADDRESSES.items():
            host = rig.Host(self, switch)
            switch.run(f"ip link add name {name} up master switch type veth peer name eth0 netns {host.pid}")
            host.run(f"ip address add {address}/24 dev eth0 && ip link set eth0 up")
            terminals[name] = Terminal(self, host, name)
        lay_out_zip(self.folder / "windows")

        _, *steps = re.split(rf"^({'|'.join(ADDRESSES)})[$>] ?", "".join(blocks("docs/guide.md", "console")), flags=re.M)
        self.assertGreater(len(steps), 40)
        for name, step in zip(steps[::2], steps[1::2]):
            command, *lines = step.splitlines()
            terminals[name].follow(on_linux(command) if name == "windows" else command, lines)


class Readme(Case):
    text = (SOURCE / "README.md").read_text()

    def test_example_prints_what_it_says(self):
        self.need_library()
        build, printed = re.search(r"Build it with `(.*?)`; it prints `(.*?)`", self.text).groups()
        [program] = blocks("README.md", "c")
        (self.folder / "example.c").write_text(program)
        self.output("sh", "-c", build + " -Wall -Wextra -Werror")
        self.assertEqual(self.output(*rig.Host(self).enter, "./a.out"), printed + "\n")


class Troubleshooting(Case):
    def test_diag_output_is_that_of_a_recorded_host(self):
        shown = blocks("docs/troubleshooting.md", "")[0].removesuffix("…\n")
        facts = SOURCE / "results-schema/samples/diag-host-module-unloaded.json"
        self.assertEqual(self.output("fabsync", "diag", "--facts", facts, status=1)[:len(shown)], shown)


class Links(Case):
    def test_links_lead_to_files_and_headings(self):
        pages = [SOURCE / "README.md", SOURCE / "CONTRIBUTING.md", *SOURCE.glob("docs/*.md")]
        broken = []
        for page in pages:
            for path, anchor in re.findall(r"\]\((?!https?:)([^)# ]*)#?([^) ]*)\)", page.read_text()):
                target = page.parent / (path or page.name)
                if not target.exists() or anchor and anchor not in anchors(target):
                    broken.append(f"{page.name}: {path}#{anchor}")
        self.assertEqual(broken, [])

    def test_index_has_every_page_and_example(self):
        index = (SOURCE / "docs/README.md").read_text()
        names = [page.name for page in SOURCE.glob("docs/*.md") if page.name != "README.md"]
        names += [f"../examples/{file.name}" for file in SOURCE.glob("examples/*")
                  if file.suffix in (".c", ".cpp", ".cs", ".py")]
        self.assertEqual([name for name in names if f"({name})" not in index], [])


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", page.read_text(), re.M)}
