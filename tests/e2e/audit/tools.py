"""Ways to put records in the audit log, and to read them back."""

import os
import re
import signal
import time
from collections import Counter

from tests.e2e.encodings_by_hand import _string, _strings, blob
from tests.e2e.harness import wait_until
from tests.e2e.rpc import Client

#: Text that would do harm if a terminal, a spreadsheet, a page or SQL obeyed it.
HOSTILE = [
    "\x1b[2J\x1b]0;title\x07\x9b31m",
    "one\nforged line\r",
    "=1+1",
    " @SUM(A1)",
    '"><img src=x><script>document.title=1</script>',
    "'; DROP TABLE audit_log; --",
    'a\\",b="c {} %s',
]


def has_controls(text):
    return re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text) is not None


def ago(seconds):
    return {"seconds": int(time.time() - seconds)}


class Teller(Client):
    """Reports records as an agent does, whatever they say."""

    def __init__(self, server):
        super().__init__(server)
        self.spool = os.urandom(16)
        self.number = 0

    def batch(self, *records):
        """Return the next request. A record's `modules` are a list of names."""
        sets, messages = {}, []
        for record in records:
            message = {"kind": "import", "host": "web", "time": ago(0), **record}
            if isinstance(message.get("modules"), list):
                packed = blob(_string("modcast modules 1") + _strings(sorted(message["modules"])))
                message["modules"] = packed["digest"]
                sets[packed["digest"]] = packed
            messages.append(message)
        self.number += 1
        return dict(spool=self.spool, number=self.number, records=messages, sets=sets.values())

    def tell(self, *records):
        self.call("Report", **self.batch(*records))


def restart(server, *flags, how=signal.SIGTERM):
    server.stop(how)
    server.flags = flags
    return server.start()


def unsent(host, kind="*"):
    """Return the logs of "processes" and the batches of the "spool" that are in the cache."""
    kinds = ["processes", "spool"] if kind == "*" else [kind]
    return [path for kind in kinds for path in host.cache.glob(f"*/scopes/*/{kind}/*")]


def send_all(host):
    """Return once the server has all that the host's ended processes logged."""
    host.python("pass", env={"MODCAST_FLUSH_AT_EXIT": 1})
    wait_until(lambda: not unsent(host), "all records are sent")


def kill_agent(host):
    pid = host.agent()["pid"]
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: host.agent().get("pid") != pid, "the agent has gone")


def imports(host, *filters):
    """Count the log's imports, by pid and module."""
    records = host.reports("audit", "--kind", "import", *filters)
    return Counter((record["pid"], name) for record in records for name in record["modules"])


def imported(host, *filters):
    """Return the modules of the log's imports, sorted, each as often as it is there."""
    return sorted(name for _, name in imports(host, *filters).elements())


def once(pid, *names):
    return Counter((pid, name) for name in names)
