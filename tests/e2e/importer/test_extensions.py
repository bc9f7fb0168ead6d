"""Extension modules and shared libraries, compiled here for the Python under test."""

import subprocess

import pytest

from tests.e2e.importer.twin import on_disk
from tests.e2e.wheels import make_wheel

pytestmark = pytest.mark.each_python

# A multi-phase module, which notes what it can see of itself while it starts.
MULTI_PHASE = """
#include <Python.h>
int helper(void);
static int run(PyObject* self) {
  PyObject* seen = Py_BuildValue("NNN", PyObject_GetAttrString(self, "__name__"),
                                 PyObject_GetAttrString(self, "__package__"),
                                 PyObject_GetAttrString(self, "__file__"));
  return PyModule_AddObject(self, "SEEN", seen) || PyModule_AddIntConstant(self, "N", VALUE);
}
static PyModuleDef_Slot slots[] = {{Py_mod_exec, run}, {0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "unused", .m_slots = slots};
PyMODINIT_FUNC PyInit_multi(void) { return PyModuleDef_Init(&definition); }
PyMODINIT_FUNC PyInit_second(void) { return PyModuleDef_Init(&definition); }
PyMODINIT_FUNC PyInit_native(void) { return PyModuleDef_Init(&definition); }
"""
SINGLE_PHASE = """
#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "single", .m_size = -1};
PyMODINIT_FUNC PyInit_single(void) { return PyModule_Create(&definition); }
"""
DESCRIBE = """
import sysconfig
print(sysconfig.get_path('include'), sysconfig.get_config_var('EXT_SUFFIX'),
      sysconfig.get_platform().replace('-', '_'), sep='\\n')
"""


def describe(python):
    """Return the interpreter's headers, its extension suffix and the tag of its wheels."""
    output = subprocess.check_output([python, "-c", DESCRIBE], text=True)
    headers, suffix, platform = output.splitlines()
    abi = "cp" + suffix.split("-")[1]
    return headers, suffix, f"{abi.rstrip('t')}-{abi}-{platform}"


def contents(directory, python):
    headers, suffix, tag = describe(python)
    directory.mkdir()

    def build(source, *flags, name="out.so"):
        command = ["cc", "-shared", "-fPIC", "-I", headers, "-o", name, "-x", "c", "-", *flags]
        subprocess.run(command, input=source, text=True, cwd=directory, check=True)
        return (directory / name).read_bytes()

    def linked_from(place):
        return build(MULTI_PHASE, "-DVALUE=helper()", "-L.", "-lh", f"-Wl,-rpath,$ORIGIN/{place}")

    library = build("int helper(void) { return 7; }", name="libh.so")
    multi = build(MULTI_PHASE, "-DVALUE=1")
    package = {
        "p/__init__.py": "",
        f"p/multi{suffix}": multi,
        "p/multi.py": "raise SystemExit('the source lost to the extension')",
        f"p/single{suffix}": build(SINGLE_PHASE),
        f"native/__init__{suffix}": multi,
        "native/sub.py": "",
    }
    bundled = {f"bundled/multi{suffix}": linked_from("../p.libs"), "p.libs/libh.so": library}
    borrower = {f"borrower/multi{suffix}": linked_from("../q/lib")}
    wheels = [
        make_wheel(directory, "p", package, tag=tag),
        make_wheel(directory, "bundled", bundled, tag=tag),
        make_wheel(directory, "borrower", borrower, tag=tag),
        make_wheel(directory, "q", {"q/lib/libh.so": library}, tag=tag),
    ]
    return {"wheels": wheels}


def test_single_and_multi_phase_modules_know_themselves(twin):
    suffix = describe(twin.python)[1]
    code = """
        from p import multi, single
        print(*multi.SEEN)
        print(single.__name__, single.__package__, single.__file__)
        print(type(single.__loader__).__name__)
        """
    assert twin.output(code).splitlines() == [
        f"p.multi p SITE/p/multi{suffix}",
        f"p.single p SITE/p/single{suffix}",
        "ExtensionFileLoader",
    ]


def test_compiled_package_init(twin):
    code = "import native.sub; print(*native.SEEN[:2], native.__path__, native.sub.__file__)"
    assert twin.output(code) == "native native ['SITE/native'] SITE/native/sub.py"


def test_several_modules_in_one_library(twin):
    code = """
        from importlib import util
        spec = util.spec_from_file_location('p.second', util.find_spec('p.multi').origin)
        module = util.module_from_spec(spec)
        spec.loader.exec_module(module)
        print(module.SEEN[0])
        """
    assert twin.output(code) == "p.second"


@pytest.mark.parametrize("package", ["bundled", "borrower"])
def test_library_beside_the_package_or_in_another_wheel(twin, package):
    assert twin.output(f"from {package} import multi; print(multi.N)") == "7"


def test_ctypes_loads_a_library_by_path(twin):
    code = """
        import ctypes, pathlib, borrower
        here = pathlib.Path(borrower.__path__[0])
        print(*(ctypes.CDLL(p.parent / 'q/lib/libh.so').helper() for p in (here, here.resolve())))
        """
    assert twin.output(code) == "7 7"


def test_only_the_distribution_and_its_requirements_are_fetched(twin):
    host = twin.new_host()
    host.python("import borrower.multi")
    assert on_disk(host) == {"borrower", "borrower-1.0.dist-info", "q", "q-1.0.dist-info"}


def test_host_takes_its_best_wheel_or_names_the_tags(host, tmp_path, python):
    own = describe(python)[2]
    foreign = "cp311-cp311-manylinux_2_17_s390x"
    wheels = [
        make_wheel(tmp_path, "several", {"several.py": f"TAG = {tag!r}"}, tag=tag)
        for tag in ("py3-none-any", own, foreign)
    ]
    wheels.append(make_wheel(tmp_path, "alien", {"alien.py": ""}, tag=foreign))
    host.modcast("publish", *wheels)
    code = """
        import modcast, several
        print(several.TAG)
        try:
            import alien
        except modcast.Error as error:
            print(error)
        """
    tag, message = host.python(code).splitlines()
    assert tag == own
    assert f"only for {foreign}" in message
    assert f"wants {own.rpartition('-')[0]}" in message
