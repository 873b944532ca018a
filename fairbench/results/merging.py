"""Joining results folders, when their numbers can stand in one table."""

import json
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from fairbench.core.errors import InputError
from fairbench.core.status import Status
from fairbench.results.checking import check_files
from fairbench.results.folder import Results
from fairbench.results.format import FORMAT
from fairbench.results.identity import same_definition, same_settings
from fairbench.results.reading import read_folder, stored_record
from fairbench.results.variants import short_name, with_variants_apart


@dataclass(frozen=True)
class Merged:
    """Joined results, and what `writing.save` needs to store them."""

    results: Results
    """Their leaderboard is still to be built."""
    copies: dict[str, Path]
    """Where each outcome and log is now, by its name in the joined folder."""
    outdated: list[str]
    """The copies that an earlier merge into this folder made, and that these tables do not list."""


def merged(sources: Sequence[Results], folder: Path) -> Merged:
    """Join results for storing in `folder`.

    The record's `notes` list each label that was split because it means different things in different folders, and
    each difference in code, versions or machine.
    """
    if not sources:
        raise InputError("name at least one results folder to merge")
    check_files(folder)
    earlier, is_a_source = stored_record(folder), folder.resolve() in {s.folder.resolve() for s in sources}
    holds_originals = bool(earlier) and ("merged" not in earlier or bool(earlier.get("holds_originals")))
    if holds_originals and not is_a_source:
        raise InputError(f"{folder} holds other results; merge it too, or choose another --out")
    _refuse_what_is_not_comparable(sources)
    sources, notes = with_variants_apart(sources)
    short_names = [short_name(sources, at) for at in range(len(sources))]  # the record holds no path
    record = _record(sources, [*notes, *_differences_in_provenance(sources, short_names)])
    record["holds_originals"] = holds_originals
    cells = pd.concat([source.cells.assign(order=at) for at, source in enumerate(sources)], ignore_index=True)
    finished_first = cells.sort_values("status", key=lambda status: status != Status.OK, kind="stable")
    kept = finished_first.drop_duplicates("cell").sort_index()
    files = _renamed_files(kept, sources)

    def joined(table: str, keys: list[str]) -> pd.DataFrame:
        """Concatenate one table of all the folders.

        A repeated cell's rows come from the first folder that has it. A later one may add metrics, or give a value for
        one that failed.
        """
        frames = [getattr(source, table).assign(order=at) for at, source in enumerate(sources)]
        rows = pd.concat(frames, ignore_index=True)
        if "failed" in rows:
            rows["order"] += len(sources) * rows.failed.eq(True).groupby(
                [rows[key] for key in ("cell", *keys, "order")]
            ).transform("any")
        first = rows.groupby(["cell", *keys], sort=False).order.transform("min")
        return rows[rows.order == first].drop(columns="order").reset_index(drop=True)

    scores, groups, curves = joined("scores", ["metric"]), joined("groups", []), joined("curves", ["metric"])
    kept = kept.drop(columns="order").reset_index(drop=True)
    results = Results(
        folder,
        sources[0].leaderboard,
        scores,
        kept,
        groups,
        curves,
        record,
        None,
        joined("counts", []),
        _local_suites(sources, folder),
    )
    outdated = [] if holds_originals or not earlier else sorted(_files_in(folder) - files.keys())
    return Merged(results, files, outdated)


def _files_in(folder: Path) -> set[str]:
    """List the outcomes and logs that a folder's tables name."""
    try:
        cells = read_folder(folder).cells
    except InputError:  # damaged tables, which are about to be replaced
        return set()
    return {*cells.outcome.dropna(), *cells.log.dropna()}


def _local_suites(sources: Sequence[Results], folder: Path) -> list[dict[str, Any]]:
    """List the sources' suites, each with the relative path from the merged folder to the suite's folder."""
    suites = []
    for source in sources:
        for suite in source.local_suites:
            if isinstance(suite.get("folder"), str):
                suite = suite | {"folder": os.path.relpath(source.folder.resolve() / suite["folder"], folder.resolve())}
            suites.append(suite)
    return list({json.dumps(suite): suite for suite in suites}.values())


def _renamed_files(cells: pd.DataFrame, sources: Sequence[Results]) -> dict[str, Path]:
    """Rename files in `cells` where two folders' names clash, and return each file's current path by its new name."""
    files: dict[str, Path] = {}
    for column in ("outcome", "log"):
        for at, name in cells[column].dropna().items():
            source = sources[cells.order[at]].path_of(name)
            if files.setdefault(name, source) != source:
                renamed = f"{Path(name).parent}/{cells.cell[at]}{Path(name).suffix}"
                cells.loc[at, column] = renamed
                files[renamed] = source
    return files


