"""Moves a running process to another release, in place (docs/reference/swaps.md).

    transaction  one swap: prepare, plan, wait for holds, apply or undo
    plan         what to patch and what to run again, within what is declared
    changes      which loaded modules and scanned files differ
    effects      what the functions that have run have left behind
    rerun        runs modules again, while `functions` and `classes` keep identities
    holders      refuses to replace what the program still holds; so does `instances`

A program may have its own `types.py` or `token.py`. So this package imports only
built-in modules and those that the interpreter has loaded already.
"""
