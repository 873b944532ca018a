"""From format 2 to format 3. What format 2 stored only as words or settings becomes typed facts."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from fairbench.core.notes import procedure
from fairbench.core.notes.base import Note
from fairbench.core.notes.cells import EmptySelection, Failure, NotRun, Skipped, StatedCaveat, TrainsOnLaterRows, Warned
from fairbench.core.notes.refusals import RefusalInWords
from fairbench.core.notes.storage import as_text
from fairbench.core.registry import DISTRIBUTION, Registry, about
from fairbench.core.status import Status
from fairbench.results.folder import Results
from fairbench.results.format import as_frame

# The words and defaults of format 2. They must not follow any change to today's.
_NOT_RUN, _REFUSED = "not run: the run was stopped first", "refused by the benchmark: "
_EMPTY_SELECTION = "the selection is empty, so the majority class is predicted"
_LATER_ROWS = (
    "the rows are dated, and training includes later rows than those tested: to test on the future, use holdout with "
    'by = "time", or a stream that is not shuffled'
)
_TRACKS = {"StandardBatch": "batch", "StandardStream": "stream", "StandardFeatures": "features"}
_SAMPLE_THEN, _SAMPLE_NOW = "fairbench.data.sampling:sample", "fairbench.standard.sampling:sample"


def to_format_3(results: Results) -> Results:
    cells = _with_facts(results.cells, results.record["datasets"])
    record = json.loads(json.dumps(results.record).replace(_SAMPLE_THEN, _SAMPLE_NOW))
    record["about"] |= _built_in_metric_descriptions(record)
    for dataset in record["datasets"].values():
        dataset["target_kind"] = "binary"
    groups = as_frame("groups", results.groups.assign(singled_out=False))  # every gap pooled the other groups
    scores = _with_gaps(results)
    return replace(results, cells=cells, scores=scores, groups=groups, counts=_counts(groups), record=record)


def _with_facts(cells: pd.DataFrame, datasets: dict[str, Any]) -> pd.DataFrame:
    finished = cells[cells.status == Status.OK]
    runs = finished.groupby(["dataset", "protocol"]).agg({"seed": "nunique", "split": "nunique"})
    rows = []
    for cell in cells.astype(object).where(cells.notna(), None).to_dict("records"):
        settings, details = json.loads(cell["settings"]), json.loads(cell["details"] or "{}")
        cell["definition"] = json.dumps(_without_null_tolerance(json.loads(cell["definition"])), ensure_ascii=False)
        cell["notes"], cell["track"] = as_text(_notes(cell)), _TRACKS.get(settings["use"])
        cell["edition"] = cell["track"] and "standard-1"
        if cell["status"] == Status.OK:
            n_seeds, n_splits = runs.loc[cell["dataset"], cell["protocol"]]
            holdout = _holdout(settings, cell["n_test"], datasets[cell["dataset"]]["rows"], n_seeds, n_splits)
            cell["procedure"], cell["target_kind"] = as_text(_procedure(settings, holdout)), "binary"
            cell["reads_group_checked"] = details.get("reads_group_checked")
            cell["fifths"] = json.dumps(details["fifths"]) if "fifths" in details else None
        rows.append(cell)
    return as_frame("cells", rows)


def _without_null_tolerance(definition: Any) -> Any:
    """Drop the one setting of `tune` that was stored even when it was not set."""
    if isinstance(definition, list):
        return list(map(_without_null_tolerance, definition))
    if not isinstance(definition, dict):
        return definition
    is_tune = "validation_size" in definition and "over" in definition
    return {key: _without_null_tolerance(item) for key, item in definition.items() if not (is_tune and item is None)}


def _notes(cell: dict[str, Any]) -> Iterator[Note]:
    message = cell["message"] or ""
    if cell["status"] == Status.OK:
        if cell["empty_selection"]:
            yield EmptySelection()
        if cell["trains_on_later_rows"]:
            yield TrainsOnLaterRows()
        if warnings := message.replace(_EMPTY_SELECTION, "").replace(_LATER_ROWS, "").strip("; "):
            yield Warned(warnings.removeprefix("UserWarning: "))
        if cell["caveat"]:
            yield StatedCaveat(cell["caveat"])
    elif cell["status"] != Status.SKIPPED:
        yield Failure(message)
    elif message.startswith(_REFUSED):
        yield RefusalInWords(message.removeprefix(_REFUSED))
    else:
        yield NotRun() if message == _NOT_RUN else Skipped(message)


def _holdout(settings: dict[str, Any], n_test: int, n_rows: int, n_seeds: int, n_splits: int) -> procedure.Step:
    """Work out which holdout ran. The settings do not show it where the dataset gave its own split."""
    share = settings.get("test_size") or 0
    if settings.get("by") == "time":
        return procedure.HoldoutByTime(share)
    if n_seeds > 1 and n_splits == 1:
        return procedure.GivenSplit()
    if n_splits > 1 or n_test == round(share * n_rows):
        return procedure.RandomHoldout(share)
    return procedure.UnrecordedHoldout(round(n_test / n_rows, 2))


def _procedure(settings: dict[str, Any], holdout: procedure.Step) -> Iterator[procedure.Step]:
    if settings["use"] in ("Prequential", "StandardStream"):
        yield procedure.PredictThenLearn(settings.get("delay", 0))
    elif settings["use"] == "Transfer":
        sides = (side if isinstance(side, list) else [side] for side in (settings["train"], settings["test"]))
        yield procedure.AcrossDomains(*(tuple(map(str, side)) for side in sides))
    else:
        yield holdout if settings.get("test_size") else procedure.CrossValidation(settings.get("folds") or 5)
    if settings["use"] in ("FeatureStream", "StandardFeatures"):
        yield procedure.FeaturesArrive()
    if settings.get("train_size"):
        yield procedure.FewerTrainingRows(settings["train_size"])
    if settings.get("label_noise"):
        yield procedure.LabelNoise(settings["label_noise"])
    if settings.get("group_noise"):
        yield procedure.GroupNoise(settings["group_noise"])


def _with_gaps(results: Results) -> pd.DataFrame:
    """Record which groups each gap compared. In format 2, that followed from whether a group was privileged."""
    scores, has_privileged = results.scores, results.groups.groupby(["cell", "attribute"]).privileged.any().to_dict()
    between = [
        None if failed else results.metrics[metric].gap_between(has_privileged[cell, attribute])
        for cell, attribute, metric, failed in zip(
            scores.cell, scores.attribute, scores.metric, scores.failed, strict=True
        )
    ]
    return as_frame("scores", scores.assign(gap_between=pd.Series(between, scores.index, object)))


def _counts(groups: pd.DataFrame) -> pd.DataFrame:
    """Build the counts table from the groups table, with one row for each label and prediction.

    Where rows have weights, format 2 stored only the sums of the weights, so `rows` is null.
    """
    names = ["cell", "dataset", "protocol", "method", "seed", "fold", "attribute", "group"]
    is_unweighted = groups.rows == groups.tp + groups.fp + groups.tn + groups.fn
    parts = [
        groups[names].assign(
            label=label,
            prediction=prediction,
            rows=groups[column].where(is_unweighted).round(),
            weight=groups[column],
        )
        for column, label, prediction in (("tn", 0, 0), ("fp", 0, 1), ("fn", 1, 0), ("tp", 1, 1))
    ]
    counts = pd.concat(parts).sort_index(kind="stable")
    return as_frame("counts", counts[counts.weight > 0])


def _built_in_metric_descriptions(record: dict[str, Any]) -> dict[str, dict[str, str]]:
    """Describe the built-in metrics afresh. Format 2 defined every gap by the privileged group, whichever it took."""
    used = {str(definition["use"]) for definition in record["metric_definitions"].values()}
    built_in = (entry for entry in Registry().entries if entry.package == DISTRIBUTION and entry.kind == "metric")
    return {entry.full_name: about(entry.load()) for entry in built_in if entry.full_name in used}
