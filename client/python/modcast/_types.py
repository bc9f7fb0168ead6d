"""The values and errors that users see."""

#: The seconds for which a swap waits for open holds, unless told otherwise.
HOLD_TIMEOUT = 10.0


class Error(Exception):
    """The base of modcast's errors.

    None is an `ImportError`: `try: import x` must not take an outage or a
    refusal for a missing module.
    """

    __module__ = "modcast"


class Unreachable(Error):
    """The server cannot be asked, and the cache does not have the answer."""

    __module__ = "modcast"


class Refused(Error):
    """The server does not accept the token."""

    __module__ = "modcast"


class SwapError(Error):
    """A swap was not made, and the process is on the release that it was on."""

    __module__ = "modcast"
    #: Whether the release is not at fault, so that trying again may work.
    is_transient = False


class RestartRequired(SwapError):
    """The release differs in something that cannot be changed in place, or was not declared."""

    __module__ = "modcast"


class Release:
    """The release that a process imports from."""

    __module__ = "modcast"
    __slots__ = ("channel", "id", "stale")
    __match_args__ = ("id", "channel", "stale")

    def __init__(self, id: str, channel: str | None, stale: bool) -> None:
        #: 64 hex digits.
        self.id = id
        #: The channel that named it, or None if it was named by its id.
        self.channel = channel
        #: Whether the server was not asked, so that the channel may have moved on.
        self.stale = stale

    def __repr__(self) -> str:
        return f"Release(id={self.id!r}, channel={self.channel!r}, stale={self.stale!r})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Release):
            return NotImplemented
        return (self.id, self.channel, self.stale) == (other.id, other.channel, other.stale)

    def __hash__(self) -> int:
        return hash(self.id)


class Swap:
    """What a swap did."""

    __module__ = "modcast"
    __slots__ = ("new", "old", "patched", "reloaded")
    __match_args__ = ("old", "new", "reloaded", "patched")

    def __init__(self, old: Release, new: Release, reloaded: list[str], patched: list[str]) -> None:
        self.old = old
        self.new = new
        #: The modules that ran again, in the order that they ended.
        self.reloaded = reloaded
        #: The modules whose functions were given new code, and that did not run again.
        self.patched = patched

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self.__match_args__)
        return f"Swap({fields})"
