"""The calls that run inside a sandbox."""

import os
import pickle
import platform
import subprocess
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import cloudpickle

from fairbench.adapters.randomness import pytorch_adapter, repeatable, seed_globals
from fairbench.cache.code import Code
from fairbench.cache.dependencies import code_of
from fairbench.core.errors import InputError, storable
from fairbench.core.notes.base import Note
from fairbench.core.notes.cells import Warned
from fairbench.core.registry import import_object
from fairbench.data.dataset import Dataset
from fairbench.data.profile import profile
from fairbench.execution.findings import findings_of, notes_of
from fairbench.execution.messages import AnyNote, MessageFilter
from fairbench.isolation.imports import LOG
from fairbench.isolation.reads import READS
from fairbench.methods.building import Context, build
from fairbench.methods.building_metrics import build_metric
from fairbench.methods.sharing import Sharing, shared_within
from fairbench.methods.specs import Method, Spec
from fairbench.methods.warming import warm_ups
from fairbench.metrics.outcome import Outcome
from fairbench.protocols.base import Protocol
from fairbench.results import outcomes
from fairbench.results.format import Findings
from fairbench.results.identity import Provenance
from fairbench.scoring.cell import Scored, score_outcome

LOG.callers_of_parts += ("fairbench.methods", "fairbench.cache", __name__)
MOST_WARNINGS = 10
_held: dict[str, Dataset] = {}
_warmed: set[str] = set()


@dataclass(frozen=True)
class Job:
    """All that a worker needs to run one cell, beside the dataset."""

    method: Method
    protocol: Protocol
    seed: int
    fold: int
    setup: str
    """A key that is equal for methods that need the same imports and compiled code. A worker prepares each key once."""
    messages: MessageFilter
    sharing: Sharing | None = None


@dataclass(frozen=True)
class Loaded:
    frozen: bytes
    fingerprint: str
    columns: list[str]
    profile: dict[str, Any]
    warnings: list[str]
    shareable_warnings: list[str]


@dataclass(frozen=True)
class Finished:
    outcome: bytes
    code: Code
    seconds: float
    """The method's time, with that of the fits that it got from other cells."""


@dataclass(frozen=True)
class Assessed:
    """What scoring finds in a stored outcome."""

    findings: Findings
    notes: list[Note]
    scored: Scored
    provenance: Provenance
    versions: dict[str, str]
    metric_code: dict[str, Code]


def make_dataset(spec: Spec, seed: int | None) -> Dataset:
    seed_globals(seed or 0)
    dataset = build(spec, Context(seed or 0))
    if not isinstance(dataset, Dataset):
        raise InputError(f"it gave a {type(dataset).__name__}, not a fairbench.Dataset")
    dataset = dataset.by_groups(*spec.groups) if spec.groups else dataset
    return dataset if dataset.others == spec.others else dataset.replacing(others=spec.others)


def load_dataset(
    spec: Spec, seed: int | None, with_profile: bool, environment: Mapping[str, str], hiding: MessageFilter
) -> Loaded:
    _held.clear()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        warm_ups(spec)
        # What a dataset reads need not be logged, since any change in the data shows in its fingerprint.
        with READS.paused(), _with_variables(environment):
            dataset = make_dataset(spec, seed)
    # Fill in these cached properties before the dataset is pickled, so that no cell computes them again.
    fingerprint, *_ = dataset.stored_hash, dataset.group_codes, dataset.sensitive_features, dataset.categorical
    messages = [storable(str(warning.message)) for warning in caught if issubclass(warning.category, UserWarning)]
    described = profile(dataset) if with_profile else {}
    if with_profile:
        described["facts"] = hiding.redactor.shareable_values(described["facts"])
    shareable = [hiding.shareable(Warned(message), dataset).text for message in messages]
    return Loaded(cloudpickle.dumps(dataset), fingerprint, dataset.columns, described, messages, shareable)


