"""A process's one release: hooking it into the import system, and out again."""

import _thread
import os
import site
import sys
from _frozen_importlib_external import ExtensionFileLoader

from modcast import _prefix
from modcast._agent import Agent, Reply
from modcast._import_auditor import ImportAuditor
from modcast._meta_finder import ReleaseFinder
from modcast._path_hook import make_path_hook, place_for_hook
from modcast._process_log import ProcessLog
from modcast._types import Error, Release
from modcast._view import View, rebase_path, say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from modcast._declared import Declared

_OWN_STARTUP_FILE = "0-modcast.pth"


def release_in(reply: Reply) -> Release:
    return Release(reply["release"], reply["channel"] or None, bool(reply["stale"]))


class Session:
    """The changes that make a process import from a view."""

    def __init__(self, agent: Agent, reply: Reply, program: str) -> None:
        self.agent = agent
        self.release = release_in(reply)
        #: What named the release. After `refresh(ref)` it is not what the process follows.
        self.ref = reply["ref"]
        #: The channel that it follows; None if it was started on a fixed ref.
        self.channel = self.ref if self.ref == self.release.channel else None
        #: What the settings and `install` have declared.
        self.declared: Declared | None = None
        #: Is called when a module is declared to take updates in place.
        self.on_declare: Callable[[], object] = lambda: None
        self._program = program
        self.view = self.open_view(reply)
        self.log = ProcessLog(agent, reply, self._program)
        self.auditor = ImportAuditor(self.view, self.log)
        self._finder = ReleaseFinder(self.view)
        self._hook = make_path_hook(self.view)
        self._paths = [self.view.site]
        self._old_environment: dict[str, str | None] = {}

    def open_view(self, reply: Reply) -> View:
        return View(self.agent, reply, self._program)

    def move_to(
        self, release: Release, ref: str, view: View, variables: dict[str, str | None]
    ) -> None:
        """Have later imports, and children, use another view. Loaded modules are left alone."""
        former, old_site = self.view, self.view.site
        self.log.swapped(release.id, ref)
        self.ref = ref
        self.auditor.move_to(view)
        finder, hook = ReleaseFinder(view), make_path_hook(view)
        # Other threads may be importing: the old hook goes only when the paths have moved.
        position = sys.path_hooks.index(self._hook) if self._hook in sys.path_hooks else 0
        sys.path_hooks.insert(position, hook)
        sys.meta_path[:] = [finder if each is self._finder else each for each in sys.meta_path]
        for paths in (sys.path, self._paths):
            paths[:] = [rebase_path(path, old_site, view.site) for path in paths]
        sys.path_hooks[:] = [each for each in sys.path_hooks if each is not self._hook]
        self._forget_finders()
        self.release, self.view, self._finder, self._hook = release, view, finder, hook
        self._guard_files()
        if sys.prefix == former.prefix:
            _prefix.adopt(view, former)
        self.export(variables | _prefix.moved_variables(former, view))

    def _guard_files(self, wanted: bool = True) -> None:
        """Have files fetched for whatever looks, unless all are there."""
        view = self.view
        wanted = wanted and not view.is_complete
        if wanted or "modcast._file_guard" in sys.modules:
            from modcast._file_guard import guard

            guard(view if wanted else None)
            view.on_complete = lambda: guard(None) if view is self.view else None

    def hook(self) -> None:
        self.log.start()
        self.auditor.start()
        sys.path_hooks.insert(place_for_hook(), self._hook)
        self._finder.install()
        self._forget_finders()
        # A worker that multiprocessing started may have it from its parent already.
        if self.view.site not in sys.path:
            sys.path.insert(_first_site_directory(), self.view.site)
        self._guard_files()

    def log_startup_files(self) -> None:
        suffixes = (".pth", ".start") if sys.version_info >= (3, 15) else (".pth",)
        for name in os.listdir(self.view.site):
            if name.endswith(suffixes) and name != _OWN_STARTUP_FILE:
                self.log.imported(name)

    def run_startup_files(self) -> None:
        """Run the release's .pth and .start files, as site would have."""
        known = set(sys.path)
        site.addsitedir(self.view.site)
        if self.view.failure is not None:
            raise self.view.failure
        # What they appended belongs just after the view.
        appended: list[str] = []
        while sys.path[-1] not in known:
            appended.insert(0, sys.path.pop())
        self._paths += [path for path in sys.path if path not in known] + appended
        position = sys.path.index(self.view.site) + 1
        sys.path[position:position] = appended

    def export(self, variables: dict[str, str | None]) -> None:
        """Change the environment, for the children's sake. None unsets a variable."""
        for name, value in variables.items():
            self._old_environment.setdefault(name, os.environ.get(name))
            if value is None:
                os.environ.pop(name, None)
            elif os.environ.get(name) != value:
                os.environ[name] = value

    def unhook(self) -> None:
        self._guard_files(False)
        self.auditor.stop()
        self.log.stop()
        self.export(dict(self._old_environment))
        # First, while namespace packages can still work out their paths.
        for name in [name for name, module in list(sys.modules.items()) if self._owns(module)]:
            del sys.modules[name]
        sys.path[:] = [path for path in sys.path if path not in self._paths]
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self._finder]
        sys.path_hooks[:] = [hook for hook in sys.path_hooks if hook is not self._hook]
        self._forget_finders()

    def _owns(self, module: object) -> bool:
        """Whether `module` is Python code of the view, or a namespace with a part there."""
        try:
            # Plain attribute access would wake a lazy module.
            spec = object.__getattribute__(module, "__spec__")
        except AttributeError:
            return False
        if spec is None or isinstance(spec.loader, ExtensionFileLoader):
            return False
        places = [spec.origin] if spec.has_location else spec.submodule_search_locations or []
        return any(place.startswith(self.view.prefixes) for place in places)

    def _forget_finders(self) -> None:
        for path in list(sys.path_importer_cache):
            if str(path).startswith(self.view.site):
                del sys.path_importer_cache[path]


