"""A host whose whole root is glibc 2.17 and a Python, as old as a system can be for the wheel."""

import platform
import shutil
import subprocess

import pytest

from tests.e2e.harness import EXTRA, Host, Server, write_tree
from tests.e2e.wheels import make_wheel

SYSROOT = EXTRA / f"glibc2.17/{platform.machine()}-conda-linux-gnu/sysroot"
PYTHON = (EXTRA / "python3.10").resolve()
UNSHARE = ["unshare", "--map-root-user", "--mount"]

# Each step executes the next, so the command keeps this process's id.
ENTER = """
root=$1 python=$2 home=$3
shift 3
for place in /dev /proc "$python" "$home"; do
  mkdir -p "$root$place" && mount --rbind "$place" "$root$place" || exit
done
exec unshare --root "$root" --wd "$PWD" "$@"
"""

# A name service, as for LDAP, that knows every user by one name.
NAME_SERVICE = """
#include <nss.h>
#include <pwd.h>
enum nss_status _nss_directory_getpwuid_r(uid_t uid, struct passwd* entry) {
  *entry = (struct passwd){USER, "x", uid, uid, "", "/", "/bin/sh"};
  return NSS_STATUS_SUCCESS;
}
"""

EXTENSION = """
#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native", .m_size = -1};
PyMODINIT_FUNC PyInit_native(void) {
  PyObject* module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "GLIBC", GLIBC);
  return module;
}
"""


def compile_library(source, *flags):
    command = ["cc", "-shared", "-fPIC", "-nostdlib", *flags, "-x", "c", "-"]
    subprocess.run(command, input=source, text=True, check=True)


class OldHost(Host):
    """Runs each command in the old root, where its home has the same path as outside."""

    #: A name of 127.0.0.1 in the root.
    ALIAS = "modcast.test"
    #: The user's name, which only a module of the name service switch knows.
    USER = "ada.from.ldap"

    def __init__(self, directory):
        if not (SYSROOT.exists() and PYTHON.exists()):
            pytest.skip("glibc 2.17 is not in build/extra; ./dev test needs micromamba")
        if subprocess.run([*UNSHARE, "true"]).returncode != 0:
            pytest.skip("an old root needs the right to make user and mount namespaces")
        home = directory / "home"
        super().__init__(home, Server(directory / "unused"), home / "venv/bin/python")
        self.env["PATH"] = f"{self.interpreter.parent}:/usr/bin:/bin"
        self.root = write_tree(
            directory / "root",
            {
                "etc/hosts": f"127.0.0.1 localhost {self.ALIAS}\n",
                "etc/nsswitch.conf": """
                    passwd: files sss directory systemd
                    hosts: files myhostname
                    """,
            },
        )
        (self.root / "tmp").mkdir()
        for part in ("lib64", "usr/bin"):
            shutil.copytree(SYSROOT / part, self.root / part, symlinks=True)
        (self.root / "lib").symlink_to("lib64")
        compile_library(
            NAME_SERVICE, f'-DUSER="{self.USER}"', "-o", self.root / "lib64/libnss_directory.so.2"
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.modcast("agent", "stop", check=False)

    def popen(self, *command, **options):
        places = [self.root, PYTHON, self.home]
        return super().popen(*UNSHARE, "sh", "-c", ENTER, "sh", *places, *command, **options)

    def install(self, wheel):
        """Have the root's own pip, which checks the tag, install `wheel`."""
        pip = [PYTHON / "bin/python", "-m", "pip", "--python", self.interpreter]
        self.execute(pip[0], "-m", "venv", "--without-pip", self.home / "venv")
        self.execute(*pip, "install", "--no-index", shutil.copy(wheel, self.home))

    def compile_wheel(self, glibc):
        """Return a wheel for glibc 2.`glibc`, whose module `native` has that number as GLIBC."""
        library = self.home / "native.so"
        compile_library(
            EXTENSION, f"-DGLIBC={glibc}", f"-I{PYTHON}/include/python3.10", "-o", library
        )
        tag = f"cp310-cp310-manylinux_2_{glibc}_{platform.machine()}"
        return make_wheel(self.home, "native", {library.name: library.read_bytes()}, tag=tag)
