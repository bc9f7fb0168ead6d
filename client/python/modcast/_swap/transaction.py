"""One swap, from asking the agent to applying all of it or none."""

from __future__ import annotations

import _thread
import os
import sys
import time
from _collections_abc import Callable

from modcast import _call_history, _session
from modcast._declared import Declared
from modcast._hold import hold_lock
from modcast._inspection import traceback_of
from modcast._swap import children
from modcast._swap import loaded as modules
from modcast._swap.changes import Changes
from modcast._swap.classes import Classes
from modcast._swap.frames import running_frames
from modcast._swap.functions import Functions
from modcast._swap.holders import Holders
from modcast._swap.journal import Journal
from modcast._swap.loaded import Survey
from modcast._swap.plan import Plan, forget_sources
from modcast._swap.rerun import Runner
from modcast._types import Error, RestartRequired, Swap, SwapError

# Of the variables for children, only these say which release.
_INHERITED = ("MODCAST_RELEASE", "MODCAST_CHANNEL")
# After a longer fetch, the program may have made functions that a survey lacks.
_SURVEY_LIFETIME = 0.05
_DEFERRAL = 0.5


class _State:
    lock = _thread.RLock()
    #: The thread that is swapping.
    thread: int | None = None
    journal = Journal()
    #: The view that the remembered sources are from.
    site = ""
    #: The files that have run, but not as modules that a swap can find.
    strays: frozenset[str] = frozenset()


def _recover_in_child() -> None:
    """Undo a swap that another thread was in the middle of when this process was forked."""
    if _State.thread != _thread.get_ident():
        if _State.thread is not None:
            forget_sources()  # It may have been changing one.
        _State.lock, _State.thread = _thread.RLock(), None
        _State.journal.undo()


os.register_at_fork(after_in_child=_recover_in_child)


def refresh(
    declared: Declared,
    timeout: float,
    wanted: dict[str, str],
    is_wanted: Callable[[], bool] | None = None,
) -> Swap | None:
    """Swap to the "ref" or "pin" that is `wanted`, or else to the channel's release.

    A watcher wants the "position" that it saw the channel move to, and passes `is_wanted`,
    which has the last word. The process is then surveyed while the agent fetches.
    """
    session = _session.running()
    if _State.thread == _thread.get_ident():
        raise SwapError("cannot swap from inside a swap")
    if hold_lock.is_held_here():
        raise SwapError("cannot swap inside hold(), or on the thread of an open one")
    with _State.lock:
        _State.thread = _thread.get_ident()
        try:
            _call_history.start(declared)
            declared |= session.declared or Declared()
            return _Transaction(session, declared, timeout, wanted, is_wanted).run()
        finally:
            _State.thread = None


def _clear_frames(error: BaseException | None) -> None:
    """Whoever keeps the error must not keep the old globals: they would count as held."""
    running = running_frames(with_suspended=False)
    for frame, _ in traceback_of(error):
        if frame not in running:
            frame.clear()
            len(frame.f_locals)  # This updates the copy that tracing has made.


