"""Attaching to a release when the program asks, with `modcast.install`."""

import os

from modcast import _session
from modcast._declared import Declared, as_globs
from modcast._startup import attach
from modcast._types import Error, Release

# The keywords of install(). Each stands for the variable MODCAST_<NAME>.
_KEYWORDS = (
    "server", "token", "token_file", "ca_file", "trust", "cache_dir", "cache_size", "fetch",
    "state_dir", "offline", "host", "inherit", "trace", "python", "agent_idle", "spool_size",
    "flush_at_exit", "patch", "reload",
)  # fmt: skip


def _as_variables(channel: str | None, settings: dict[str, object]) -> dict[str, str | None]:
    for keyword in settings.keys() - _KEYWORDS:
        raise TypeError(f"there is no setting {keyword!r}; there are {', '.join(_KEYWORDS)}")
    for keyword in ("patch", "reload"):
        if settings.get(keyword) is not None:
            settings[keyword] = ",".join(sorted(as_globs(settings[keyword])))  # type: ignore[arg-type]
    variables: dict[str, str | None] = {
        f"MODCAST_{keyword.upper()}": str(value)
        for keyword, value in (settings | {"channel": channel}).items()
        if value is not None
    }
    if "MODCAST_TOKEN_FILE" in variables:
        variables.setdefault("MODCAST_TOKEN", None)
    return variables


def _start_trusting(session: _session.Session, keys: str) -> None:
    """Raise `Refused` unless `keys` signed the running release; then require them of swaps."""
    if keys != session.agent.environment.get("MODCAST_TRUST"):
        trust: dict[str, str | None] = {"MODCAST_TRUST": keys}
        # The agent's variables date from the start, before any swap.
        running: dict[str, str | None] = {
            "MODCAST_RELEASE": f"{session.release.id}:{session.ref}",
            "MODCAST_CHANNEL": session.ref,
        }
        session.agent.with_variables(running | trust).ask({"op": "resolve", "worker": "1"})
        session.agent.environment["MODCAST_TRUST"] = keys
        session.export(trust)


def install(channel: str | None, settings: dict[str, object]) -> Release:
    variables = _as_variables(channel, settings)
    with _session.lock:
        if (active := _session.active) is None:
            attach(variables)
            return _session.running().release
        ref = (channel or active.ref).strip().lower()
        if ref != active.ref and not (len(ref) >= 12 and active.release.id.startswith(ref)):
            raise Error(f"cannot install '{channel}': this process already runs '{active.ref}'")
        if (trust := variables.get("MODCAST_TRUST")) is not None:
            _start_trusting(active, trust and os.path.abspath(os.path.expanduser(trust)))
        if declared := Declared(variables.get("MODCAST_PATCH"), variables.get("MODCAST_RELOAD")):
            from modcast._call_history import declare

            declare(declared)
        return active.release
