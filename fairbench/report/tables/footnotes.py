"""Footnotes about the runs behind a dataset's tables. A "contest" here is a dataset under one protocol."""

import textwrap
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from fairbench.analysis.eligibility import shared_runs
from fairbench.core.notes.base import Note, in_words
from fairbench.core.notes.cells import Caveat, EmptySelection, TrainsOnLaterRows, Warned
from fairbench.core.notes.storage import notes_in
from fairbench.core.status import ReadsGroup, Status
from fairbench.report.tables.table import Remark
from fairbench.report.words import text
from fairbench.results.folder import Results

MOST_MESSAGES = 5
Notes = dict[tuple[str, str], list[str | Remark]]
"""By dataset and protocol."""
_KEYS = ["dataset", "protocol"]


def caveats(results: Results, shared_runs_only: bool = True, name: Callable[[str], str] = str) -> Notes:
    """Collect the notes to print under the tables of each dataset and protocol.

    `shared_runs_only` says that the table leaves out runs that some method lacks. `name` renames methods.
    """
    found: Notes = defaultdict(list)
    groups = results.groups
    of_two_labels = groups.assign(weight=groups.tp + groups.fp + groups.tn + groups.fn).dropna(subset="weight")
    weighted = (
        rows[~np.isclose(rows.rows, rows.weight, rtol=1e-12, atol=0)] for rows in (of_two_labels, results.counts)
    )
    for contest in {names for rows in weighted for names in rows[_KEYS].itertuples(index=False, name=None)}:
        found[contest].append("Rows count by their weights.")
    for contest, runs in shared_runs(results.cells).items() if shared_runs_only else ():
        kept = f"this shows only the {text.counted(len(runs), 'run')} that they share" if runs else "none is ranked"
        found[contest].append(f"The methods did not all run on the same seeds, so {kept}.")
    for contest, cells in results.cells[results.cells.status == Status.OK].groupby(_KEYS, sort=False):
        if cells.trains_on_later_rows.eq(True).any():
            found[contest].append(text.sentence(str(TrainsOnLaterRows())))
        if deciding := tuple(map(name, cells.method[cells.reads_group == ReadsGroup.DECIDES_BY_IT])):
            found[contest].append(Remark("decides by group, which the law forbids in some settings.", deciding))
        by_caveat = cells.groupby(cells.notes.map(lambda notes: in_words(notes_in(notes, Caveat)))).method
        found[contest] += [Remark(f"{said}.", tuple(map(name, some))) for said, some in by_caveat]
    return found


def advice(results: Results) -> Notes:
    """Collect what the user may want to fix: the methods' own warnings."""
    found: Notes = defaultdict(list)
    for contest, cells in results.cells[results.cells.status == Status.OK].groupby(_KEYS, sort=False):
        methods_by_message = defaultdict(list)
        for method, notes in cells[["method", "notes"]].dropna().drop_duplicates().itertuples(index=False):
            for note in notes_in(notes, Note):
                if not isinstance(note, Caveat | EmptySelection | TrainsOnLaterRows):  # each has a footnote of its own
                    message = note.text if isinstance(note, Warned) and note.category == "UserWarning" else str(note)
                    methods_by_message[textwrap.shorten(message, 240)].append(method)
        said = [
            Remark(f"{message.rstrip('.')}.", tuple(methods), is_local=True)
            for message, methods in methods_by_message.items()
        ]
        found[contest] += said[:MOST_MESSAGES]
        if len(said) > MOST_MESSAGES:
            found[contest].append(f"{text.counted(len(said) - MOST_MESSAGES, 'more warning')}: see cells.parquet.")
    return found
