"""`modcast audit`, `audit unused` and `fleet`."""

import csv
import hashlib
import io
import json
import signal

import pytest

from tests.e2e.audit.tools import HOSTILE, Teller, ago, has_controls, restart, send_all
from tests.e2e.harness import Server, wait_until
from tests.e2e.wheels import make_wheel

NOON = 1577880000  # 2020-01-01T12:00:00Z


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_each_filter(host, teller):
    releases = []
    for version in "12":
        files = {"my_lib/__init__.py": "", "my_lib/tax.py": f"V = {version}", "my_lib/t.csv": "t"}
        wheel = make_wheel(host.home, "My.Lib", files, version=version)
        releases.append(host.report("publish", wheel, host.tree({"app.py": "A = 1"}))["release"])
    old, new = releases
    tax = ["my_lib", "my_lib.tax"]
    records = [
        {"release": old, "modules": tax, "user": "etl", "time": {"seconds": NOON}},
        {"release": old, "modules": ["my_lib"], "host": "db", "time": {"seconds": NOON + 86400}},
        {"release": new, "modules": ["app", *tax], "time": ago(3 * 3600)},
        {"release": new, "modules": ["app"], "host": "db", "user": "etl"},
        {"release": new, "modules": ["my_lib"], "kind": "shadowed"},
    ]
    teller.tell(*({"detail": str(i), **record} for i, record in enumerate(records)))
    expected = {
        "--module my_lib.tax": "02",
        "--module my_lib": "0124",
        "--module my_lib.*": "02",
        "--module *p": "23",
        "--module my%": "",
        "--module my": "",
        "--distribution my-lib": "012",
        "--distribution MY_LIB==1": "01",
        "--distribution app": "23",
        "--distribution absent": "",
        f"--digest {sha256('V = 1')}": "0",
        f"--digest {sha256('t')}": "012",
        f"--digest {sha256('absent')}": "",
        "--release main": "234",
        "--release main@1": "01",
        f"--release {old[:12]}": "01",
        "--on db": "13",
        "--user etl": "03",
        "--identity admin": "01234",
        "--identity other": "",
        "--kind shadowed": "4",
        "--since 2h": "34",
        "--since 4h --until 2h": "2",
        "--until 2020-01-01": "0",
        "--since 2020-01-02 --until 2020-01-02": "1",
        "--since 2020-01-01T13:00:00+01:00 --until 2020-01-01T12:00:00Z": "0",
        "--module app --on db --user etl --release main --kind import": "3",
        "--module my_lib --reverse --limit 3": "421",
    }
    found = {}
    for flags in expected:
        records = host.reports("audit", *flags.split(), env={"TZ": "UTC"})
        found[flags] = "".join(r["detail"] for r in records if r["source"] == "host")
    assert found == expected


def test_a_bad_filter_is_an_error_and_not_an_empty_answer(host):
    assert "the kinds are import" in host.error("audit", "--kind", "imports")
    assert "is not a time" in host.error("audit", "--since", "lately")
    assert "nothing is both" in host.error("audit", "--since", "1h", "--until", "2h")
    assert "nope" in host.error("audit", "--release", "nope")
    assert "xyz" in host.error("audit", "--digest", "xyz")


def test_thousands_of_records_come_whole_and_in_order(host, teller):
    count = 5000
    for start in range(0, count, 1000):
        numbers = range(start, start + 1000)
        teller.tell(
            *({"detail": str(i), "modules": ["all", f"m{i % 2100}", f"r{i % 3}"]} for i in numbers)
        )

    def found(*flags):
        return [int(record["detail"]) for record in host.reports("audit", "--on", "web", *flags)]

    assert found() == found("--module", "all") == list(range(count))
    assert found("--module", "r1", "--reverse") == list(range(1, count, 3))[::-1]
    assert found("--limit", "1234") == list(range(1234))
    assert found("--module", "m7") == [7, 2107, 4207]
    assert len(host.modcast("audit", "--on", "web", "--csv").stdout.splitlines()) == count + 1
    assert host.report("audit", "verify")["records"] >= count


def test_follow_misses_and_repeats_nothing_across_restarts(host, server, teller):
    teller.tell({"modules": ["a"], "detail": "0"})
    with host.popen("modcast", "audit", "--follow", "--json", "--module", "a") as follower:
        try:
            assert json.loads(follower.stdout.readline())["detail"] == "0"
            for i, how in enumerate([None, signal.SIGTERM, signal.SIGKILL], start=1):
                if how:
                    restart(server, how=how)
                with Teller(server) as again:
                    again.tell({"modules": ["b"]}, {"modules": ["a", f"m{i}"], "detail": str(i)})
                assert json.loads(follower.stdout.readline())["detail"] == str(i)
        finally:
            follower.kill()


