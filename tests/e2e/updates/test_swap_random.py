"""Random packages and random edits: a swap must answer as a new process does."""

import json
import os
import random

import pytest

SEEDS = range(int(os.environ.get("SWAP_TEST_SEEDS", "3")))
EDITS = 10

# Every public name of every module, and what it gives.
OBSERVE = """
import importlib, pkgutil, p
def show(value):
    if isinstance(value, type):
        return [value.K, value().total(), value().made, [base.__name__ for base in value.__mro__]]
    if isinstance(value, dict):
        return {key: show(item) for key, item in value.items()}
    return value() if callable(value) else value if isinstance(value, int) else value.__name__
def observe():
    names = [f"p.{found.name}" for found in pkgutil.iter_modules(p.__path__)]
    modules = [p, *map(importlib.import_module, names)]
    return {
        module.__name__: {k: show(v) for k, v in vars(module).items() if not k.startswith("_")}
        for module in modules
    }
"""

DECORATORS = """
import functools as _functools
def _wrap(function):
    @_functools.wraps(function)
    def wrapper():
        return function() + {}
    return wrapper
def _call(function):
    return function()
"""


class Package:
    """Modules of definitions, each of which may use those before it."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0
        self.offset = 1
        self.exported = None
        self.modules = {}
        for _ in range(5):
            self.add_module()

    def add_module(self):
        self.count += 1
        name = f"m{self.count}"
        self.modules[name] = []
        for _ in range(5):
            self.add_definition(name)

    def add_definition(self, module):
        kinds = "constant function function wrapped cached consumed class table"
        self.count += 1
        definition = {"name": f"d{self.count}", "kind": self.random.choice(kinds.split())}
        self.modules[module].append(definition)
        self.rewire(module, definition)

    def earlier(self, module, definition):
        everything = [(name, each) for name, many in self.modules.items() for each in many]
        return everything[: everything.index((module, definition))]

    def rewire(self, module, definition):
        choices = self.earlier(module, definition)
        used = self.random.sample(choices, min(len(choices), self.random.randrange(3)))
        styles = ["from", "relative", "dotted", "lazy"]
        definition["uses"] = [(m, each["name"], self.random.choice(styles)) for m, each in used]
        definition["number"] = self.random.randrange(1000)

    def edit(self):
        module = self.random.choice(list(self.modules))
        definitions = self.modules[module]
        action = self.random.choice(
            ["number"] * 6 + ["rewire", "add", "remove", "module", "drop", "wrap", "init"]
        )
        if action == "add" or not definitions:
            self.add_definition(module)
        elif action == "number":
            self.random.choice(definitions)["number"] += 1
        elif action == "rewire":
            self.rewire(module, self.random.choice(definitions))
        elif action == "remove":
            definitions.remove(self.random.choice(definitions))
        elif action == "drop" and len(self.modules) > 3:
            del self.modules[module]
        elif action == "wrap":
            self.offset += 1
        elif action == "init":
            self.exported = (module, self.random.choice(definitions)["name"])
        else:
            self.add_module()

    def find(self, module, name):
        return next((each for each in self.modules.get(module, ()) if each["name"] == name), None)

    def render(self, module, definition):
        name, kind = definition["name"], definition["kind"]
        imports, inside, terms = [], "", [str(definition["number"])]
        for home, used, style in definition["uses"]:
            if (target := self.find(home, used)) is None:
                continue
            if home != module and style == "dotted":
                imports.append(f"import p.{home}")
                used = f"p.{home}.{used}"
            elif home != module and style == "lazy" and kind in ("function", "cached", "consumed"):
                inside += f"    from p.{home} import {used}\n"
            elif home != module:
                imports.append(f"from {'' if style == 'relative' else 'p'}.{home} import {used}")
            call = {"constant": "", "consumed": "", "class": "().total()", "table": "['key']()"}
            terms.append(used + call.get(target["kind"], "()"))
        value = " + ".join(terms)
        function = f"def {name}():\n{inside}    return {value}"
        text = {
            "constant": f"{name} = {value}",
            "function": function,
            "wrapped": f"@_tools._wrap\n{function}",
            "cached": f"@_tools._functools.cache\n{function}",
            "consumed": f"@_tools._call\n{function}",
            "table": f"def _{name}():\n    return {value}\n{name} = {{'key': _{name}}}",
            "class": f"class {name}:\n    K = {len(terms)}\n"
            f"    def __init__(self): self.made = {definition['number'] // 2}\n"
            f"    def total(self): return self.K + {value}",
        }[kind]
        return "\n".join([*imports, text])

    def files(self):
        files = {"p/__init__.py": "", "tools.py": DECORATORS.format(self.offset)}
        if self.exported and self.find(*self.exported):
            files["p/__init__.py"] = "from .{} import {}".format(*self.exported)
        names = list(self.modules)
        for module, definitions in self.modules.items():
            parts = ["import tools as _tools", *(self.render(module, d) for d in definitions)]
            if module == names[1] and definitions:
                parts.append("import p.cycle as _cycle")
                files["p/cycle.py"] = f"from p.{module} import {definitions[-1]['name']}"
            files[f"p/{module}.py"] = "\n".join(parts) + "\n"
        return files


def publishable(live, files):
    return dict.fromkeys(live.files) | files


def in_new_process(live):
    return json.loads(live.host.python(f"{OBSERVE}\nimport json\nprint(json.dumps(observe()))"))


@pytest.mark.each_python
@pytest.mark.parametrize("seed", SEEDS)
def test_swap_answers_as_a_new_process_does(live, seed):
    package = Package(seed)
    live.start(package.files(), OBSERVE + "observe()")
    for _ in range(EDITS):
        live.run("""
            held = {
                (name, key): value
                for name, module in sys.modules.items() if name.startswith("p.")
                for key, value in vars(module).items() if callable(value) and key[0] == "d"
            }
        """)
        for _ in range(package.random.choice([1, 1, 3])):
            package.edit()
        live.publish(publishable(live, package.files()))
        if refusal := live("str(failure() or '')"):
            # The edit took away the only call of a function that it changed.
            assert "was called once, and would not be again" in refusal
            live.stop()
            live.start({}, OBSERVE + "observe()")
            continue
        expected = in_new_process(live)
        assert live("observe()") == expected
        still_there = f"key in {expected}.get(name, ())"
        for name, key, answer in live(
            f"[(name, key, show(v)) for (name, key), v in held.items() if {still_there}]"
        ):
            assert answer == expected[name][key], (name, key)


@pytest.mark.each_python
@pytest.mark.parametrize("seed", SEEDS)
def test_fault_in_any_module_leaves_the_process_as_it_was(live, seed):
    package = Package(seed)
    loaded = package.files()
    live.start(loaded, OBSERVE)
    before = live("observe()")
    for _ in range(EDITS):
        package.edit()
    files = package.files()
    for path in sorted(files.keys() & loaded.keys()):
        faulty = files | {path: files[path] + "\nraise RuntimeError('fault')"}
        assert "RuntimeError: fault" in live.fail_to_swap(publishable(live, faulty))
        assert live("observe()") == before
    live.swap(publishable(live, files))
    assert live("observe()") == in_new_process(live)
