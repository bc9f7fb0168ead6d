"""cmeel keeps modules, libraries and programs in a directory that its .pth file adds."""

REQUIREMENTS = ["cmeel-example"]


def use(user):
    user.run("python -c 'import cmeel_example; print(cmeel_example.cmeel_add(3, 4))'", "7")
    user.run("cmeel-add 20 22", "42")
    user.run("python -m cmeel lib", "cmeel.prefix/lib")
