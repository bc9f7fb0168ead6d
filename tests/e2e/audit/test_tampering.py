"""`audit verify` finds what was done to the database behind the server's back."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.audit.tools import Teller, imports, restart
from tests.e2e.harness import wait_until

LOG = ["audit_log", "audit_head", "footprints", "module_sets", "module_set_members"]
CUT = """
    DELETE FROM audit_log WHERE sequence > 4;
    UPDATE audit_head SET sequence = 4, hash = (SELECT hash FROM audit_log WHERE sequence = 4);
"""
CHANGES = [
    "received_at = received_at + 1",
    "happened_at = happened_at - 1",
    "kind = 'start'",
    *(
        f"{column} = 'x'"
        for column in ["token", "peer", "host", "user_name", "program", "ref", "detail"]
    ),
    "pid = 99",
    "process = x'01'",
    "is_last = 1",
    "footprint = 5",
    f"hash = x'{'00' * 32}'",
]


def fill(teller, name="m"):
    records = [{"pid": i, "modules": [f"{name}{i}"], "release": "ab" * 32} for i in range(8)]
    teller.tell(*records)


@contextlib.contextmanager
def edited(server, script):
    """Serve the database as `script` leaves it, and put it back afterwards."""
    server.stop()
    server.database.execute("".join(f"CREATE TABLE saved_{t} AS SELECT * FROM {t};" for t in LOG))
    server.database.execute(script)
    server.start()
    yield
    server.stop()
    server.database.execute(
        "".join(
            f"DELETE FROM {t}; INSERT INTO {t} SELECT * FROM saved_{t}; DROP TABLE saved_{t};"
            for t in LOG
        )
    )


def test_a_change_to_any_column_is_found(host, server, teller):
    fill(teller)
    assert "The log is intact" in host.modcast("audit", "verify").stdout
    for change in CHANGES:
        with edited(server, f"UPDATE audit_log SET {change} WHERE sequence = 4"):
            assert "altered: record 4 was changed" in host.error("audit", "verify"), change


@pytest.mark.parametrize(
    "script",
    [
        pytest.param("DELETE FROM audit_log WHERE sequence = 1", id="first removed"),
        pytest.param("DELETE FROM audit_log WHERE sequence = 4", id="middle removed"),
        pytest.param("DELETE FROM audit_log WHERE sequence > 6", id="last removed"),
        pytest.param("DELETE FROM audit_log", id="all removed"),
        pytest.param(
            """UPDATE audit_log SET sequence = sequence + 100 WHERE sequence IN (4, 5);
               UPDATE audit_log SET sequence = 109 - sequence WHERE sequence > 100""",
            id="reordered",
        ),
        pytest.param(
            """UPDATE audit_head SET pruned_sequence = 3,
                   pruned_hash = (SELECT hash FROM audit_log WHERE sequence = 3);
               DELETE FROM audit_log WHERE sequence <= 3""",
            id="passed off as pruned",
        ),
        pytest.param(
            """UPDATE module_sets SET compressed = (SELECT compressed FROM module_sets WHERE id = 5)
               WHERE id = 4""",
            id="set changed",
        ),
        pytest.param("UPDATE module_sets SET compressed = x'00' WHERE id = 4", id="set damaged"),
        pytest.param("DELETE FROM module_sets WHERE id = 4", id="set removed"),
        pytest.param("DELETE FROM module_set_members WHERE name = 'm4'", id="index entry removed"),
        pytest.param("UPDATE footprints SET release_id = x'' WHERE id = 4", id="release changed"),
        pytest.param("DELETE FROM footprints WHERE id = 4", id="footprint removed"),
        pytest.param(
            """UPDATE footprints SET id = 999 WHERE id = 4;
               UPDATE audit_log SET footprint = 999 WHERE footprint = 4""",
            id="hidden from searches",
        ),
        pytest.param(
            "UPDATE audit_log SET host = x'ff' WHERE sequence = 4",
            id="not text",
            marks=pytest.mark.sqlite_only,
        ),
    ],
)
def test_tampering_is_found(host, server, teller, script):
    fill(teller)
    with edited(server, script):
        assert "the audit log has been altered" in host.error("audit", "verify")


def test_a_checkpoint_finds_a_cut_or_rewritten_log(host, server, teller):
    fill(teller)
    head = host.report("audit", "checkpoint", "saved")["sequence"]
    fill(teller)
    assert host.report("audit", "verify", "--checkpoint", "saved")["records"] == head + 8
    with edited(server, CUT + "DELETE FROM footprints WHERE id > 4;"):
        host.modcast("audit", "verify")
        assert "before the checkpoint" in host.error("audit", "verify", "--checkpoint", "saved")
        # The server itself writes another history, whose hashes all agree.
        with Teller(server) as forger:
            forger.tell(*[{"kind": "start"}] * 20)
        host.modcast("audit", "verify")
        error = host.error("audit", "verify", "--checkpoint", "saved")
        assert f"up to {head} are not those of the checkpoint" in error


def test_a_file_that_is_no_checkpoint_is_neither_used_nor_overwritten(host):
    (host.cwd / "notes").write_text("keep me")
    assert "notes" in host.error("audit", "verify", "--checkpoint", "notes")
    assert "is not a checkpoint" in host.error("audit", "checkpoint", "notes")
    assert (host.cwd / "notes").read_text() == "keep me"


def test_retention_leaves_the_rest_verifiable(host, server, teller):
    fill(teller)
    host.modcast("audit", "checkpoint", "early")
    fill(teller)
    head = host.report("audit", "checkpoint", "late")["sequence"]
    restart(server, "--audit-retention", "1ms")
    wait_until(lambda: host.reports("audit", "--kind", "prune"), "the log is pruned")
    restart(server, "--audit-retention", "90d")
    with Teller(server) as again:
        fill(again)
    assert host.report("audit", "verify", "--checkpoint", "late") == {"records": 9, "pruned": head}
    assert host.report("audit", "--module", "m3")["sequence"] > head
    assert "have been pruned" in host.error("audit", "verify", "--checkpoint", "early")
    with edited(server, f"DELETE FROM audit_log WHERE sequence = {head + 1}"):
        assert f"record {head + 1} is missing" in host.error("audit", "verify")


def test_concurrent_writers_make_one_chain(host, server):
    def write(writer):
        with Teller(server) as teller:
            for i in range(20):
                record = {"pid": writer, "process": b"p", "modules": [f"m{i}"]}
                batch = teller.batch(record)
                teller.call("Report", **batch)
                teller.call("Report", **batch)

    with ThreadPoolExecutor(8) as pool:
        work = [pool.submit(write, writer) for writer in range(1, 7)]
        work.append(pool.submit(host.publish, {"a.py": ""}))
        while not all(job.done() for job in work):
            host.modcast("audit", "verify")
        for job in work:
            job.result()
    assert imports(host) == {(writer, f"m{i}"): 1 for writer in range(1, 7) for i in range(20)}
    assert host.report("audit", "verify")["records"] == len(host.reports("audit"))
