"""Coverage leaves out what is in site-packages, and starts in children from a .pth file."""

REQUIREMENTS = ["coverage", "six"]
FILES = {
    ".coveragerc": "[run]\npatch = subprocess\n",
    "main.py": """
        import six, subprocess, sys
        subprocess.run([sys.executable, "child.py"], check=True)
        if six.PY2:
            print("unreached")
        """,
    "child.py": "import six\nprint(six.ensure_str(b'the child ran'))\n",
}


def use(user):
    user.write(FILES)
    user.run("coverage run main.py", "the child ran")
    user.run("coverage combine --quiet")
    user.run("coverage report", "child.py")
    user.run("coverage html", "htmlcov/index.html")
    user.look_at("htmlcov/*.css", "font-family")
    user.run("coverage run --rcfile=/dev/null --source=six child.py")
    user.run("python -m coverage lcov -o /dev/stdout --quiet", "SF:PREFIX/lib/")