#: Is held while a release is installed or uninstalled.
lock = _thread.RLock()
active: Session | None = None


def _first_site_directory() -> int:
    # While a virtual environment's .pth files run, PREFIXES may not hold it yet.
    directories = [*site.getsitepackages([sys.prefix, *site.PREFIXES]), site.USER_SITE]
    return next((i for i, path in enumerate(sys.path) if path in directories), len(sys.path))


def start(
    agent: Agent, reply: Reply, program: str, variables: dict[str, str | None], in_view: bool
) -> None:
    """Import from the release that `reply` names, and hand `variables` on to children.

    A Python that was started `in_view` runs the release's start-up files by itself.
    """
    global active
    if reply["warning"]:
        say(reply["warning"])
    agent.environment.update(reply.environment)
    agent.fields |= {name: reply[name] for name in ("owner", "state")}
    active = session = Session(agent, reply, program)
    # As beside any virtual environment, a base interpreter that the command starts keeps its
    # prefix: that is how tools ask where it is installed.
    is_below_run = os.getenv("MODCAST_PREFIX") and os.getenv("MODCAST_RELEASE") != "run:"
    is_base = is_below_run and sys.prefix == sys.base_prefix and sys.orig_argv
    session.export(variables)
    session.hook()
    if "MODCAST_PREFIX" in reply.environment and not (in_view or is_base):
        _prefix.adopt(session.view)
    if reply["startup"]:
        session.log_startup_files()
    if reply["startup"] and not in_view:
        try:
            session.run_startup_files()
        except Error:
            uninstall()
            raise


def running() -> Session:
    if active is None:
        raise Error("this process has no release; call install(), or use 'modcast run'")
    return active


def uninstall() -> None:
    global active
    with lock:
        if active is not None:
            active.unhook()
            active = None
