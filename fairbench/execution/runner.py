"""A run: load each dataset once, score what is stored, run the rest, and write the tables."""

import logging
import tempfile
import threading
import uuid
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from fairbench.analysis.leaderboard import with_leaderboard
from fairbench.cache.code import Code
from fairbench.cache.datasets import DatasetCache
from fairbench.cache.store import Store
from fairbench.core.errors import is_from_debugging
from fairbench.core.notes.base import Note, in_words
from fairbench.core.notes.cells import Debugged, EditedWhileRunning, Failure
from fairbench.core.status import Status
from fairbench.execution import tasks
from fairbench.execution.batches import in_batches
from fairbench.execution.datasets import Loading
from fairbench.execution.earlier_results import Earlier
from fairbench.execution.freshness import mark_tables_current, tables_are_current
from fairbench.execution.state import CellState, RunState
from fairbench.execution.steps import FrozenDataset, off_the_clock, run_job, send_dataset, with_shareable_message
from fairbench.execution.tables import results_of
from fairbench.isolation.pool import Pool
from fairbench.isolation.reply import Reply
from fairbench.isolation.sandbox import Limits, never
from fairbench.methods.outside import Location
from fairbench.methods.specs import Spec, contents, modules_of
from fairbench.results.folder import Results
from fairbench.results.reading import read_folder
from fairbench.results.storing import write_atomically
from fairbench.results.writing import claimed, save
from fairbench.suite.plan import Plan

log = logging.getLogger("fairbench")
Progress = Callable[[int, int], None]
RunJob = Callable[[tasks.Job, FrozenDataset], Reply]
# Starting another worker costs about as much as scoring this many small outcomes, or bytes of large ones.
CELLS_WORTH_A_WORKER, BYTES_WORTH_A_WORKER = 500, 20_000_000


