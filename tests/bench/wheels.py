"""Downloads the wheels of the workloads. The end-to-end tests use them too."""

import hashlib
import os
import sys
import tempfile
from pathlib import Path

from .process import run
from .programs import WORKLOADS

_PRINT_ABI = "import sysconfig; print(sysconfig.get_config_var('SOABI'))"


def download_wheels(
    cache: Path,
    python: str | Path = sys.executable,
    requirements: Path = WORKLOADS / "requirements.txt",
) -> list[Path]:
    """Returns the wheels of `requirements` for `python`, sorted by name.

    They are kept in a directory under `cache`, one for each ABI and list of requirements, so only
    the first call uses the network. That call needs pip in the running interpreter (not in
    `python`), and follows the user's pip settings. Several processes may call at once.
    """
    abi = run([python, "-c", _PRINT_ABI], env=os.environ)
    digest = hashlib.sha256(requirements.read_bytes()).hexdigest()[:12]
    directory = cache.resolve() / f"{abi}-{digest}"
    if not directory.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as temporary:
            partial = Path(temporary, "wheels")
            pip: list[str | Path] = [sys.executable, "-m", "pip", "--python", python, "download"]
            run([*pip, "--only-binary", ":all:", "-r", requirements, "-d", partial], env=os.environ)
            try:
                partial.rename(directory)
            except OSError:
                if not directory.exists():  # Otherwise another process finished first.
                    raise
    return sorted(directory.glob("*.whl"))
