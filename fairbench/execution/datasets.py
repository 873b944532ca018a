"""Loading each dataset once, in a sandbox, and keeping it ready to send to any worker."""

import mmap
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import IO

from fairbench.cache.datasets import DatasetCache
from fairbench.core.errors import InputError, MissingFile, unknown
from fairbench.core.notes.cells import Failure
from fairbench.execution import tasks
from fairbench.execution.earlier_results import Earlier
from fairbench.execution.state import CellState, RunState
from fairbench.execution.steps import FrozenDataset
from fairbench.isolation.pool import Pool
from fairbench.isolation.reply import Reply
from fairbench.isolation.sandbox import Limits
from fairbench.kit.columns import comes_from
from fairbench.methods.specs import Spec, as_written, contents
from fairbench.suite.plan import Plan


class Loading:
    """The loading of every cell's dataset.

    If a dataset cannot be loaded, each of its cells keeps its result from the `earlier` run where it has one, and is
    otherwise passed to `fail`. A mistake of the user's stops the run.

    The pickled datasets wait in `spool`, a temporary file with no name, which leaves nothing behind however the run
    ends.
    """

    def __init__(
        self, run: RunState, spool: IO[bytes], earlier: Earlier, fail: Callable[[CellState, Reply], None]
    ) -> None:
        self._run, self._spool, self._earlier, self._fail = run, spool, earlier, fail
        self._lock, self._said, self._columns = threading.Lock(), dict[str, None](), dict[str, list[str]]()
        self._first_draw: dict[str, int | None] = {}

    def load_all(self, pool: Pool, limits: Limits, on_disk: DatasetCache) -> None:
        users: dict[tuple[str, int | None], list[CellState]] = {}
        for state in self._run.cells:
            if not self._run.plan.import_failure(state.cell):
                users.setdefault((state.cell.dataset.label, state.cell.data_seed), []).append(state)
                self._first_draw.setdefault(state.cell.dataset.label, state.cell.data_seed)
        waiting = []
        for (_, seed), states in users.items():
            key = on_disk.key(states[0].cell.dataset) if seed is None else None
            if loaded := on_disk.find(key):
                self._hand_out(loaded, states)
            else:
                waiting.append((key, states))
        pool.each(lambda item: self._load(*item, pool, limits, on_disk), waiting)
        for message in self._said:
            warnings.warn(message, stacklevel=2)
        _check_column_names(self._run.plan, self._columns)

    def _load(
        self, key: str | None, states: list[CellState], pool: Pool, limits: Limits, on_disk: DatasetCache
    ) -> None:
        spec, seed = states[0].cell.dataset, states[0].cell.data_seed
        environment: dict[str, str] = getattr(self._run.plan.targets.get(spec.use), "fairbench_environment", dict)()
        with pool.sandbox() as sandbox, pool.noting(f"while loading the dataset {spec.label}"):
            sandbox.child_state = None
            arguments = spec, seed, seed == self._first_draw[spec.label], environment, states[0].messages
            reply = sandbox.call(tasks.load_dataset, *arguments, limits=limits, stop=pool.stopping.is_set)
            if key and reply.ok and (code := sandbox.call(tasks.import_parts, spec, limits=limits)).ok:
                on_disk.keep(key, spec, reply.value, code.value)
        if reply.ok:
            self._hand_out(reply.value, states)
        else:
            self._do_without(reply, states)

    def _hand_out(self, loaded: tasks.Loaded, states: list[CellState]) -> None:
        spec, seed, redactor = states[0].cell.dataset, states[0].cell.data_seed, states[0].messages.redactor
        with self._lock:
            start = self._spool.tell()
            frozen = FrozenDataset(
                f"{loaded.fingerprint}-{start}", partial(_read, self._spool, start, len(loaded.frozen))
            )
            self._spool.write(loaded.frozen)
            self._spool.flush()
            self._said |= dict.fromkeys(f"{spec.label}: {redactor.without_secrets(text)}" for text in loaded.warnings)
        if seed == self._first_draw[spec.label]:
            self._columns[spec.label] = loaded.columns
            known_by = {"hash": loaded.fingerprint, "seeded": seed is not None, "entry": as_written(spec)}
            self._run.datasets[spec.label] = known_by | loaded.profile | {"warnings": loaded.shareable_warnings}
        for state in states:
            state.give_data(loaded.fingerprint, frozen)

    def _do_without(self, failure: Reply, states: list[CellState]) -> None:
        hiding = states[0].messages
        cause = hiding.redactor.without_secrets(str(failure.note))
        with self._lock:
            kept = self._earlier.keep(states, cause) if failure.input_error in (None, MissingFile) else []
        if failure.input_error and not kept:
            raise InputError(f"{self._run.plan.source.file_name}: dataset {states[0].cell.dataset.label}: {cause}")
        note = hiding.shareable(failure.note, None)
        note = replace(note, stage="loading") if isinstance(note, Failure) else note
        for state in states:
            if state.row.cell not in self._earlier.kept:
                self._fail(state, replace(failure, note=note))


def _read(spool: IO[bytes], start: int, length: int) -> bytes:
    with mmap.mmap(spool.fileno(), 0, access=mmap.ACCESS_READ) as whole:  # one read() stops at 2 GB
        return whole[start : start + length]


def _check_column_names(plan: Plan, columns: Mapping[str, list[str]]) -> None:
    """Refuse a parameter that names a column which none of its datasets has. It would fail every cell."""
    datasets_of: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for cell in {(id(cell.method), cell.dataset.label): cell for cell in plan.cells}.values():
        selector = cell.method.selector
        may_be_built = selector is not None and getattr(plan.targets.get(selector.use), "fairbench_rewrites", True)
        for spec in (item for item in contents(selector if may_be_built else cell.method) if isinstance(item, Spec)):
            declared = getattr(plan.targets.get(spec.use), "fairbench_column_parameters", ())
            for parameter in ("sensitive_columns", *declared):
                for name in (item for item in contents(spec.params.get(parameter)) if isinstance(item, str)):
                    datasets_of[spec.label, parameter, name].add(cell.dataset.label)
    for (label, parameter, name), datasets in datasets_of.items():
        known = [column for dataset in sorted(datasets) for column in columns.get(dataset, ())]
        is_known = any(comes_from(name, column) for column in known)
        if datasets <= columns.keys() and not is_known:
            raise InputError(f"{plan.source.file_name}: {label}: {parameter}: {unknown('column', name, known)}")
