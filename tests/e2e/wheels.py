"""Makes small wheels, and downloads real ones."""

import base64
import hashlib
import re
import subprocess
import sys
import textwrap
import zipfile

from tests.e2e.harness import ROOT


def _record_row(path, data):
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{path},sha256={digest},{len(data)}\n"


def make_wheel(
    directory,
    name,
    files,
    *,
    version="1.0",
    tag="py3-none-any",
    requires=(),
    entry_points=None,
    executable=(),
    extra_record="",
):
    """Write a wheel of `files` (text or bytes, by path), and return its path."""
    stem = f"{re.sub(r'[-_.]+', '_', name).lower()}-{version}"
    info = f"{stem}.dist-info"
    headers = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    members = {
        f"{info}/METADATA": "\n".join(["Metadata-Version: 2.1", *headers, ""]),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        **({f"{info}/entry_points.txt": entry_points} if entry_points else {}),
        **files,
    }
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"{stem}-{tag}.whl"
    record = extra_record
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            data = content if isinstance(content, bytes) else textwrap.dedent(content).encode()
            entry = zipfile.ZipInfo(member)
            entry.external_attr = (0o100755 if member in executable else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
            record += _record_row(member, data)
        archive.writestr(f"{info}/RECORD", f"{record}{info}/RECORD,,\n")
    return path


def download_wheels(python, requirements):
    """Return the wheels of a requirements file for `python`. Only the first call downloads."""
    key = hashlib.sha256(requirements.read_bytes() + bytes(python.resolve())).hexdigest()[:12]
    directory = ROOT / f"build/bench/tools/{key}"
    if not (directory / "complete").exists():
        pip = [sys.executable, "-m", "pip", "--python", python, "download", "--only-binary=:all:"]
        subprocess.run([*pip, "-qr", requirements, "-d", directory], check=True)
        (directory / "complete").touch()
    return sorted(directory.glob("*.whl"))
