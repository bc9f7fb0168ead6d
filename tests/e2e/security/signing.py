"""Keys, hosts that trust them, and a server that lies."""

from tests.e2e.releases import refusal


class Key:
    def __init__(self, host, name):
        self.file = host.home / name
        self.public = host.home / f"{name}.pub"
        self.hex = host.report("keygen", self.file)["key"]
        #: The flags that sign with it.
        self.sign = ("--sign", self.file)


def trust(host, *keys):
    """Have `host` run only what these keys signed, and return it."""
    path = host.home / "trusted"
    path.write_text("".join(key.public.read_text() for key in keys))
    host.env["MODCAST_TRUST"] = path
    return host


def tamper(server, *statements):
    server.stop()
    for statement in statements:
        server.database.execute(statement)
    server.start()


def assert_refused(host, reason, *flags, **options):
    """A program must not start, with the server or without."""
    assert reason in refusal(host, *flags, **options)
    assert reason in refusal(host, *flags, "--offline", **options)
