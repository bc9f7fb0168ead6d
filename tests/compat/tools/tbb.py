"""Intel's wheels have no modules. They put libraries in PREFIX/lib, and headers beside that."""

REQUIREMENTS = ["tbb-devel"]
FILES = {
    "load.py": """
        import ctypes, sys
        library = ctypes.CDLL(sys.prefix + "/lib/libtbb.so.12")
        print("interface", library.TBB_runtime_interface_version())
        """,
    "by_metadata.py": """
        import ctypes, importlib.metadata
        (file,) = [file for file in importlib.metadata.files("tbb") if file.name == "libtbb.so.12"]
        print(file, ctypes.CDLL(file.locate()).TBB_runtime_interface_version())
        """,
    "preprocess.py": """
        import subprocess, sys
        compiler = ["c++", "-E", "-dM", "-xc++", "-I", sys.prefix + "/include", "-"]
        macros = subprocess.check_output(compiler, input="#include <tbb/version.h>", text=True)
        print(*sorted(line for line in macros.splitlines() if "TBB_VERSION_M" in line))
        """,
}


def use(user):
    user.write(FILES)
    user.run("python load.py", "interface 12")
    user.run("python by_metadata.py", "../../libtbb.so.12 12")
    user.run("python preprocess.py", "#define TBB_VERSION_MAJOR 20")