class Run:
    """One run of a plan, into one folder."""

    def __init__(
        self, plan: Plan, folder: Path, pool: Pool, limits: Limits, progress: Progress | None, share: bool
    ) -> None:
        self.plan, self.folder, self.pool, self.limits, self.progress = plan, folder, pool, limits, progress
        self.state, self._shares = RunState(plan), share
        self._lock, self._done = threading.Lock(), 0
        self._stopping = pool.stopping.is_set
        self._outdated: set[str] = set()
        """Files to delete when the tables that name them are replaced."""
        self._files_used: dict[str, str | None] = {}

    def execute(self, fresh: bool, scheduler: Any, wait: float | None) -> Results:
        with ExitStack() as stack:
            stack.enter_context(claimed(self.folder, self.plan.source.text))
            self.earlier = Earlier(self.folder, self.plan)
            ready = self._load(stack.enter_context(tempfile.TemporaryFile()), fresh)
            self.store = Store(self.folder, self.plan.source.folder, self.pool.environment)
            for state in ready:
                state.row.outcome = None if fresh else self.store.find(state.key)
            if tables_are_current(self.state, self.store):
                log.info("%s: every cell is already stored and scored", self.plan.name)
                return replace(read_folder(self.folder), suite=self.plan.source)
            self.pool.fork()  # now, before a timer or a cluster's client starts a thread
            waiting = self._resume(ready)
            run_one: RunJob = self._run_here
            threads = self.pool.size
            # Connect only after the data has loaded. An adaptive cluster would retire its idle first worker meanwhile.
            if scheduler is not None and waiting:
                from fairbench.execution.cluster import Cluster

                cluster = stack.enter_context(Cluster(scheduler, wait, self.plan, self.pool, self.limits))
                run_one, threads = cluster.run_job, cluster.cells_in_flight
            if fresh:
                self.store.supersede(state.key for state in ready)
            try:
                if scheduler is None:
                    self._compile(waiting)
                batches = in_batches(waiting, self.limits) if self._shares else [[state] for state in waiting]
                self.pool.each_in_batches(partial(self._run, run_one), batches, threads)
            except (KeyboardInterrupt, OSError) as error:
                if is_from_debugging(error):
                    raise
                log.warning("Stopped. Every finished cell is kept, and the same command finishes the rest.")
                with suppress(OSError):  # a full disk may be the very cause
                    self._save()
                    log.warning("The leaderboard so far is in %s", self.folder)
                raise
            results = self._save()
            is_whole = all(state.row.status == Status.OK for state in self.state.cells) and not results.failed
            if is_whole and not self.pool.in_process:
                mark_tables_current(self.state, self.store)
            return results

    def _save(self) -> Results:
        tables = self.earlier.with_kept_cells(results_of(self.state, self.folder))
        results = with_leaderboard(tables)
        self.earlier.say_what_left(results)
        superseded = self.store.superseded - set(results.cells.outcome.dropna())
        save(results, self.plan.source.shareable_text, outdated=sorted(self._outdated | superseded))
        self.store.forget_deleted()
        return results

    def _load(self, spool: Any, fresh: bool) -> list[CellState]:
        """Load the datasets, and return the cells that are ready to run, grouped by dataset."""
        for state in self.state.cells:
            if failure := self.plan.import_failure(state.cell):
                self._fail(state, failure)
        kept = DatasetCache(self.plan, self.pool.environment, reads=not fresh, is_on=not self.pool.in_process)
        Loading(self.state, spool, self.earlier, self._fail).load_all(self.pool, off_the_clock(self.limits), kept)
        self.plan = self.earlier.plan = self.state.settle_metrics()
        by_data: dict[str | None, list[CellState]] = {}
        for state in self.state.cells:
            if state.dataset:
                by_data.setdefault(state.row.data, []).append(state)
        return [state for states in by_data.values() for state in states]

    def _resume(self, ready: list[CellState]) -> list[CellState]:
        """Score the stored outcomes, and return the cells that are left to run."""
        stored = [state for state in ready if state.row.outcome]

        def score(state: CellState) -> None:
            if damage := self._score(state, self._stopping):
                log.warning("%s is damaged (%s), so that cell will run again", self._path(state), damage)
                self._outdated.add(str(state.row.outcome))
                state.row.outcome = None

        size = sum(self._path(state).stat().st_size for state in stored)
        worth = 1 + len(stored) // CELLS_WORTH_A_WORKER + size // BYTES_WORTH_A_WORKER
        self.pool.each(score, stored, min(worth, self.pool.size))
        waiting = [state for state in ready if not state.row.outcome]
        counts = len(self.state.cells), len(ready) - len(waiting) + len(self.earlier.kept), len(waiting)
        log.info("%s: %d cells, %d stored, %d to run", self.plan.name, *counts)
        return waiting

    def _compile(self, waiting: list[CellState]) -> None:
        """Have one worker compile each numba function, so that the other workers find it in numba's cache."""
        kernels = {self._warm_up_of(item): item for item in contents([state.cell.method for state in waiting])}
        kernels.pop(None, None)
        most_rows = max((self.state.datasets.get(state.row.dataset, {}).get("rows", 0) for state in waiting), default=0)

        def call(task: Callable[[Spec], object], spec: Spec) -> None:
            # A failure here comes again in the cell, which reports it.
            with self.pool.sandbox() as sandbox, self.pool.noting(f"while preparing {spec.label}"):
                sandbox.call(task, spec, limits=off_the_clock(self.limits), stop=self._stopping)

        self.pool.each(partial(call, tasks.import_parts), list(kernels.values()))
        # Once imported, kernels load from the cache in a moment; any longer, and they are being compiled.
        notice = threading.Timer(3, log.info, ["Compiling the methods. This happens once; later runs reuse it."])
        notice.start()
        try:
            self.pool.each(partial(call, partial(tasks.prepare, n_rows=most_rows)), list(kernels.values()))
        finally:
            notice.cancel()

    def _warm_up_of(self, item: object) -> object:
        return getattr(self.plan.targets[item.use], "warm_up", None) if isinstance(item, Spec) else None

    def _run_here(self, job: tasks.Job, dataset: FrozenDataset) -> Reply:
        with self.pool.sandbox() as sandbox:
            return run_job(sandbox, job, dataset, self.limits, self._stopping)

    def _run(self, run_one: RunJob, state: CellState) -> None:
        cell = state.cell
        assert state.dataset
        is_compiled = any(map(self._warm_up_of, contents(cell.method)))
        setup = state.row.definition if is_compiled else " ".join(modules_of(cell.method))
        setup += str(cell.dataset.params.get("target_kind"))  # each kind of target may have its own variants
        with self.pool.noting(f"in the cell {cell}"):
            reply = run_one(
                tasks.Job(cell.method, cell.protocol, cell.seed, cell.fold, setup, state.messages, state.sharing),
                state.dataset,
            )
        if not reply.ok:
            self._fail(state, reply)
            return
        code: Code = reply.value.code
        state.doubts = (Debugged(),) if self.pool.in_process else self._why_not_reusable(state, code)
        # An outcome that must not be reused gets a random name, so that no later run finds it.
        state.row.outcome = self.store.new_name(state.key, uuid.uuid4().hex if state.doubts else self.store.keep(code))
        write_atomically(self._path(state), reply.value.outcome)
        self._keep_output(state, reply.output)
        # Not interrupted, so that every stored outcome is in the leaderboard that Ctrl-C writes.
        if damage := self._score(state, stop=never):
            self._fail(state, Reply(Status.ERROR, note=Failure(f"its outcome could not be read back: {damage}")))
        elif self.pool.in_process:
            state.row.machine = f"{state.row.machine}, under --debug"
        elif state.doubts:
            warnings.warn(f"{state.row.method}: {in_words(state.doubts)}", stacklevel=1)

    def _why_not_reusable(self, state: CellState, code: Code) -> tuple[Note, ...]:
        """Return the reasons, if any, why a later run could not trust this cell's outcome."""
        used = (code.modules | code.files).items()
        changed = [name for name, digest in used if self._files_used.setdefault(name, digest) != digest]
        named = [item.written for item in contents(state.cell.method) if isinstance(item, Location) and item.was_edited]
        edited = tuple(dict.fromkeys(PurePath(name).name for name in (*code.edited, *changed, *named)))
        return (EditedWhileRunning(edited),) if edited else code.unseen

    def _score(self, state: CellState, stop: Callable[[], bool]) -> str | None:
        """Fill in a cell from its stored outcome, or return how that file is damaged."""
        failed = {spec.label: failure for spec in state.cell.metrics if (failure := self.plan.import_failure(spec))}
        usable = [spec for spec in state.cell.metrics if spec.label not in failed]
        reply = self._assess(state, usable, stop)
        if not reply.ok:  # a metric crashed or hung the worker; try each alone, so that the others keep their values
            for spec in usable:
                alone = self._assess(state, [spec], stop)
                if not alone.ok:
                    failed[spec.label] = alone
            reply = self._assess(state, [spec for spec in usable if spec.label not in failed], stop)
        if not reply.ok:
            self._fail(state, replace(reply, note=Failure(str(reply.note), stage="scoring")))
        elif isinstance(reply.value, str):
            return reply.value
        else:
            assessed: tasks.Assessed = reply.value
            state.scored = assessed.scored.with_failures({label: why.note for label, why in failed.items()})
            has_log = state.log not in self._outdated and (self.folder / state.log).exists()
            state.row.finish(assessed.findings, log=state.log if has_log else None)
            state.row.set_notes([*state.doubts, *assessed.notes])
            with self._lock:
                self.state.note(assessed)
            self._count()
        return None

    def _assess(self, state: CellState, metrics: list[Spec], stop: Callable[[], bool]) -> Reply:
        assert state.dataset
        limits, is_drawn = off_the_clock(self.limits), self.state.datasets[state.row.dataset]["seeded"]
        arguments = self._path(state).absolute(), tuple(metrics), is_drawn, self.pool.in_process, state.messages
        with self.pool.sandbox() as sandbox, self.pool.noting(f"while scoring the cell {state.cell}"):
            reply = send_dataset(sandbox, state.dataset, limits, stop)
            reply = reply or sandbox.call(tasks.score_cell, *arguments, limits=limits, stop=stop)
            return reply if reply.ok else with_shareable_message(reply, sandbox, state.messages, stop)

    def _path(self, state: CellState) -> Path:
        return self.folder / str(state.row.outcome)

    def _fail(self, state: CellState, reply: Reply) -> None:
        state.row.status = reply.status
        state.row.set_notes([replace(state.messages, is_users_data=False).shareable(reply.note, None)])
        self._keep_output(state, reply.output)
        self._count()

    def _keep_output(self, state: CellState, output: str) -> None:
        path = self.folder / state.log
        if output:
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, state.messages.redactor.without_secrets(output))
            state.row.log = state.log
            self._outdated.discard(state.log)
        elif path.exists():
            self._outdated.add(state.log)

    def _count(self) -> None:
        with self._lock:
            self._done += 1
            if self.progress:
                self.progress(self._done, len(self.state.cells))
