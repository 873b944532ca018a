"""Protocols in words, from the steps that their cells stored."""

import pandas as pd

from fairbench.core.notes.procedure import Step, procedure_in_words
from fairbench.core.notes.storage import notes_in


def protocol_in_words(cells: pd.DataFrame) -> str:
    """Say what was done in some cells of one dataset and protocol. It is empty if none of them finished."""
    return procedure_in_words(steps_of(cells))


def steps_of(cells: pd.DataFrame) -> list[Step]:
    return notes_in(next(iter(cells.procedure.dropna()), None), Step)
