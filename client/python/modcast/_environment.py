"""Activates modcast in a view's own Python, from the first .pth file of its site-packages.

That needs no variable and no sitecustomize, so nothing but -S can turn it off.
"""

import os
import site
import sys

from modcast import _startup
from modcast._agent import INTERPRETER, Reply
from modcast._types import Error

# These go together: a token must not be sent to a server that it is not for.
_ACCESS = {"MODCAST_SERVER", "MODCAST_TOKEN", "MODCAST_TOKEN_FILE"}


class OwnView:
    """The view that this Python was started in."""

    def __init__(self) -> None:
        self._given_prefix = sys.prefix
        self.prefix = os.path.realpath(sys.prefix)
        with open(self.prefix + "/.modcast/variables", "rb") as file:
            items = os.fsdecode(file.read()).split("\0")[:-1]
        saved: dict[str, str] = dict(item.split("=", 1) for item in items)
        #: For the request to the agent.
        self.fields = {name: saved.pop(name) for name in ("owner", "state")}
        #: Whether a `modcast run` of this view's channel is above this process. If not, it
        #: runs the view's own release, and leaves the environment as it is.
        self.is_under_run = _series(os.environ.get("MODCAST_PREFIX", "")) == _series(self.prefix)
        #: What wins over the environment.
        self.variables: dict[str, str | None] = {}
        if not self.is_under_run:
            self.variables = {
                "MODCAST_RELEASE": saved["MODCAST_RELEASE"],
                "MODCAST_CHANNEL": saved["MODCAST_CHANNEL"],
                "MODCAST_CACHE_DIR": self.prefix.rsplit("/", 3)[0],
                "MODCAST_PREFIX": None,
            }
            if _ACCESS.isdisjoint(os.environ):
                kept = (
                    {"MODCAST_TRUST": trust} if (trust := os.environ.get("MODCAST_TRUST")) else {}
                )
                self.variables = {**saved, **kept, **self.variables}
                self.fields["saved_in"] = self.prefix

    def move_to(self, reply: Reply) -> None:
        """Have this process be in the view that `reply` names, and not run two releases."""
        # A subinterpreter goes where a swap has taken its process, so no .pth file differs.
        if reply["prefix"] != self.prefix and not _startup.is_subinterpreter():
            if not sys.orig_argv:
                raise Error(f"this program embeds the Python of {self.prefix}, another release's")
            python = reply["prefix"] + "/bin/python"
            # A script of the release is taken from the new one too.
            arguments = [
                word.replace(self.prefix + "/bin/", reply["prefix"] + "/bin/")
                if word == sys.argv[0]
                else word
                for word in sys.orig_argv[1:]
            ]
            inherited = reply.environment if self.is_under_run else {}
            os.execve(python, [python, *arguments], os.environ | inherited)
        self._site = reply["site"]
        self.rename_paths()

    def rename_paths(self) -> None:
        """Give the view's directories one name each. site may come by a link, such as lib64."""
        for alias in site.getsitepackages([self._given_prefix]):
            sys.path[:] = [
                self._site + path[len(alias) :] if (path + "/").startswith(alias + "/") else path
                for path in sys.path
            ]
        sys.path[:] = dict.fromkeys(sys.path)


def _series(prefix: str) -> str:
    """Return what is the same in the names of a channel's successive views."""
    return prefix.rpartition("-")[2]


def _add_own_environment() -> None:
    """Put the interpreter's virtual environment behind the release. site adds any other kind."""
    own = INTERPRETER.rsplit("/", 2)[0]
    if not os.path.exists(own + "/pyvenv.cfg"):
        return
    system = [*site.getsitepackages([sys.base_prefix]), site.USER_SITE]
    place = next((i for i, path in enumerate(sys.path) if path in system), len(sys.path))
    later, known = sys.path[place:], set(sys.path)
    for directory in filter(os.path.isdir, site.getsitepackages([own])):
        site.addsitedir(directory)
    if later and (added := [path for path in sys.path[place:] if path not in known]):
        sys.path[:] = [path for path in sys.path if path not in added]
        place = sys.path.index(later[0])
        sys.path[place:place] = added
    site.PREFIXES.insert(2, own)


def start() -> None:
    """Attach to the release, or end the process. site may call this twice."""
    if _startup.is_active():
        return
    own_view = OwnView()
    _startup.activate(own_view=own_view)
    from modcast import _prefix, _session

    session = _session.running()

    def finish() -> None:
        if session.view.failure is not None:
            _startup.exit_with(session.view.failure)
        own_view.rename_paths()
        _prefix.adopt(session.view)
        _add_own_environment()
        # modcast's sitecustomize has nothing left to do.
        sys.path[:] = [path for path in sys.path if path != session.agent.fields["bootstrap"]]

    _startup.after_startup_files(finish)
    # Or a virtual environment that this makes would last no longer than the view.
    if vars(sys)["_base_executable"].startswith(sys.prefix + "/"):
        vars(sys)["_base_executable"] = INTERPRETER