def _refuse_what_is_not_comparable(sources: Sequence[Results]) -> None:
    cells = pd.concat([s.cells.assign(source=str(s.folder)) for s in sources], ignore_index=True)
    cells = cells[cells.status == Status.OK]
    records = [source.record for source in sources]
    defaults = {use: usual for record in records for use, usual in record["defaults"].items()}
    seeded = cells.dataset.isin([label for r in records for label, facts in r["datasets"].items() if facts["seeded"]])

    def same_method(first: str, second: str) -> bool:
        return same_definition(json.loads(first), json.loads(second), defaults)

    other_data = "the data differs (in its values, labels, groups, privileged group, weights or `others` option)"
    other_settings = "the protocol's settings, and so the splits, differ"
    _require_one(cells[~seeded], ["dataset"], "data", other_data)
    _require_one(cells, ["dataset", "seed"], "data", other_data)
    _require_one(cells, ["dataset", "protocol"], "settings", other_settings, partial(same_settings, defaults=defaults))
    looks_ahead = cells.assign(trains_on_later_rows=cells.trains_on_later_rows.eq(True).astype(str))
    _require_one(looks_ahead, ["dataset", "protocol"], "trains_on_later_rows", "only one folder is split by time")
    _require_one(cells.dropna(subset="edition"), ["dataset", "protocol"], "edition", "the benchmark's edition differs")
    _require_one(cells, ["dataset", "protocol", "seed", "fold"], "split", "the splits differ")
    _require_one(
        cells, ["dataset", "protocol", "method"], "definition", "one label stands for two methods", same_method
    )
    first_met: dict[str, tuple[Any, Any]] = {}
    for record in records:
        for label, declared in record["metrics"].items():
            own = record["metric_definitions"][label]
            definition, ideal = first_met.setdefault(label, (own, declared["ideal"]))
            if not same_definition(definition, own, defaults) or ideal != declared["ideal"]:
                raise InputError(f"cannot merge: the label {label!r} stands for two metrics, {definition} and {own}")


def _require_one(
    cells: pd.DataFrame, keys: list[str], column: str, problem: str, same: Callable[[str, str], bool] = str.__eq__
) -> None:
    variants, is_same = cells.drop_duplicates([*keys, column]), cache(same)
    for _, rivals in variants[variants.duplicated(keys, keep=False)].groupby(keys, sort=False):
        first, *others = (row for _, row in rivals.iterrows())
        for other in others:
            if not is_same(first[column], other[column]):
                where = ", ".join(f"{key} {first[key]}" for key in keys)
                raise InputError(
                    f"cannot merge: {problem} for {where}. {first.source} has {column} {first[column]}, "
                    f"and {other.source} has {other[column]}"
                )


def _differences_in_provenance(sources: Sequence[Results], names: Sequence[str]) -> Iterator[str]:
    found: dict[str, dict[str, list[str]]] = {}
    for source, folder_name in zip(sources, names, strict=True):
        stated = [
            (name, version) for name, versions in source.record["versions"].items() for version in versions.split(", ")
        ]
        stated += [("the processor", machine) for machine in source.cells.machine.dropna().unique()]
        for what, value in stated:
            found.setdefault(what, {}).setdefault(value, []).append(folder_name)
    for what, values in found.items():
        if len(values) > 1:
            yield f"{what} differs: " + "; ".join(f"{value} in {', '.join(where)}" for value, where in values.items())


def _record(sources: Sequence[Results], notes: list[str]) -> dict[str, Any]:
    records = [source.record for source in sources]

    def united(key: str) -> dict[str, Any]:
        return {name: value for record in records for name, value in record[key].items()}

    versions: dict[str, dict[str, None]] = {}
    metrics: dict[str, Any] = {}
    for record in records:
        for package, version in record["versions"].items():
            versions.setdefault(package, {}).update(dict.fromkeys(version.split(", ")))
        for label, declared in record["metrics"].items():
            metrics[label] = metrics.get(label, {}) | declared  # a later release may declare more
    published = {json.dumps(row, sort_keys=True): row for record in records for row in record["published"]}
    suites = [suite for record in records for suite in record["suites"]]
    return {
        "format": FORMAT,
        "id": uuid.uuid4().hex,
        "name": " + ".join(dict.fromkeys(record["name"] for record in records)),
        "description": "",
        "written": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {package: ", ".join(found) for package, found in versions.items()},
        "metrics": metrics,
        **{key: united(key) for key in ("datasets", "metric_definitions", "code", "defaults", "about")},
        "metric_code": {
            label: sorted({name for record in records for name in record["metric_code"].get(label, ())})
            for label in metrics
        },
        "suites": list({json.dumps(suite): suite for suite in suites}.values()),
        "published": list(published.values()),
        "citations": list(dict.fromkeys(text for record in records for text in record["citations"])),
        "merged": [{key: record[key] for key in ("name", "written", "versions")} for record in records],
        "notes": list(dict.fromkeys([*(note for record in records for note in record.get("notes", ())), *notes])),
    }
