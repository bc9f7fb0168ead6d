from tests.e2e.harness import ROOT


def test_demo_imports_each_version_and_survives_the_server(host):
    result = host.execute(ROOT / "examples/demo.sh")
    totals = [line.split()[-1] for line in result.stdout.splitlines() if line.startswith("net ")]
    assert totals == ["120.00", "125.00", "120.00", "120.00", "108.00", "108.00", "108.00"]
    assert "(1 patched, 0 run again)" in result.stderr
    assert "the last known release" in result.stderr
    audit = result.stdout.partition("$ modcast audit --module pricing\n")[2]
    assert sum(" import " in line for line in audit.splitlines()) >= 6
