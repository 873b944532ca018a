"""The marks that say which values differ from a baseline's."""

import pandas as pd

from fairbench.analysis.multiple_tests import adjusted
from fairbench.core import defaults

BETTER, WORSE = "◦", "•"
MARK_OF = {"better": BETTER, "worse": WORSE}


def mark_for(verdict: str, metric: str, is_constant: bool) -> str:
    """Return a verdict's mark. A method that gives everyone the same answer is never marked as the fairer."""
    is_unearned = verdict == "better" and is_constant and metric not in defaults.PERFORMANCES
    return "" if is_unearned else MARK_OF.get(verdict, "")


def significance_marks(tests: pd.DataFrame) -> dict[tuple[str, ...], str]:
    """Return the mark for each dataset, protocol, attribute, method and metric, Holm-adjusted over these tests."""
    marks: dict[tuple[str, ...], str] = {}
    for row in adjusted(tests).itertuples():
        mark = mark_for(row.verdict, row.metric, row.constant)
        marks[row.dataset, row.protocol, row.attribute, row.method, row.metric] = mark
    return marks
