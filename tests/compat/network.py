"""Keeps other people's programs off the network."""

import socket
import subprocess

#: Runs the command that follows in a network namespace of its own.
ONLY_LOOPBACK = [
    *("unshare", "--net", "--map-root-user"),
    *("sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"', "sh"),
]


def can_be_shut_off():
    return subprocess.run([*ONLY_LOOPBACK, "true"]).returncode == 0


def is_shut_off():
    return [name for _, name in socket.if_nameindex()] == ["lo"]