class _Transaction:
    def __init__(
        self,
        session: _session.Session,
        declared: Declared,
        timeout: float,
        wanted: dict[str, str],
        is_wanted: Callable[[], bool] | None,
    ) -> None:
        self._session = session
        self._declared = declared
        self._wanted = wanted
        self._timeout = timeout
        self._is_expected = is_wanted is not None
        self._is_wanted = is_wanted or (lambda: True)
        self._early_survey: Survey | None = None
        self._old = session.release
        self._old_ref = session.ref
        self._old_view = session.view
        self._has_run_code = False
        self._failed_module: str | None = None

    def run(self) -> Swap | None:
        session = self._session
        session.view.notice_completion()  # The file guard would slow the scans.
        if _State.site != session.view.site:
            forget_sources()
            _State.site = session.view.site
        if not self._prepare():
            session.release = _session.release_in(self._reply)
            return None
        release = self._reply["release"]
        try:
            return self._swap()
        except BaseException as cause:
            if isinstance(cause, KeyboardInterrupt) and not self._is_expected:
                raise  # It is the user's. On a watcher's thread, only a module can raise it.
            is_from_agent = isinstance(cause, Error) and not isinstance(cause, SwapError)
            if is_from_agent and not self._has_run_code:
                raise  # Its answer stands for itself.
            error = self._explain(cause, release)
            self._record(cause, release)
            _clear_frames(cause)
            if not error.is_transient and "position" in self._wanted:
                children.note_refusal(self._wanted["position"], release)
            raise error from (cause.__cause__ if isinstance(cause, SwapError) else cause)

    def _record(self, cause: BaseException, release: str) -> None:
        # What the program's own exception says may be secret.
        reason = str(cause) if isinstance(cause, SwapError) else type(cause).__name__
        if self._failed_module:
            reason += f", in {self._failed_module}"
        detail = f"release {release[:12]}: {reason}"
        self._session.log.swap_failed(detail, isinstance(cause, RestartRequired))

    def _explain(self, cause: BaseException, release: str) -> SwapError:
        staying = f"staying on {self._old.id[:12]}"
        if isinstance(cause, RestartRequired):
            return RestartRequired(f"release {release[:12]} needs a restart: {cause}")
        where = f"{self._failed_module} raised " if self._failed_module else ""
        reason = str(cause) if isinstance(cause, SwapError) else f"{type(cause).__name__}: {cause}"
        error = SwapError(f"cannot swap to {release[:12]}: {where}{reason}; {staying}")
        error.is_transient = isinstance(cause, Error) and not self._has_run_code
        return error

    def _tops_in_use(self) -> set[str]:
        paths = self._session.auditor.paths_run() | _State.strays
        names = {modules.top_of(path.partition("/")[0]) for path in paths}
        return self._old_view.ready.copy().keys() & names.union(sys.modules.copy())

    def _prepare(self) -> bool:
        """Have the wanted release laid out, as far as this process has loaded its own.

        Returns False if it is the one that the process is on.
        """
        self._tops = self._tops_in_use()
        request = {"op": "prepare", "release": self._old.id, "loaded": "/".join(self._tops)}
        agent = self._session.agent
        if "ref" in self._wanted:
            if not self._wanted["ref"].strip():
                raise Error("refresh() was given an empty ref")
            agent = agent.with_variables({"MODCAST_CHANNEL": self._wanted["ref"]})
        elif "pin" in self._wanted:
            request |= {"pin": self._wanted["pin"], "worker": "1"}
        may_look_ahead = self._is_expected and self._declared
        self._reply = agent.ask(request, *([self._look_ahead] if may_look_ahead else []))
        return self._reply["release"] != self._old.id

    def _look_ahead(self) -> None:
        self._early_survey = Survey(self._old_view)
        self._early_survey.heap.scan()

    def _swap(self) -> Swap | None:
        try:
            if (plan := self._pause(self._defer(self._plan()))) is None:
                return None
            swap = self._apply(plan)
        finally:
            hold_lock.admit_holds()
        plan.remember()
        _State.site = plan.view.site
        time.sleep(0.002)  # The holds that waited go first: what follows keeps the GIL.
        plan.heap.rebase_code(self._old_view.site, plan.view.site, plan.changes.paths)
        return swap

    def _plan(self) -> Plan:
        survey, self._early_survey = self._early_survey, None
        if survey is None or time.monotonic() > survey.time + _SURVEY_LIFETIME:
            survey = Survey(self._old_view)
        views = self._old_view, self._session.open_view(self._reply)
        changes = Changes(self._reply["changes"], views, set(self._reply["sources"].split("/")))
        _State.strays |= self._session.auditor.paths_run()
        _State.strays -= {module.path for module in survey.loaded.values()}
        changes.check_program(_State.strays)
        return Plan(survey, changes, self._declared)

    def _is_current(self, plan: Plan) -> bool:
        return self._tops_in_use() <= self._tops and not plan.survey.is_outdated()

    def _plan_again(self) -> Plan | None:
        """Returns None if more had to be fetched, and the channel has moved back meanwhile."""
        return self._plan() if self._tops_in_use() <= self._tops or self._prepare() else None

    def _defer(self, plan: Plan | None) -> Plan | None:
        """Leave time for a worker to refuse, if this process would take any release.

        A server's parent, or its new worker, has loaded none of the application.
        """
        may_defer = "position" in self._wanted and children.is_forked
        end = time.monotonic() + (_DEFERRAL if may_defer else 0)
        while plan and not (plan.patches or plan.reruns) and time.monotonic() < end:
            time.sleep(0.01)
            children.check_no_worker_refused(self._wanted["position"], self._reply["release"])
            plan = plan if self._is_current(plan) else self._plan_again()
        return plan

    def _pause(self, plan: Plan | None) -> Plan | None:
        """Block holds, and return a plan for what is loaded by then; None if none is wanted."""
        deadline = time.monotonic() + self._timeout
        while plan:
            importing = self._block_between_imports(deadline)
            if not self._is_wanted():
                break
            if self._is_current(plan):
                for name in plan.reruns.keys() & importing:
                    raise SwapError(f"{name} is still being imported")
                return plan
            hold_lock.admit_holds()  # Holds never wait for fetching or planning.
            if (began := time.monotonic()) > deadline:
                raise SwapError("the process kept importing")
            plan = self._plan_again()
            deadline += time.monotonic() - began
        return None

    def _block_between_imports(self, deadline: float) -> list[str]:
        """Block holds while no other thread is importing. Returns this thread's imports."""
        while True:
            hold_lock.block_holds(deadline, self._timeout)
            mine, others = modules.imports_under_way(self._old_view)
            if not others:
                return mine
            # That import would end with a module of the old release.
            hold_lock.admit_holds()
            if time.monotonic() > deadline:
                raise SwapError(f"the import of {others[0]} did not end")
            time.sleep(0.005)

    def _apply(self, plan: Plan) -> Swap:
        journal, session, reply = _State.journal, self._session, self._reply
        old_site, new_site = self._old_view.site, plan.view.site
        functions = Functions(journal)
        plan.instances.check_constructors()
        holders = Holders(plan.reruns, plan.removed, plan.heap)
        runner = Runner(plan.reruns, functions, Classes(journal))
        try:
            journal.on_undo(lambda: self._take_back_imports(plan))
            was = {name: os.environ.get(name) for name in _INHERITED}
            journal.on_undo(lambda: session.move_to(self._old, self._old_ref, self._old_view, was))
            variables = {name: reply.environment.get(name) for name in _INHERITED}
            session.move_to(_session.release_in(reply), reply["ref"], plan.view, variables)
            journal.on_undo(lambda: modules.rebase(plan.loaded.values(), new_site, old_site))
            modules.rebase(plan.loaded.values(), old_site, new_site)
            for module in plan.removed:
                modules.forget(module, journal)
            for name, patch in plan.patches.items():
                journal.snapshot(plan.loaded[name].globals)
                spec = plan.specs[name]
                plan.loaded[name].globals.update(__spec__=spec, __loader__=spec.loader)
                session.log.imported(name)
                patch.apply(functions)
            plan.caches.clear(journal)
            if plan.reruns:
                journal.on_undo(lambda: plan.caches.clear(Journal()))
                self._has_run_code = True
                runner.run_all()
                plan.caches.clear_functions()  # Other threads may have refilled them.
                plan.check_called_again()
                holders.check()
            plan.instances.check_attributes(holders.left_behind)
        except BaseException as error:
            self._failed_module = runner.failed
            if failure := journal.undo():
                kind = type(failure).__name__
                raise RestartRequired(f"it failed, and undoing it raised {kind}") from error
            raise
        journal.commit()
        children.retire_fork_server()
        return Swap(self._old, session.release, runner.finished, sorted(plan.patches))

    def _take_back_imports(self, plan: Plan) -> None:
        """Deal with the modules that a failed swap imported from the new release."""
        found = modules.find_loaded(plan.view.site)
        imported = {name: module for name, module in found.items() if name not in plan.loaded}
        different = {
            name
            for name in imported
            if (top := modules.top_of(name)) in plan.changes.source_tops
            or self._old_view.ready.get(top) != plan.view.ready.get(top, "")
        }
        # Many libraries cannot be imported twice, so those that saw nothing new stay.
        for name in plan.tainted(imported, different):
            modules.forget(imported.pop(name), Journal())
        modules.rebase(imported.values(), plan.view.site, self._old_view.site)
