"""Projects and installers that need no network, and ways to look at what was published."""

import sys

from tests.e2e.harness import make_bare_python, write_tree

PYPROJECT = """
    [project]
    name = "proj"
    version = "1.0"

    [build-system]
    requires = []
    build-backend = "backend"
    backend-path = ["."]
"""
BACKEND = """
    import pathlib, zipfile

    def write(directory, files):
        info = "proj-1.0.dist-info"
        files[f"{info}/METADATA"] = "Metadata-Version: 2.1\\nName: proj\\nVersion: 1.0\\n"
        files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
        files[f"{info}/RECORD"] = "".join(f"{name},,\\n" for name in [*files, f"{info}/RECORD"])
        with zipfile.ZipFile(f"{directory}/proj-1.0-py3-none-any.whl", "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
        return "proj-1.0-py3-none-any.whl"

    def build_wheel(directory, config_settings=None, metadata_directory=None):
        return write(directory, {"proj.py": pathlib.Path("src/proj.py").read_text()})

    def build_editable(directory, config_settings=None, metadata_directory=None):
        return write(directory, {"proj.pth": str(pathlib.Path("src").resolve())})
"""


def make_project(directory, source):
    """Write the project `proj`, whose one module is src/proj.py."""
    files = {"pyproject.toml": PYPROJECT, "backend.py": BACKEND, "src/proj.py": source}
    return write_tree(directory, files)


class Installer:
    def __init__(self, name, host):
        self.name = name
        self.host = host
        self.index = write_tree(host.home / "index", {})

    def install(self, python, *arguments):
        if self.name == "uv":
            self.host.execute("uv", "pip", "install", "--python", python, *arguments)
        else:
            self.host.execute("pip", "--python", python, "install", *arguments)

    def make_environment(self, directory, *arguments):
        if self.name == "uv":
            self.host.execute("uv", "venv", "--python", sys.executable, directory)
        else:
            make_bare_python(sys.executable, directory)
        self.install(directory / "bin/python", *arguments)
        return directory


def distributions(host):
    """Return the names of the channel's distributions."""
    return sorted(row["name"] for row in host.reports("ls", "main"))


def exported(host):
    """Return the paths of all files and symlinks of the channel."""
    directory = host.tree({}) / "export"
    host.modcast("export", "main", directory)
    paths = (path for path in directory.rglob("*") if path.is_symlink() or path.is_file())
    return sorted(str(path.relative_to(directory)) for path in paths)


def value(host, module, **options):
    """Return `V` of a served module, as text."""
    return host.python(f"import {module}; print({module}.V)", **options)
