"""Real work for real tools.

Each module has the `REQUIREMENTS` of its release, and `use(user)`, which takes the steps.
"""

import importlib
import pkgutil

NAMES = [module.name for module in pkgutil.iter_modules(__path__)]


def load(name):
    return importlib.import_module(f"{__name__}.{name}")
