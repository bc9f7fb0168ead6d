"""pylint finds its checkers by listing, and reads libraries with an import system of its own."""

REQUIREMENTS = ["pylint", "requests", "jaraco.functools"]
PROGRAM = """
    import jaraco.functools
    import requests

    requests.Session().fetch()
    jaraco.functools.twice()
    """


def use(user):
    user.write({"shop.py": PROGRAM})
    check = "pylint --errors-only shop.py"
    user.run(check, "Instance of 'Session' has no 'fetch' member", code=2)
    user.run(f"{check} --jobs 2", "Module 'jaraco.functools' has no 'twice' member", code=2)
