"""Moves a running process to another release (docs/hot-swap.md).

    transaction  one swap: prepare, plan, wait for holds, apply or undo
    plan         what to patch and what to run again, from `bodies`, `imports`
                 and `reach`, which read `source`
    rerun        runs modules again, while `functions` and `classes` keep identities
    gate         hold(); `watcher` and `middleware` are the other entry points

A program may have its own `types.py` or `token.py`. So this package imports only
built-in modules and those that the interpreter has loaded already.
"""
