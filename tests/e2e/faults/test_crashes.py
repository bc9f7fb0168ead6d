"""MODCAST_TEST_KILLS and MODCAST_TEST_SEED make the loop longer, or another one."""

import os

from tests.e2e.faults.crash_loop import CrashLoop


def test_nothing_is_lost_to_kills_in_the_middle_of_work(
    server, server_faults, new_host, new_faults
):
    seed = int(os.environ.get("MODCAST_TEST_SEED", 1))
    loop = CrashLoop((server, server_faults), new_host, new_faults, seed)
    loop.run(int(os.environ.get("MODCAST_TEST_KILLS", 50)))
    print(f"\nseed {seed}: {loop.kills.total()} kills in {loop.rounds} rounds,", end=" ")
    print(f"{len(loop.history)} releases, {len(loop.finished)} programs finished")
    for (role, kind), count in sorted(loop.kills.items()):
        print(f"{count:6} of the {role}, at a call of kind '{kind}'")
    assert {role for role, _ in loop.kills} == {"server", "agent", "publisher"}
