import re

from tests.e2e.harness import ROOT


def test_demo_updates_a_service_and_survives_a_broken_release_and_the_server(host):
    result = host.execute(ROOT / "examples/demo.sh")
    totals = [line.split()[-1] for line in result.stdout.splitlines() if line.startswith("net ")]
    assert totals == ["120.00", "125.00", "120.00", "120.00", "110.00", *["99.00"] * 3]
    for said in ("handed over to", "swap-failed: release", "NameError at pricing/", "swapped to"):
        assert said in result.stdout
    assert re.search(r"^[1-9]\d* requests, 0 failed$", result.stdout, re.MULTILINE)
    assert "the last known release" in result.stderr
    audit = result.stdout.partition("$ modcast audit --module pricing\n")[2]
    assert sum(" import " in line for line in audit.splitlines()) >= 6
