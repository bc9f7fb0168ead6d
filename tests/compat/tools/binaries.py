"""Wheels that put a compiled program in PREFIX/bin, with a module that looks for it there."""

REQUIREMENTS = ["ninja", "ruff", "uv"]
FILES = {
    "untidy.py": "import os\n",
    "build.ninja": """
        rule format
          command = ruff format - < $in > $out
        build tidy.py: format untidy.py
        """,
}


def use(user):
    user.write(FILES)
    user.run("ruff check --no-cache untidy.py", "F401", code=1)
    user.run("python -m ruff check --no-cache untidy.py", "F401", code=1)
    user.run("python -m ninja", "ruff format")
    user.look_at("tidy.py", "import os")
    user.run("python -m uv pip freeze --offline --quiet", "ninja==")
    user.run("uv pip list --offline --no-cache", "ninja")
