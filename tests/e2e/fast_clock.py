"""Runs modcast's programs on a faster clock, so that their long timeouts take little time."""

import os
import subprocess
import time
from pathlib import Path
from unittest import mock

#: The programs' short timeouts shrink too. At this speed a busy machine still meets them.
SPEED = 5


class FastClock:
    """One clock, for the servers that it starts and the hosts that have its `env`.

    Its methods take and give the seconds that those programs see.
    """

    def __init__(self, directory):
        self._library = directory / "fast_clock.so"
        macros = [
            f"-DSPEED={SPEED}",
            f"-DREALTIME_ORIGIN={time.time_ns()}",
            f"-DMONOTONIC_ORIGIN={time.monotonic_ns()}",
        ]
        source = Path(__file__).with_name("fast_clock.c")
        command = ["cc", "-shared", "-fPIC", "-Wall", *macros, "-o", self._library, source]
        subprocess.run(command, check=True)
        self.env = {"LD_PRELOAD": str(self._library)}

    def start(self, server):
        with mock.patch.dict(os.environ, self.env):
            return server.start()

    def drives_agent_of(self, host):
        return str(self._library) in Path(f"/proc/{host.agent()['pid']}/maps").read_text()

    def now(self):
        return time.monotonic() * SPEED

    def sleep(self, seconds):
        time.sleep(seconds / SPEED)