@contextmanager
def _with_variables(environment: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(environment)
    try:
        yield
    finally:
        for name in environment:
            os.environ.pop(name)
        os.environ.update(before)


def shareable_note(note: AnyNote, hiding: MessageFilter) -> AnyNote:
    """Filter a note against the dataset that this worker holds."""
    return hiding.shareable(note, _held.get("dataset"))


def hold_dataset(frozen: bytes) -> None:
    _held.clear()
    _held["dataset"] = pickle.loads(frozen)


def import_module(name: str) -> None:
    import_object(f"{name}:")


def import_parts(specs: Any) -> Code:
    warm_ups(specs)
    return code_of(specs)


def prepare(specs: Method | Spec, n_rows: int | None = None, kind: str = "binary") -> None:
    """Import and compile what these specs need, before the method's time is measured."""
    for warm_up in warm_ups(specs, n_rows, kind):
        if repr(warm_up) not in _warmed:
            with warnings.catch_warnings(action="ignore"):
                warm_up()
            _warmed.add(repr(warm_up))
    if pytorch := pytorch_adapter():
        pytorch.warm_up()


def prepare_for_the_dataset(method: Method) -> None:
    prepare(method, len(_held["dataset"]), _held["dataset"].target_kind)


def run_cell(job: Job) -> Finished:
    with shared_within(job.sharing), repeatable(job.seed), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        for about_the_future in (DeprecationWarning, FutureWarning):
            warnings.simplefilter("ignore", about_the_future)
        outcome = job.protocol.run(job.method, _held["dataset"], job.seed, job.fold)
    warned = list(dict.fromkeys(Warned(storable(str(one.message)), one.category.__name__) for one in caught))[
        :MOST_WARNINGS
    ]
    shareable = [shareable_note(note, job.messages) for note in warned]
    if shareable != warned:
        print(*warned, sep="\n", file=sys.stderr)  # for the log
    code = code_of(job.method)
    origin = outcomes.Origin(machine(), code.provenance, code.versions, tuple(shareable))
    return Finished(outcomes.to_bytes(_shareable_outcome(outcome, job.messages), origin), code, outcome.seconds or 0)


def _shareable_outcome(outcome: Outcome, hiding: MessageFilter) -> Outcome:
    caveats = tuple(hiding.shareable(caveat, None) for caveat in outcome.method_facts.caveats)
    return replace(
        outcome,
        details=hiding.redactor.shareable_values(outcome.details),
        method_facts=replace(outcome.method_facts, caveats=caveats),
        home=outcome.home and _shareable_outcome(outcome.home, hiding),
    )


def score_cell(
    path: Path, metrics: tuple[Spec, ...], is_drawn: bool, strict: bool, hiding: MessageFilter
) -> Assessed | str:
    """Score a stored outcome. If its file is damaged, return a description of the damage instead.

    `is_drawn` says that each seed has data of its own. If `strict`, a metric may raise.
    """
    try:
        stored, origin = outcomes.read_with_origin(path)
    except outcomes.DamagedOutcome as damage:
        return str(damage)
    dataset = _held["dataset"].guarded()
    outcome = replace(stored, dataset=dataset, home=stored.home and replace(stored.home, dataset=dataset))
    seed_globals(0)
    has_given_rows = _held["dataset"].test_rows is not None or outcome.home is not None
    has_fixed_rows = bool(outcome.window) or outcome.in_time_order or has_given_rows
    built = {spec.label: build_metric(spec) for spec in metrics}
    shares_rows = has_fixed_rows and not is_drawn
    scored = score_outcome(outcome, built, shares_rows, strict, partial(shareable_note, hiding=hiding))
    metric_code = {spec.label: code_of(spec) for spec in metrics}
    return Assessed(
        findings_of(stored, origin), notes_of(stored, origin), scored, origin.provenance, origin.versions, metric_code
    )


@cache
def machine() -> str:
    """Describe the processor and operating system. Runtimes are comparable where these agree, on whatever host."""
    processor, listing = platform.machine(), Path("/proc/cpuinfo")
    if listing.exists():
        models = (line for line in listing.read_text().splitlines() if line.startswith(("model name", "CPU part")))
        processor = next(models, f":{processor}").partition(":")[2].strip()
    elif platform.system() == "Darwin":
        processor = subprocess.getoutput("sysctl -n machdep.cpu.brand_string")
    return f"{processor}, {platform.system()}"
