"""A Python's part in a handover or a restart (docs/guides/updates.md).

    supervisor  requests to `modcast run`
    sockets     has the supervisor keep the listening sockets, and takes them back
    readiness   imports what the last process had loaded, and says when this one serves
    orders      the thread that swaps, or drains, when the supervisor says so
    drain       stops accepting, and waits for the connections that are open

None of this may break a program: if the supervisor does not answer, each call does what it
would have done without one.
"""
