"""watch(), hold(), and the two kinds of `modcast run --on-update`."""

import signal

import pytest

from tests.e2e.harness import TIMEOUT, wait_until

each_python = pytest.mark.each_python
WATCH = "import m, threading, time\nwatcher = modcast.watch(events.put, events.put, timeout=%s)"
NEXT_EVENT = f"events.get(timeout={TIMEOUT / 2})"


def module(version):
    return {"m.py": f"V = {version}"}


def next_event(live):
    live.run(f"event = {NEXT_EVENT}")
    return live("type(event).__name__")


@each_python
def test_watcher_swaps_reports_failures_and_stops(live):
    live.start(module(1), WATCH % 10)
    live.publish(module(2))
    assert (next_event(live), live("m.V")) == ("Swap", 2)
    live.publish(module("1 / 0"))
    assert (next_event(live), live("m.V")) == ("SwapError", 2)
    live.publish(module(3))
    assert (next_event(live), live("m.V")) == ("Swap", 3)
    live.run("watcher.stop(); other = modcast.watch(lambda swap: events.put('other'))")
    live.host.modcast("rollback", "main")
    live.publish(module(4))
    assert live(f"{NEXT_EVENT}, m.V") == ["other", 4]


def test_watcher_outlives_the_server_and_the_agent(live, server):
    live.start(module(1), WATCH % 10)
    live.publish(module(2))
    assert next_event(live) == "Swap"
    server.stop(signal.SIGKILL)
    server.start()
    live.publish(module(3))
    assert (next_event(live), live("m.V")) == ("Swap", 3)
    live.host.stop_agent()
    live.publish(module(4))
    assert (next_event(live), live("m.V")) == ("Swap", 4)


def test_quiet_watch_is_not_dropped_for_its_pings(live, server, fast_clock):
    def connections():
        port = f":{int(server.address.rpartition(':')[2]):04X}"
        with open("/proc/net/tcp") as v4, open("/proc/net/tcp6") as v6:
            rows = [line.split() for line in [*v4, *v6]]
        return {row[1] for row in rows if row[2].endswith(port) and row[3] == "01"}

    live.start(module(1), WATCH % 10)
    live.publish(module(2))
    assert next_event(live) == "Swap"
    assert fast_clock.drives_agent_of(live.host)
    before = connections()
    fast_clock.sleep(27)  # The silence is the input: five pings, and one of the agent's long waits.
    assert before and before <= connections()  # The audit records may have opened one more.
    live.publish(module(3))
    assert (next_event(live), live("m.V")) == ("Swap", 3)


def test_fixed_ref_cannot_be_watched(host):
    host.publish(module(1))
    code = "from modcast import *\ntry: watch()\nexcept Error as e: print(e, refresh())"
    assert host.python(code, "--channel", "main@1").endswith("'main@1' never moves None")
    assert "never moves" in host.error(
        "run", "--channel=main@1", "--on-update=restart", "--", "true"
    )


@each_python
def test_hold_that_never_ends_is_reported_and_stalls_nobody(live):
    live.start(module(1), WATCH % 0.6)
    live.run("""
        def read():
            with modcast.hold():
                events.put(m.V)
        stuck = modcast.hold()
        stuck.__enter__()
    """)
    assert "inside hold()" in live("str(failure())")
    live.publish(module(2))
    assert "a hold() stayed open" in live(f"str({NEXT_EVENT})")
    assert live(f"threading.Thread(target=read).start() or {NEXT_EVENT}") == 1
    live.run("stuck.__exit__()")
    assert (next_event(live), live("m.V")) == ("Swap", 2)


@each_python
@pytest.mark.parametrize("kind", ["threads", "tasks"])
def test_overlapping_holds_see_one_version_and_cannot_starve_a_swap(live, kind):
    def files(version):
        return {"m.py": f"import time\nV = {version}\ntime.sleep(0.02)\nW = {version}"}

    live.start(files(1), WATCH % 60)
    live.run("""
        import asyncio
        seen, shared = set(), modcast.hold()
        def in_thread():
            while True:
                with shared:
                    first = m.V
                    time.sleep(0.01)
                    with modcast.hold():
                        seen.add((first, m.W))
        async def inner():
            async with modcast.hold():
                return m.W
        async def in_task(number):
            while True:
                async with shared:
                    first = m.V
                    await asyncio.sleep(0.01 + number / 997)
                    seen.add((first, await asyncio.create_task(inner())))
        async def loop():
            await asyncio.gather(*map(in_task, range(8)))
        threads, tasks = [in_thread] * 8, [lambda: asyncio.run(loop())]
    """)
    live.run(f"for target in {kind}: threading.Thread(target=target, daemon=True).start()")
    for version in (1, 2, 3):
        wait_until(lambda: live(f"({version}, {version}) in seen"), "it is seen")  # noqa: B023
        live.publish(files(version + 1))
        assert next_event(live) == "Swap"
    assert live("[pair for pair in seen.copy() if pair[0] != pair[1]]") == []


