"""Imports modules in turn. Runs on both sides of a comparison.

Usage: import_modules.py NAMES OUTCOMES. Appends a JSON line of name and outcome for each.
"""

import faulthandler
import hashlib
import importlib
import json
import os
import sys

SECONDS_PER_MODULE = 120


def in_site(path):
    return str(path).rpartition("/site-packages/")[2]


def describe(module):
    # Through vars(), since a module's __getattr__ may import or raise anything.
    members = dict(vars(module))
    file = members.get("__file__")
    # Which warnings a module has given is no part of what it is.
    names = sorted(str(name) for name in members if name != "__warningregistry__")
    digest = hashlib.sha256(" ".join(names).encode()).hexdigest()[:8]
    beside = os.listdir(os.path.dirname(file)) if file and "/" in in_site(file) else []
    return (
        f"ok: {in_site(file)}, {len(names)} names ({digest}), "
        f"path {[in_site(entry) for entry in members.get('__path__') or ()]}, "
        f"among {len(set(beside) - {'__pycache__'})} files"
    )


def main(names_file, outcomes_file):
    with open(names_file) as file:
        names = file.read().split()
    del sys.argv[1:]
    for name in names:
        faulthandler.dump_traceback_later(SECONDS_PER_MODULE, exit=True, file=2)
        try:
            outcome = describe(importlib.import_module(name))
        except BaseException as error:
            outcome = f"raised {type(error).__name__}"
        with open(outcomes_file, "a") as file:
            print(json.dumps([name, outcome]), file=file)
    os._exit(0)  # A module may have left a thread running.


if __name__ == "__main__":
    main(*sys.argv[1:])