def test_hostile_names_stay_text(host, teller):
    fields = ["host", "user", "program", "ref", "detail"]
    for text in HOSTILE:
        told = dict.fromkeys(fields, text) | {"modules": [text], "process": text.encode()[:16]}
        teller.tell(told | {"kind": "swap-failed"})
        record = host.report("audit", "--reverse", "--limit", "1")
        assert [record[field] for field in fields] + record["modules"] == [text] * 6
    assert host.report("audit", "--on", HOSTILE[5], "--module", HOSTILE[5])["user"] == HOSTILE[5]
    audit = ["audit", "--kind", "swap-failed"]
    for command in [audit, [*audit, "--json"], ["fleet", "--json"]]:
        out = host.modcast(*command, text=False).stdout.decode()
        assert out.count("\n") == len(HOSTILE)
        assert not has_controls(out)
    out = host.modcast("fleet", text=False).stdout.decode()
    assert out.count("\n") == 2 * len(HOSTILE) + 3
    assert not has_controls(out)

    rows = list(csv.DictReader(io.StringIO(host.modcast(*audit, "--csv").stdout)))
    for field in [*fields, "modules"]:
        assert [row[field] for row in rows] == [
            r"\x1b[2J\x1b]0;title\x07\x9b31m",
            r"one\x0aforged line\x0d",
            "'=1+1",
            "' @SUM(A1)",
            *HOSTILE[4:],
        ]
    host.modcast("audit", "verify")


def test_csv_has_its_heading_even_without_records(host):
    (heading,) = host.modcast("audit", "--on", "none", "--csv").stdout.splitlines()
    assert heading.startswith("sequence,time,kind,source,identity,")


@pytest.mark.parametrize("as_json", [False, True], ids=["text", "json"])
def test_hostile_names_stay_text_in_the_servers_log(tmp_path, as_json):
    name = 'a "b" level=error\\ \x1b[2J\nforged'
    server = Server(tmp_path / name, *["--log-json"] * as_json).start()
    server.stop()
    log = server.log.read_bytes().decode()
    assert not has_controls(log)
    _, listening, _ = log.splitlines()
    if as_json:
        shown = r'a "b" level=error\ \x1b[2J\x0aforged'
        assert json.loads(listening)["data"] == f"{tmp_path}/{shown}/data"
    else:
        shown = r"a \"b\" level=error\\ \x1b[2J\x0aforged"
        assert f' data="{tmp_path}/{shown}/data" ' in listening


def test_unused(host, teller):
    files = dict.fromkeys(["p/__init__.py", "p/used.py", "p/old.py", "p/sub/__init__.py"], "")
    host.publish(files | {"p/sub/deep.py": "#" * 10, "idle.py": "#" * 7, "hidden.py": ""})
    teller.tell(
        {"modules": ["p", "p.old"], "time": ago(9 * 86400)},
        {"modules": ["hidden"], "kind": "shadowed"},  # Wanted, so not unused.
    )
    host.python("import p.used")
    send_all(host)

    def unused(*flags):
        rows = host.reports("audit", "unused", "main", *flags)
        return [(row["distribution"], row.get("module"), row["size"]) for row in rows]

    assert unused() == [("idle", None, 7), ("p", "p.sub", 10)]
    assert unused("--since", "7d") == [("idle", None, 7), ("p", "p.old", 0), ("p", "p.sub", 10)]
    assert "(all of it)" in host.modcast("audit", "unused", "main").stdout


def test_fleet_follows_a_process_through_a_move(host):
    old = host.publish({"a.py": "V = 1"})["release"]
    assert host.modcast("fleet").stderr == "No process is running\n"
    command = host.python_command("import a, sys; sys.stdin.read()", "--host", "web-1")
    with host.popen(*command) as process:
        (entry,) = wait_until(lambda: host.reports("fleet"), "the process is known")
        (running,) = entry["processes"]
        assert (entry["host"], entry["stale"]) == ("web-1", False)
        assert (running["pid"], running["release"]) == (process.pid, old)
        host.publish({"a.py": "V = 2"})
        entry = host.report("fleet", "--release", "main@1", "--on", "web-1")
        assert entry["stale"] and entry["processes"][0]["behind"]
        assert host.reports("fleet", "--release", "main") == []
        assert host.reports("fleet", "--on", "web-2") == []
        summary = host.modcast("fleet").stdout.splitlines()[1]
        assert summary.split() == ["main", old[:12], "1", "1", "1", "0", "0"]
    send_all(host)
    assert host.report("fleet", "--on", "web-1")["processes"] == []


def test_fleet_shows_a_failed_swap_until_one_succeeds(host, teller):
    old, new = (host.publish({"a.py": f"V = {i}"})["release"] for i in range(2))
    process = {"process": b"p", "pid": 7, "ref": "main", "release": old}
    teller.tell(process, process | {"kind": "swap-failed", "detail": "SyntaxError in a"})
    assert "swap-failed: SyntaxError in a" in host.modcast("fleet").stdout
    teller.tell(process | {"kind": "swap", "release": new})
    (shown,) = host.report("fleet")["processes"]
    assert (shown["release"], shown["behind"], shown.get("trouble")) == (new, False, None)
