"""Running an unpacked bundle again, and telling whether the scores agree with the stored ones."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fairbench import api
from fairbench.analysis.loading import loaded
from fairbench.bundling import RESULTS, study_folder
from fairbench.core.errors import InputError
from fairbench.core.status import Status
from fairbench.report.tables.failures import failure_tables
from fairbench.report.tables.table import Table, table_of
from fairbench.report.words import text
from fairbench.results.folder import Results
from fairbench.results.stored_suites import stored_suites
from fairbench.results.variants import ROUNDING
from fairbench.suite.source import Source

_SCORE = ["cell", "attribute", "metric"]


@dataclass(frozen=True)
class Verdict:
    agrees: bool
    tables: list[Table]


def rerun(folder: Path, jobs: int | None, progress: Callable[[int, int], None] | None) -> Verdict:
    if not (folder / RESULTS).is_dir():
        raise InputError(f"{folder} is no unpacked bundle: it has no folder {RESULTS!r}")
    stored = loaded(folder / RESULTS)
    suites, again = stored_suites(stored), []
    for number, suite in enumerate(suites, 1):
        file = (folder / study_folder(number, len(suites)) / suite.file_name).resolve()
        source = file if "text" in suite.stored else Source(json.loads(file.read_bytes()), file.parent)
        again.append(api.run(source, folder / suite.out, jobs=jobs, seeds=suite.seeds, progress=progress))
    if not again:
        raise InputError(f"the results in {folder} hold no suite")
    return compared(stored, again)


def compared(stored: Results, again: Sequence[Results]) -> Verdict:
    """Compare every stored score but times, cell by cell. A cell that has not run again does not agree."""
    finished = stored.cells[stored.cells.status == Status.OK]
    cells = pd.concat(one.cells[one.cells.status == Status.OK] for one in again).drop_duplicates("cell")
    scores = pd.concat(one.scores for one in again).drop_duplicates(_SCORE)
    timed = [name for name, declared in stored.metrics.items() if declared.timed]
    both = stored.scores[stored.scores.cell.isin(cells.cell) & ~stored.scores.metric.isin(timed)]
    both = both.merge(scores[[*_SCORE, "value"]], how="left", on=_SCORE, suffixes=("", "_again"))
    differs = ~np.isclose(both.value, both.value_again, rtol=ROUNDING, atol=ROUNDING, equal_nan=True)
    n_missing = int((~finished.cell.isin(cells.cell)).sum())
    if len(both) and not differs.any() and not n_missing:
        said = (
            f"All {len(both):,} scores of {text.counted(len(finished), 'cell')} are the same. Times are not compared."
        )
        return Verdict(True, [Table("The results agree", [], [], [said])])

    notes = [f"{differs.sum():,} of the {len(both):,} scores that could be compared differ."]
    if n_missing:
        notes.append(f"{n_missing:,} of {text.counted(len(finished), 'cell')} did not run again.")
    hashes = finished.merge(cells, on="cell", suffixes=("", "_again"))
    if other_data := hashes.dataset[hashes.data != hashes.data_again].tolist():
        notes.append(f"The data is not the same for {text.joined(other_data)}.")
    notes += _other_versions(stored, again[0])
    moved = [_differences(both[differs])] if differs.any() else []
    failures = [table for one in again for table in failure_tables(one, details=False)] if n_missing else []
    return Verdict(False, [Table("The results do not agree", [], [], notes), *moved, *failures])


def _other_versions(stored: Results, again: Results) -> list[str]:
    then, now = stored.record["versions"], again.record["versions"]
    other = [f"{name} {now[name]}, not {then[name]}" for name in then if now.get(name, then[name]) != then[name]]
    return [f"This run used {'; '.join(other)}."] if other else []


def _differences(scores: pd.DataFrame) -> Table:
    moves = scores.assign(move=(scores.value_again - scores.value).abs())
    by_metric = moves.groupby(["dataset", "protocol", "method", "metric"], sort=False).move
    frame = by_metric.agg(scores="size", largest_difference=lambda own: f"{own.max():.2g}").reset_index()
    return table_of(frame, "The scores that differ")
