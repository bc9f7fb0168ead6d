"""Starts the contenders, and the servers that they need."""

import contextlib
from collections.abc import Collection, Iterator

from . import fuse
from .measure import Contender
from .nginx import start_nginx
from .peers import Peers
from .scratch import Scratch
from .stage import Stage

# What `--contenders` can name. "modcast" stands for "modcast-unseen" and "modcast-warm" too.
NAMES = ("local", "share", "image", "tarball", "uv", "modcast")


def unusable(names: Collection[str], scratch: Scratch) -> dict[str, str]:
    """Returns those of `names` that cannot run on this machine, each with the reason."""
    needing_fuse = [name for name in ("share", "image") if name in names]
    if not needing_fuse:
        return {}
    with scratch.directory() as directory:
        reason = fuse.why_unusable(directory)
    return dict.fromkeys(needing_fuse, f"FUSE is not usable: {reason}") if reason else {}


@contextlib.contextmanager
def start_contenders(names: Collection[str], stage: Stage) -> Iterator[dict[str, Contender]]:
    """Yields the contenders by name, with everything built, so that no set-up runs among them."""
    artefacts, scratch, link = stage.artefacts, stage.scratch, stage.link
    with contextlib.ExitStack() as stack:
        web = stack.enter_context(start_nginx(stack.enter_context(scratch.directory()), link))
        peers = Peers(artefacts, scratch, link, web)
        contenders: dict[str, Contender] = {
            name: getattr(peers, name) for name in names if name != "modcast"
        }
        if contenders:
            artefacts.environment()
        if "image" in names:
            artefacts.image()
        if "tarball" in names:
            artefacts.tarball()
        if "modcast" in names:
            modcast = stage.modcast
            contenders["modcast"] = modcast.cold
            contenders["modcast-unseen"] = modcast.unseen
            contenders["modcast-warm"] = modcast.warm
        yield contenders
