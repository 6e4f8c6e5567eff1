"""Records the surface and the fixtures of a build. scripts/record-release runs this in its folder."""

import re
import shutil
import tempfile
from pathlib import Path

import surface
from surface import output

TOOL = Path("fabsync").resolve()


def list_new_calls(version):
    """Writes this release's node of the symbol map anew. Earlier nodes stay as they are."""
    node = "FABSYNC_" + version.rsplit(".", 1)[0]
    earlier = surface.SYMBOL_MAP.read_text().split(node + " {")[0].rstrip() + "\n\n"
    new = surface.calls(surface.HEADER.read_text()) - set(re.findall(r"\w+", earlier))
    parents = re.findall(r"^(\S+) \{", earlier, re.M)
    listed = "".join(f"        {call};\n" for call in sorted(new))
    end = f"}} {parents[-1]};" if parents else "    local:\n        *;\n};"
    if new:
        surface.SYMBOL_MAP.write_text(f"{earlier}{node} {{\n    global:\n{listed}{end}\n")


def record(version, folder, scratch):
    list_new_calls(version)
    output("make", "-s", "libfabsync.la")
    soname = surface.soname(".libs/libfabsync.so")
    stub = surface.make_stub(surface.HEADER.read_text(), soname, scratch)
    (folder / "abi.xml").write_text(surface.abi(stub))
    (folder / "names.txt").write_text("\n".join(sorted(surface.names(TOOL, scratch))) + "\n")
    (folder / "wire.txt").write_text(output("tests/wire-exchange", "record"))
    output("tests/state-folder", "write", folder / "state")
    (folder / "state/fabsync.lock").unlink()

    def tool(*arguments):
        # By its bare name, since a report quotes its command line.
        output("fabsync", *arguments, "--quiet", executable=TOOL, cwd=folder)

    tool("keygen", "test.key")
    tool("bench", "pingpong", "--sizes", "64", "--duration", "0.05", "--provider", "tcp",
         "--json", "report-bench.json")
    tool("diag", "byteorder", "--provider", "tcp", "--json", "report-interop.json")


def main():
    version = output(TOOL, "--version").split()[1]
    release = Path(__file__).resolve().parent / "releases" / version
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, version)
        folder.mkdir()
        record(version, folder, Path(scratch))
        shutil.rmtree(release, ignore_errors=True)
        shutil.copytree(folder, release)
    print(f"Recorded {release}")


main()
