"""Writes a libc and a libm that offer the linker only what glibc 2.17 had.

usage: age_glibc.py COMPILER DIRECTORY

glibc keeps each old version of a function, but marks it as hidden from the linker. These copies
of the compiler's libraries have the marks that they had in 2.17. So a program that links gets the
old versions, and a call to a newer function fails to link until newer_glibc.cc defines it.
"""

import re
import subprocess
import sys
from pathlib import Path

OLDEST_GLIBC = (2, 17)
HIDDEN = 0x8000


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def symbols_to_offer(library: Path) -> set[int]:
    """Return the index of each symbol's newest version that is old enough."""
    listing = output_of("readelf", "--wide", "--dyn-syms", library)
    symbols = re.findall(r"^ *(\d+):.* (\w+)@@?GLIBC_([\d.]+)$", listing, re.MULTILINE)
    by_age = sorted((tuple(map(int, v.split("."))), name, int(i)) for i, name, v in symbols)
    return set({name: i for version, name, i in by_age if version <= OLDEST_GLIBC}.values())


def aged(library: Path) -> bytearray:
    sections = output_of("readelf", "--wide", "--sections", library)
    ((offset, size),) = re.findall(r" VERSYM +\w+ (\w+) (\w+)", sections)
    contents = bytearray(library.read_bytes())
    versions = memoryview(contents)[int(offset, 16) :][: int(size, 16)].cast("H")
    offered = symbols_to_offer(library)
    for index, version in enumerate(versions):
        if version > 1:  # The others stand for no version.
            versions[index] = version & ~HIDDEN if index in offered else version | HIDDEN
    return contents


def main(compiler: str, directory: Path) -> None:
    def find(name: str) -> Path:
        return Path(output_of(compiler, f"-print-file-name={name}").strip())

    (directory / "libm.so").write_bytes(aged(find("libm.so.6")))
    (directory / "libc.so.6").write_bytes(aged(find("libc.so.6")))
    # This one is a linker script, which also names the loader and a small archive.
    script = find("libc.so").read_text()
    (directory / "libc.so").write_text(re.sub(r"\S*/libc\.so\.6", "libc.so.6", script))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
