"""The bytecode of a wheel's test suites is published, but no start waits for it."""

from tests.e2e.wheels import make_wheel

COMPILED = """
    import sys
    compiled = []
    sys.addaudithook(lambda event, args: event == 'compile' and compiled.append(args[1]))
    import lib.core, lib.tests.test_core as test
    print(test.V, *(path.rpartition('site-packages/')[2] for path in compiled))
    """


def wheel(host, value):
    files = {"lib/__init__.py": "", "lib/core.py": "", "lib/tests/__init__.py": ""}
    return make_wheel(host.home, "lib", files | {"lib/tests/test_core.py": f"V = {value}"})


def test_it_is_compiled_until_the_published_code_has_come(host, new_host):
    host.modcast("publish", wheel(host, 1))
    output = host.python(COMPILED, "--fetch", "used")
    assert output == "1 lib/tests/__init__.py lib/tests/test_core.py"
    whole = new_host()
    whole.modcast("prefetch")
    assert whole.python(COMPILED) == "1"


def test_it_follows_its_sources(host):
    first = host.report("publish", wheel(host, 1))["release"]
    assert host.report("publish", wheel(host, 1))["release"] == first
    assert host.python(COMPILED, "--fetch", "all") == "1"
    host.modcast("publish", wheel(host, 2))
    assert host.python(COMPILED, "--fetch", "all") == "2"


def test_damage_to_it_is_repaired(host):
    host.modcast("publish", wheel(host, 1))
    host.modcast("prefetch")
    for pack in host.cache.glob("v1/bytecode/*"):
        pack.unlink()
    assert host.report("cache", "verify")["repaired_views"] == 1
    assert host.python(COMPILED) == "1"


def test_a_listing_does_not_need_it(host):
    host.modcast("publish", wheel(host, 1))
    host.python("import lib", "--fetch", "used")
    code = "import pkgutil; print('lib' in [module.name for module in pkgutil.iter_modules()])"
    assert host.python(code, "--offline") == "True"
