"""A quick sample of what `./dev compat` compares."""

import re
import subprocess
import sys

from tests.e2e.harness import ROOT

DISTRIBUTIONS = ["charset-normalizer", "markupsafe", "rpds-py", "tzdata", "zope.interface"]
SUITES = [
    "numpy.lib.tests.test_index_tricks",
    "networkx.classes.tests.test_graph",
    "sympy.core.tests.test_basic",
]


def test_real_distributions_behave_as_in_a_virtual_environment():
    command = [sys.executable, "-m", "tests.compat", *DISTRIBUTIONS]
    command += [f"--suite={suite}" for suite in SUITES]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    totals = re.search(r"(\d+) modules imported, (\d+) tests passed, 0 differences", result.stdout)
    assert int(totals[1]) > 50 and int(totals[2]) > 100
