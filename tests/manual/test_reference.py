"""The man pages as they are installed, --help, and completion."""

import re
import shlex

from user import BUILD, SOURCE, Case

HEADER = (SOURCE / "lib/include/fabsync.h").read_text()
COMPLETE = """source "$1"; shift; COMP_WORDS=(fabsync "$@"); COMP_CWORD=$#
_fabsync fabsync "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf '%s\\n' "${COMPREPLY[@]}" """


class Reference(Case):
    def commands(self):
        """Each with its help."""
        usage = self.output("fabsync", "--help").split("Examples:")[0]
        names = re.findall(r"^  fabsync ((?:[a-z]+ ?)+)", usage, re.M)
        self.assertGreater(len(names), 15)
        return {name.strip(): self.output("fabsync", *name.split(), "--help") for name in names}

    def read(self, page):
        return re.sub(".\b", "", self.output("mandoc", "-Tascii", "-Owidth=1000", page))

    def complete(self, *words):
        return self.output("bash", "-c", COMPLETE, "-", SOURCE / "cli/completion/fabsync", *words).split()

    def test_every_call_and_flag_has_its_page(self):
        self.need_programs("mandoc")
        self.output("make", "-sC", BUILD, "install-man", "install-data-hook", f"DESTDIR={self.folder}", "mandir=/man")
        installed = list(self.folder.glob("man/*/*"))
        pages = {page.name: self.read(page) for page in installed if not page.is_symlink()}
        lint = self.output("mandoc", "-Tlint", "-Wwarning", *(page for page in installed if page.name in pages))
        self.assertEqual(lint, "")

        code = re.sub(r"/\*.*?\*/", "", HEADER, flags=re.S)
        calls = set(re.findall(r"\b(fabsync_\w+)(?<!_fn)\(", code))
        self.assertGreater(len(calls), 40)
        for call in calls:
            page = (self.folder / f"man/man3/{call}.3").resolve(strict=True)
            self.assertRegex(pages[page.name], rf"\n +{call}\(\)\n +\S")
        everything = " ".join(" ".join(pages.values()).split())
        for constant in set(re.findall(r"FABSYNC_\w\w+", code)):
            self.assertIn(constant, everything)
        for referred in re.findall(r"(fabsync\w*)\((\d)\)", everything):
            self.assertTrue((self.folder / "man/man{1}/{0}.{1}".format(*referred)).exists(), referred)

        shared = pages["fabsync.1"].split("\nCOMMANDS\n")[0]
        for name, help in self.commands().items():
            own = re.search(rf"^   fabsync {name}\b.*?For example:", pages["fabsync.1"], re.M | re.S)[0]
            for flag in re.findall(r"^  (--\S+)", help, re.M):
                self.assertRegex(shared + own, rf"\n +{flag}\b", name)

    def test_examples_in_help_parse_and_all_flags_complete(self):
        examples = re.findall(r"^  (fabsync .*?) +#", self.output("fabsync", "--help"), re.M)
        self.assertTrue(examples)
        for name, help in self.commands().items():
            examples.append(help.split("Example:")[1])
            self.assertNotIn("--worker", help)
            self.assertCountEqual(self.complete(*name.split(), "--"), re.findall(r"^  (--\S+)", help, re.M))
            self.assertIn(name.split()[-1], self.complete(*name.split()[:-1], ""))
        for example in examples:
            self.assertIn("Usage:", self.output(*shlex.split(example), "--help"))

    def test_diag_takes_an_address_and_no_misspelt_command(self):
        self.assertIn("Usage: fabsync diag host", self.output("fabsync", "diag", "127.0.0.1", "--help"))
        self.output("fabsync", "diag", "intreop", "--help", status=2)

    def test_values_complete(self):
        (self.folder / "some.key").touch()
        for words, offered in {
            "serve --provider ": "auto netdir sockets tcp verbs",
            "ls --provider = v": "verbs",
            "report export --format g": "github-bigger github-smaller",
            "bench bandwidth --directions ": "both from-peer to-peer",
            "bench bandwidth --operations ": "read send write",
            "bench pingpong --wait ": "block spin",
            "status --key-file so": "some.key",
            "serve --quiet so": "some.key",
            "status so": "",
            "diag --req": "--require-rdma",
        }.items():
            self.assertEqual(self.complete(*words.split(" ")), offered.split(), words)
