"""Wheels from the package index."""

import hashlib
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from tests.e2e.harness import ROOT, write_tree


def download(requirements):
    """Return a directory with the wheels of `requirements`. It is kept for the next run."""
    names = sorted(set(requirements))
    key = hashlib.sha256(repr([sysconfig.get_config_var("SOABI"), names]).encode()).hexdigest()
    wheels = write_tree(ROOT / "build/compat", {}) / key[:12]
    if not wheels.exists():
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary", ":all:"]
        with tempfile.TemporaryDirectory(dir=wheels.parent) as partial:
            subprocess.run([*pip, "--dest", Path(partial, "wheels"), *names], check=True)
            Path(partial, "wheels").rename(wheels)
    return wheels
