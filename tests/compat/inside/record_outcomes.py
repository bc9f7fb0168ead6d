"""A pytest plugin that appends a JSON line of name and outcome to $OUTCOMES for each test."""

import json
import os

import pytest

OUTCOMES = os.environ["OUTCOMES"]


def record(node, report):
    # Node ids depend on where the files are.
    file = str(node.path).rpartition("/site-packages/")[2]
    name = f"{file}::{node.nodeid.partition('::')[2]}"
    outcome = report.outcome + (" (xfail)" if hasattr(report, "wasxfail") else "")
    with open(OUTCOMES, "a") as outcomes:
        print(json.dumps([name, outcome]), file=outcomes)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.when == "call" or not report.passed:
        record(item, report)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if not report.passed:
        record(collector, report)
    return report
