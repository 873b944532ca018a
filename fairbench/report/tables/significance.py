"""The marks that say which values differ from a baseline's."""

import pandas as pd

from fairbench.analysis.multiple_tests import adjusted
from fairbench.core import defaults

BETTER, WORSE = "◦", "•"


def significance_marks(tests: pd.DataFrame) -> dict[tuple[str, ...], str]:
    """Return the mark for each dataset, protocol, attribute, method and metric, Holm-adjusted over these tests."""
    marks: dict[tuple[str, ...], str] = {}
    for row in adjusted(tests).itertuples():
        is_earned = not row.constant or row.metric in defaults.PERFORMANCES
        mark = {"worse": WORSE, "better": BETTER if is_earned else ""}.get(row.verdict, "")
        marks[row.dataset, row.protocol, row.attribute, row.method, row.metric] = mark
    return marks
