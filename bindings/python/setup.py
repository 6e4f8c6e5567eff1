"""Builds a wheel with the C library inside, and an sdist with the library's source.

A wheel is for this Linux system, or for Windows with `bdist_wheel --plat-name win_amd64`.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

HERE = Path(__file__).resolve().parent
# An sdist has fabsync's source in a folder of its own.
SOURCE = HERE / "fabsync" if (HERE / "fabsync").is_dir() else HERE.parents[1]


def version():
    return re.search(r"AC_INIT\(\[fabsync\], \[(.*?)\]", (SOURCE / "configure.ac").read_text())[1]


def library_source():
    """The files that bindings/copy-library needs on Linux, relative to SOURCE."""
    names = ["LICENSE", "Makefile.am", "configure.ac", "bindings/copy-library", "scripts/setup.sh"]
    # Automake reads the lists of all programs, although only the library is built.
    for name in names:
        if name.endswith((".am", ".inc")):
            names += re.findall(r"^include (\S+)$", (SOURCE / name).read_text(), re.MULTILINE)
    patterns = ["lib/**/*.[ch]", "lib/*.in", "lib/*.map", "packaging/cmake/*.in"]
    return names + [file.relative_to(SOURCE) for each in patterns for file in SOURCE.glob(each)]


class PlatformDistribution(Distribution):
    def has_ext_modules(self):
        return True


class BuildWithLibrary(build_py):
    def run(self):
        if sys.platform != "linux":
            sys.exit("pyfabsync is built on Linux, also for Windows; install a wheel from there")
        if self.editable_mode:
            sys.exit("pyfabsync cannot be installed as editable; leave out -e")
        super().run()
        is_for_windows = self.get_finalized_command("bdist_wheel").plat_name == "win_amd64"
        folder = Path(self.build_lib, "pyfabsync", "library")
        subprocess.run(["bash", SOURCE / "bindings/copy-library",
                        "windows" if is_for_windows else "linux", folder], check=True)
        shutil.copy(SOURCE / "LICENSE", folder)


# The command comes from the package wheel or, from version 70.1 on, from setuptools.
class WheelForAnyPython(Distribution().get_command_class("bdist_wheel")):
    def get_tag(self):
        return "py3", "none", super().get_tag()[2]


class SourceWithLibrary(sdist):
    def make_release_tree(self, base_dir, files):
        ours = [name for name in files if not Path(name).is_absolute()]
        super().make_release_tree(base_dir, ours)
        for name in library_source():
            target = Path(base_dir, "fabsync", name)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SOURCE / name, target)


# A new folder each time keeps the checkout clean, and one system's library out of another's wheel.
with tempfile.TemporaryDirectory() as scratch:
    setup(
        version=version(),
        license="MIT",
        distclass=PlatformDistribution,
        cmdclass={"build_py": BuildWithLibrary, "bdist_wheel": WheelForAnyPython,
                  "sdist": SourceWithLibrary},
        options={"build": {"build_base": scratch}, "egg_info": {"egg_base": scratch}},
    )