@each_python
def test_threads_outside_a_hold_never_miss_a_name(live):
    def files(n):
        return {
            "m.py": f"""
                import time
                def f(): return helper{n}()
                class A:
                    def get(self): return helper{n}()
                time.sleep(0.05)
                def helper{n}(): return {n}
                LATE = {n}
            """,
            "user.py": f"import m, time\ntime.sleep(0.05)\ndef g(): return m.helper{n}()",
        }

    live.start(
        files(1),
        """
        import m, threading, time, user
        seen = set()
        with modcast.hold(): pass  # Start-up is over.
        def read():
            while True:
                seen.add(repr(failure(lambda: (m.f(), m.A().get(), m.LATE, user.g()))))
                time.sleep(0.002)
        threading.Thread(target=read, daemon=True).start()
    """,
    )
    live.swap(files(2))
    assert live("m.f(), user.g(), sorted(seen)") == [2, 2, ["None"]]


@each_python
def test_forked_child_keeps_watching_without_its_parents_holds(live):
    live.start(module(1), WATCH % 60)
    live.run(f"""
        import os, warnings
        warnings.simplefilter("ignore")
        held, done = threading.Event(), threading.Event()
        def keep():
            with modcast.hold():
                held.set()
                done.wait()
        threading.Thread(target=keep, daemon=True).start()
        held.wait()
        if (child := os.fork()) == 0:
            failure(lambda: {NEXT_EVENT})
            os._exit(m.V)
    """)
    live.publish(module(2))
    assert live("os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), m.V") == [2, 1]


def test_release_that_a_worker_refused_is_taken_when_it_is_promoted_again(live):
    live.start(module(1), "import os, warnings; modcast.watch(events.put, events.put)")
    live.run(f"""
        warnings.simplefilter("ignore")
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            import m
            os.write(writer, b".")
            failure(lambda: {NEXT_EVENT})
            os._exit(0)
        os.read(reader, 1)
    """)
    refused = live.publish(module("1 / 0"))
    assert next_event(live) == "RestartRequired"
    assert "shares a fork" in live("str(event)")
    live.run("os.waitpid(child, 0)")
    live.publish(module(3))
    assert next_event(live) == "Swap"
    live.host.modcast("promote", refused, "main")
    assert (next_event(live), live("modcast.current().id")) == ("Swap", refused)


def test_child_forked_in_the_middle_of_a_swap_has_none_of_it(live):
    live.start(
        module(1), "import m, os, threading; half, go = threading.Event(), threading.Event()"
    )
    live.publish({"m.py": "import __main__\nV = 2\n__main__.half.set()\n__main__.go.wait()"})
    live.run("""
        swapper = threading.Thread(target=modcast.refresh)
        swapper.start()
        half.wait()
        if (child := os.fork()) == 0:
            with modcast.hold():
                os._exit(m.V)
        go.set()
        swapper.join()
    """)
    assert live("os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), m.V") == [1, 2]


@each_python
def test_run_swaps_for_an_unchanged_program(host):
    host.publish({"m.py": "def f(): return 1"})
    code = """
        import time
        from m import f
        while (answer := f()) == 1:
            print(answer, flush=True)
            time.sleep(0.1)
    """
    with host.popen(*host.python_command(code, "--on-update", "swap", "--patch", "m")) as process:
        try:
            assert process.stdout.readline() == "1\n"
            host.publish({"m.py": "def f(): return 2"})
            assert process.wait(TIMEOUT) == 0
        finally:
            process.kill()


def test_swaps_and_their_failures_are_on_the_record(live):
    def records(kind):
        live.host.stop_agent()
        return live.host.reports("audit", "--kind", kind)

    live.start({"m.py": "class A: pass", "n.py": "def f(): return 1"}, "import m, n")
    live.swap({"m.py": "class A: V = 2", "n.py": "def f(): return 2"})
    release, pid = live("modcast.current().id, __import__('os').getpid()")
    assert [(swap["release"], swap["pid"]) for swap in records("swap")] == [(release, pid)]
    imports = [each["modules"] for each in records("import") if each["release"] == release]
    assert sorted(name for names in imports for name in names) == ["m", "n"]

    live.fail_to_swap({"m.py": "raise KeyError('secret')"})
    (failure,) = records("swap-failed")
    assert "KeyError, in m" in failure["detail"] and "secret" not in str(failure)
    live.fail_to_swap({"m.py": "class A: __slots__ = ()"})
    assert "slots of class m.A" in records("restart-required")[0]["detail"]
    processes = [each for host in live.host.reports("fleet") for each in host["processes"]]
    assert [(p["release"], p["trouble"]) for p in processes] == [(release, "restart-required")]
