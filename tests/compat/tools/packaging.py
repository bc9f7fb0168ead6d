"""build, virtualenv and pip make a wheel and another environment, which must be left alone."""

REQUIREMENTS = ["build", "hatchling", "pip", "virtualenv"]
FILES = {
    "project/pyproject.toml": """
        [build-system]
        requires = ["hatchling"]
        build-backend = "hatchling.build"

        [project]
        name = "shop"
        version = "1"
        """,
    "start_other.py": "import subprocess; subprocess.run(['other/bin/python', '-m', 'shop'])",
    "project/shop.py": """
        import importlib.util, sys
        print(sys.prefix, "has hatchling:", bool(importlib.util.find_spec("hatchling")))
        """,
}
OFFLINE = {"PIP_NO_INDEX": 1, "PIP_DISABLE_PIP_VERSION_CHECK": 1, "PIP_ROOT_USER_ACTION": "ignore"}


def use(user):
    user.write(FILES)
    user.run("pip check", "No broken requirements", env=OFFLINE)
    user.run("pip freeze --all", "hatchling==", env=OFFLINE)
    user.run("pip show hatchling", "Location: PREFIX/lib/", env=OFFLINE)
    user.run("python -m build --no-isolation --wheel --outdir dist project", "Successfully built")
    user.look_at("dist/*.whl", "shop.py")
    user.run("virtualenv --quiet --no-periodic-update other")
    user.look_at("other/bin/pip", "other/bin/python")
    user.run("pip --python other install -f dist shop", "Successfully installed", env=OFFLINE)
    user.run("python start_other.py", "other has hatchling: False")
