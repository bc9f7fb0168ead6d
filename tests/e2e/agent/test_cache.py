import random
from pathlib import Path

import pytest

from tests.e2e.harness import wait_until
from tests.e2e.releases import OFFLINE, SHOW
from tests.e2e.wheels import make_wheel

SIZE = 300_000
READ = "import app, lib; print(app.V, lib.V, app.size())"


def publish(host, version):
    """Publish a source tree and a wheel that share nothing with another version's."""
    code = f"""
        V = {version}
        def size():
            with open(__path__[0] + "/data", "rb") as file:
                return len(file.read())
    """
    files = {"app/__init__.py": code, "app/data": random.Random(version).randbytes(SIZE)}
    library = {"lib/__init__.py": f"V = {version}"}
    wheel = make_wheel(host.home / "wheels", "lib", library, version=str(version))
    return host.publish(files, wheel)["release"]


def use(host, version, *flags, **options):
    assert host.python(READ, "--fetch", "all", *flags, **options) == f"{version} {version} {SIZE}"


def cached(host):
    """Return the versions whose data is on disk."""
    files = host.cache.glob("v1/views/*/lib/*/site-packages/app/__init__.py")
    return sorted(int(path.read_text().split()[2]) for path in files)


def test_cleaning_spares_what_is_running_or_linked(host, start):
    publish(host, 1)
    live = start(host, "", "--fetch", "all")
    publish(host, 2)
    host.modcast("path", "--link", "current")
    publish(host, 3)
    use(host, 3)
    host.stop_agent()  # The next agent has not seen the process start.
    assert host.modcast("cache", "dir").stdout == f"{host.cache}\n"
    before = host.report("cache", "size")["size"]
    assert 3 * SIZE < before < 6 * SIZE
    assert host.report("cache", "prune")["removed_views"] == 0

    report = host.report("cache", "clean")
    assert (report["removed_views"], cached(host)) == (1, [1, 2])
    assert report["size"] < before - SIZE
    assert (host.cwd / "current/lib/__init__.py").read_text() == "V = 2"
    downloads = len(host.reports("audit", "--kind", "fetch"))
    live.run("import app, lib")
    assert live("[app.V, lib.V, app.size()]") == [1, 1, SIZE]
    assert len(host.reports("audit", "--kind", "fetch")) == downloads

    live.stop()
    (host.cwd / "current").unlink()
    host.modcast("cache", "clean")
    assert cached(host) == []
    assert host.report("cache", "size")["size"] < SIZE
    use(host, 3)


def test_pruning_takes_what_was_used_longest_ago(host):
    for version in (1, 2, 3):
        publish(host, version)
        use(host, version)
    use(host, 1, "--channel", "main@1")
    host.stop_agent()  # Audit records that are waiting count too.
    size = int(host.report("cache", "size")["size"]) - SIZE // 2
    host.modcast("cache", "prune", env={"MODCAST_CACHE_SIZE": size})
    assert cached(host) == [1, 3]
    use(host, 2, "--channel", "main@2")


def test_the_agent_keeps_the_cache_within_its_size(host, start):
    host.env["MODCAST_CACHE_SIZE"] = "1KiB"
    publish(host, 1)
    live = start(host, "import app", "--fetch", "all")
    for version in (2, 3):
        publish(host, version)
        use(host, version)
    wait_until(lambda: 2 not in cached(host), "the unused release is evicted")
    assert cached(host) == [1, 3]
    use(host, 3, env=OFFLINE)
    assert live("app.size()") == SIZE


def change(path):
    path.chmod(0o644)
    path.write_bytes(bytes(path.stat().st_size))


def cut(path):
    path.chmod(0o644)
    path.write_bytes(path.read_bytes()[:3])


@pytest.mark.parametrize("damage", [change, cut, Path.unlink])
def test_verifying_repairs(host, damage):
    publish(host, 1)
    use(host, 1)
    site = Path(host.report("path")["path"])
    files = [site / "app/data", site / "app/__init__.py", site / "lib/__init__.py"]
    files += host.cache.glob("v1/bytecode/*")
    assert len(files) == 5
    whole = [path.read_bytes() for path in files]
    assert host.report("cache", "verify")["repaired_views"] == 0
    for path in files:
        damage(path)
        assert host.report("cache", "verify")["repaired_views"] == 1, path
        assert [each.read_bytes() for each in files] == whole, path
    use(host, 1, env=OFFLINE)


def test_a_zeroed_pack_falls_back_to_source(host):
    publish(host, 7)
    use(host, 7)
    packs = list(host.cache.glob("v1/bytecode/*"))
    assert packs
    for pack in packs:
        change(pack)
    assert host.python(SHOW, env=OFFLINE) == "7"


def test_the_background_fetch_stays_within_the_size_of_the_cache(host):
    host.publish({"a.py": "", "small.py": "", "large.py": "#" * 3_000_000})
    host.python("import a", "--cache-size", "1MB")
    host.wait_for_idle_agent()
    (site,) = host.cache.glob("v1/views/*/lib/*/site-packages")
    assert {path.name for path in site.iterdir()} == {"0-modcast.pth", "a.py", "small.py"}
