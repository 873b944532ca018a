"""The entry points that the command line and Python share."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fairbench.core.errors import InputError, unknown
from fairbench.execution import TASKS
from fairbench.isolation.pool import Pool
from fairbench.isolation.sandbox import Limits
from fairbench.suite.source import Source, modules_beside, read_suite

if TYPE_CHECKING:
    import pandas as pd

    from fairbench import opening
    from fairbench.analysis.narrowing import Names
    from fairbench.protocols.base import Fit
    from fairbench.results.folder import Results
    from fairbench.suite.plan import Plan

Suite = str | Path | Mapping[str, Any] | Source
MAX_JOBS = 256


def run(
    suite: Suite,
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    seeds: int | None = None,
    timeout: float | None = None,
    memory: int | str | None = None,
    scheduler: Any = None,
    fresh: bool = False,
    progress: Callable[[int, int], None] | None = None,
    debug: bool = False,
    wait: float | None = None,
    share: bool = True,
) -> "opening.Results":
    """Run the cells of a suite that are not yet stored, and return the results. A cell that fails is a row of them.

    suite: a path, a shipped suite's name, or a dict, which may hold live estimators and DataFrames.
    out: the results folder. By default, `results/<suite name>`.
    jobs: the number of worker processes. By default, one for each core.
    seeds: use this many seeds, from 0, in place of the suite's.
    timeout, memory: limits for each cell, in seconds, and in bytes or as text such as "2GB".
    scheduler: a Dask cluster to run the cells on: its address, a `Client`, or the cluster object.
    fresh: run every cell again.
    progress: called with the number of cells done, and the total, as each ends.
    debug: run in this process, where a debugger works, and raise the first failure.
    wait: seconds to wait while that cluster has no worker. By default 600 at first, and 60 once all have gone.
    share: fit a learner once for all the cells that would fit it alike, such as a sweep's. The outcomes are the same.

    >>> fairbench.run({"seeds": 2, "datasets": "german", "learners": "majority"}, out="results/tiny")
    <Results in results/tiny: 2 ok>
    """
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"jobs should be from 1 to {MAX_JOBS}, not {jobs}")
    if timeout is not None and not 0 < timeout < math.inf:
        raise InputError(f"timeout should be a number of seconds above 0, not {timeout}")
    if debug and (timeout or memory or scheduler is not None):
        raise InputError("debug runs the cells in this process, so it cannot go with a timeout, memory or scheduler")
    if wait is not None and not (wait >= 0 and scheduler is not None):
        raise InputError(f"wait goes with a scheduler, and should be a number of seconds, not {wait}")
    limits = Limits(timeout, None if memory is None else _bytes(memory))
    source = read_suite(suite)
    with Pool(jobs, source.folder, TASKS, in_process=debug) as pool:
        # Imported only now, so that a first worker that starts anew makes its own imports at the same time.
        from fairbench import opening
        from fairbench.execution.runner import Run
        from fairbench.execution.trial_imports import import_failure
        from fairbench.suite.plan import make_plan

        with modules_beside(source.folder):
            planned = make_plan(source, seeds, partial(import_failure, pool, limits))
            pool.most_to_fork = len(planned.cells)
            folder = Path("results", planned.name) if out is None else Path(out)
            running = Run(planned, folder, pool, limits, progress, share and not debug)
            return opening.Results.of(running.execute(fresh, scheduler, wait))


def plan(suite: Suite, *, seeds: int | None = None) -> "Plan":
    """Check a suite and list its cells, without loading data or running anything."""
    from fairbench.suite.plan import make_plan

    source = read_suite(suite)
    with modules_beside(source.folder):
        return make_plan(source, seeds)


def fetch(suite: Suite) -> dict[str, str | None]:
    """Load each of a suite's datasets once, in this process, so that a machine with no network finds them cached.

    It returns, by each dataset's label, None or why it could not be had. One that fails does not stop the others.

    suite: as for `run`.

    >>> fairbench.fetch({"datasets": "german", "learners": "majority"})
    {'german': None}
    """
    from fairbench.execution.fetching import fetch_datasets
    from fairbench.suite.plan import make_plan

    source = read_suite(suite)
    with modules_beside(source.folder):
        return fetch_datasets(make_plan(source))


def refit(
    results: "Results | str | Path", cell: str, *, suite: Suite | None = None, rows: Literal["train", "all"] = "train"
) -> "Fit":
    """Fit one cell again, in this process, and return its `model`, its `train_rows` and its `outcome`.

    It runs the suite's code, as `run` does. A cell that failed raises its exception here. Other data than the cell had
    is refused, and other predictions draw a warning.

    results: results, or their folder.
    cell: a value of the `cell` column.
    suite: the suite that ran. It is needed only where the folder's copy is not enough: for one with live objects, or
        one that has been moved.
    rows: "all" fits on every row of the dataset, for a model to put to use. The outcome then holds no rows.

    >>> fit = fairbench.refit(results, results.cells.cell[0])
    >>> fit.model.estimator_
    Logistic()
    """
    from fairbench.analysis.loading import loaded
    from fairbench.execution.refitting import refit_cell

    if rows not in ("train", "all"):
        raise InputError(unknown("rows", rows, ("train", "all")))
    return refit_cell(loaded(results), cell, None if suite is None else read_suite(suite), rows == "all")


def create(name: str, /, **params: Any) -> Any:
    """Build a dataset, learner, selector, mitigation or metric, on its own.

    name: a registered name, or `module:Object`.
    params: its parameters, which are checked as a suite's are. A part's `target_kind` picks its variant.

    >>> fairbench.create("faht", grace_period=100)
    FAHT(grace_period=100)
    """
    from fairbench.core.parameters import check_arguments, learner_parameters
    from fairbench.core.registry import Registry
    from fairbench.methods.building_metrics import bind_metric
    from fairbench.methods.targets import for_the_target, takes_target_kind

    registry = Registry()
    entry = None if ":" in name else registry.find(name)
    target = entry.load() if entry else registry.load(name)
    if "target_kind" in params and takes_target_kind(target, params["target_kind"]):
        target = for_the_target(target, params.pop("target_kind"))
    is_metric = entry is not None and entry.kind == "metric"
    try:
        check_arguments(target, params, positional=int(is_metric and not inspect.isclass(target)))
        params |= {key: create(params[key]) for key in learner_parameters(target) if isinstance(params.get(key), str)}
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return bind_metric(target, params) if is_metric else target(**params)


def merge(*folders: str | Path, out: str | Path) -> "opening.Results":
    """Join results folders into one, and return it. A cell that several have counts once.

    Other data, splits or settings under one label are refused. A difference in code, versions or machine draws a
    warning that names it, and a label that turns out to mean two methods or metrics is split in two.

    folders: the results folders.
    out: where to write. It may be one of them.

    >>> fairbench.merge(results.folder, results.folder, out="results/together")
    <Results in results/together: 4 ok>
    """
    from fairbench import opening
    from fairbench.analysis.leaderboard import with_leaderboard
    from fairbench.analysis.loading import loaded
    from fairbench.results.merging import merged
    from fairbench.results.writing import claimed, save

    folder = Path(out)
    with ExitStack() as stack:
        is_a_source = folder.is_dir() and folder.resolve() in {Path(source).resolve() for source in folders}
        if is_a_source:  # it must not change between the reading and the writing
            stack.enter_context(claimed(folder))
        joining = merged([loaded(source) for source in folders], folder)
        joined = with_leaderboard(joining.results)
        if not is_a_source:
            stack.enter_context(claimed(folder))
        save(joined, copies=joining.copies, outdated=joining.outdated)
    for note in joined.record["notes"]:
        warnings.warn(note, stacklevel=2)
    return opening.Results.of(joined)


def compare(
    results: "Results | str | Path",
    baseline: str,
    metric: "Names" = None,
    *,
    corrected: bool = True,
    methods: "Names" = None,
    datasets: "Names" = None,
) -> "pd.DataFrame":
    """Test each method against a baseline, for each dataset, protocol and metric, Holm-adjusted over all of them.

    `difference` is method minus baseline, with its sign. The test and the verdict go by `distance_difference`, the same
    for the distance from the metric's ideal. `ci_low` and `ci_high` are the 95% interval of that, unadjusted.

    results: results, or their folder.
    baseline: a method's label.
    metric: one to test, or several. By default, every ranked metric but times.
    corrected: allow for runs that share rows. Without it the test is the plain paired t-test.
    methods, datasets: labels. Only these are tested, and the adjustment is over no others.

    >>> fairbench.compare(results, "majority", "accuracy")[["method", "n", "verdict"]]
         method  n       verdict
    0  logistic  2  inconclusive
    """
    from fairbench.analysis.comparison import compare_with
    from fairbench.analysis.loading import loaded
    from fairbench.analysis.narrowing import narrowed

    return compare_with(narrowed(loaded(results), methods, datasets, baseline), baseline, metric, corrected)


def frontiers(
    results: "Results | str | Path",
    baseline: str | None = None,
    metric: "Names" = None,
    *,
    reference: str | None = None,
    gaps: float | Iterable[float] | None = None,
    methods: "Names" = None,
    datasets: "Names" = None,
) -> "pd.DataFrame":
    """Give each sweep's area under its frontier of accuracy against a gap, with an interval and a test.

    The reference's lead is its accuracy minus that of a constant prediction. Under a given limit on the gap, a sweep
    keeps some percentage of that lead. The area is this percentage, averaged over every limit from 0 up to the
    reference's own gap. A method with no grid is a sweep of one setting.

    results: results, or their folder.
    baseline: the sweep or method that the areas are tested against. By default, the reference.
    metric: one gap, or several. By default statistical parity, if it was scored.
    reference: the method that areas are measured by. By default, the most accurate plain learner.
    gaps: limits on the gap. Each adds the column `accuracy_at_<gap>`, with its interval.
    methods, datasets: labels. Only these are shown and tested.

    >>> fairbench.frontiers(results)[["method", "area"]].round(1)
         method  area
    0  logistic  50.0
    1  majority   0.0
    """
    from fairbench.analysis.loading import loaded
    from fairbench.analysis.narrowing import narrowed
    from fairbench.analysis.sweep_comparison import areas_and_accuracies, checked_limits, frontiers_of
    from fairbench.analysis.sweeps import chosen_sweeps

    chosen = narrowed(loaded(results), datasets=datasets)
    found = frontiers_of(chosen, chosen_sweeps(chosen.cells, methods, baseline), metric, reference)
    return areas_and_accuracies(list(found), baseline, checked_limits(gaps))


def _bytes(size: int | str) -> int:
    from pydantic import ByteSize, TypeAdapter, ValidationError

    with suppress(ValidationError):
        if (amount := int(TypeAdapter(ByteSize).validate_python(size))) >= 10**6:
            return amount
    raise InputError(f"memory should be a size such as 500MB or 2GB, not {size!r}")
