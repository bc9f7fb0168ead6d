"""Jedi, which completes code in editors, asks a child Python what there is to import."""

REQUIREMENTS = ["jedi", "requests"]
PROGRAM = """
    import jedi, sys
    print([completion.name for completion in jedi.Script(sys.argv[1]).complete()])
    """


def use(user):
    user.write({"complete.py": PROGRAM})
    user.run("python complete.py 'import urll'", "urllib3")
    user.run("python complete.py 'import idna; idna.enc'", "encode")
