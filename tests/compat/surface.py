"""What programs and scripts depend on: the binary interface, constants, flags and report fields.

The types come from empty functions that are compiled against the header, so no option of the real
build changes them, and nothing private gets in. The real library must export the same symbols.
"""

import json
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

SOURCE = Path(__file__).resolve().parents[2]
HEADER = SOURCE / "lib/include/fabsync.h"
SYMBOL_MAP = SOURCE / "lib/libfabsync.map"
SCHEMA = SOURCE / "results-schema/report.schema.json"
# Only the library makes these. Besides them, a struct may grow if it begins with its own size.
MADE_BY_THE_LIBRARY = {"fabsync_view", "fabsync_entry", "fabsync_listing", "fabsync_progress"}


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def compile_with(header, code, folder, *options):
    (folder / "fabsync.h").write_text(header)
    (folder / "fabsync.c").write_text(f'#include "fabsync.h"\n{code}')
    output("gcc", "-std=c11", "-w", "fabsync.c", *options, cwd=folder)


def prototypes(header):
    return re.findall(r"^(?!typedef)(\w[\w *]*\bfabsync_\w+\([^;]*\));", header, re.M)


def calls(header):
    return {re.search(r"(\w+)\(", prototype)[1] for prototype in prototypes(header)}


def make_stub(header, soname, folder):
    code = "".join(f"{prototype} {{}}\n" for prototype in prototypes(header))
    compile_with(header, code, folder, "-g", "-shared", "-fPIC", "-o", "stub.so",
                 f"-Wl,--version-script={SYMBOL_MAP},-soname={soname}")
    return folder / "stub.so"


def soname(library):
    return re.search(r"SONAME\s+(\S+)", output("objdump", "-p", library))[1]


def exports(library):
    """With their versions, as in fabsync_listen@@FABSYNC_1.0."""
    lines = output("nm", "--dynamic", "--defined-only", library).splitlines()
    return {name for _, kind, name in map(str.split, lines) if kind != "A"}


def abi(stub):
    return output("abidw", "--no-architecture", "--no-corpus-path", "--no-comp-dir-path",
                  "--no-show-locs", "--no-elf-needed", stub)


def without_appended_fields(new, old):
    """abidiff's own suppression for these would also hide every other change to such a struct."""
    sizes = {struct.get("name"): struct.get("size-in-bits")
             for struct in ElementTree.fromstring(old).iter("class-decl")}
    tree = ElementTree.fromstring(new)
    for struct in tree.iter("class-decl"):
        size = sizes.get(struct.get("name"))
        may_grow = (struct.get("name") in MADE_BY_THE_LIBRARY
                    or struct.find("data-member[1]/var-decl[@name='struct_size']") is not None)
        if size and may_grow and int(struct.get("size-in-bits")) > int(size):
            struct.set("size-in-bits", size)
            for field in struct.findall("data-member"):
                if int(field.get("layout-offset-in-bits")) >= int(size):
                    struct.remove(field)
    return ElementTree.tostring(tree, encoding="unicode")


def abi_breaks(old, new, folder):
    """abidiff's account of them, or nothing. A renamed field is one: it breaks the source."""
    (folder / "old.abi").write_text(old)
    (folder / "new.abi").write_text(without_appended_fields(new, old))
    result = subprocess.run(["abidiff", "--no-default-suppression", "--no-added-syms", "--harmless",
                             "old.abi", "new.abi"], cwd=folder, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    return f"status {result.returncode}: {result.stdout}" if result.returncode else ""


def constants(header, folder):
    """No function's type has them, so abidiff does not see them."""
    names = re.findall(r"^ +(FABSYNC_\w+) = ", header, re.M)
    code = "".join(f'printf("constant {name} %lld\\n", (long long){name});' for name in names)
    compile_with(header, f"#include <stdio.h>\nint main(void) {{{code}}}", folder, "-o", "constants")
    macros = re.findall(r"^#define (FABSYNC_\w+)", header, re.M)
    return {*output(folder / "constants").splitlines(), *(f"macro {name}" for name in macros)}


def flags(tool):
    commands = re.findall(r"^ +fabsync ([a-z]+(?: [a-z]+)?)\b", output(tool, "--help"), re.M)
    return {f"flag {command} {flag}" for command in set(commands)
            for flag in re.findall(r"^ +(--[a-z-]+)", output(tool, *command.split(), "--help"), re.M)}


def report_fields(node, schema, path=""):
    if "$ref" in node:
        target = schema
        for step in node["$ref"].split("/")[1:]:
            target = target[step]
        node = {**target, **node}
    kinds = node.get("type", [])
    for kind in [kinds] if isinstance(kinds, str) else kinds:
        yield f"field {path or '.'} is {kind}"
    for value in node.get("enum", []):
        yield f"field {path} may be {value}"
    for name, child in node.get("properties", {}).items():
        yield from report_fields(child, schema, f"{path}.{name}")
    for keyword, step in ("items", "[]"), ("additionalProperties", ".*"):
        if isinstance(node.get(keyword), dict):
            yield from report_fields(node[keyword], schema, path + step)


def names(tool, folder):
    """One promise a line. A later release has all of these lines, and may have more."""
    schema = json.loads(SCHEMA.read_text())
    return {*constants(HEADER.read_text(), folder), *flags(tool), *report_fields(schema, schema)}
