"""The table of each method's accuracy and gap, beside what mixing with a constant would give."""

from fairbench.analysis.tradeoffs import Tradeoff
from fairbench.report.tables.contests import title_of
from fairbench.report.tables.marks import CONSTANT, INCOMPLETE, key_to, marked
from fairbench.report.tables.table import Remark, Table, table_of
from fairbench.report.words import text

_MIXING = (
    "Mixing replaces a random share of a plain model's answers with a constant, until its gap is the method's. The "
    "model is the method's own learner, or else the most accurate one with no fairness aim. A method counts as "
    "better only if a paired test at 5% says so."
)


def tradeoff_table(tradeoff: Tradeoff) -> Table:
    points = tradeoff.points.sort_values("gap").reset_index()
    columns = {"pareto": "Pareto optimal", "mixed": "mixing gives", "reads_group": "reads the group"}
    columns["no_better_than_mixing"] = "not shown better than mixing"
    columns["accuracy"] = tradeoff.performance
    shown = points[["method", "accuracy", "gap", "pareto", "mixed", "no_better_than_mixing", "reads_group"]]
    if points.mixed.isna().all():
        shown = shown.drop(columns=["mixed", "no_better_than_mixing"])
    marks = {
        row.method: CONSTANT * (row.constant > 0) + INCOMPLETE * (row.n_missing > 0) for row in points.itertuples()
    }
    notes, subtitle = key_to(marks.values()), ""
    if mixed := ", ".join(points.unmitigated.dropna().unique()):
        notes.insert(0, Remark(_MIXING))
        subtitle = f"Mixing is of {mixed} with a constant ({tradeoff.performance} {tradeoff.constant_accuracy:.3f})."
    return marked(table_of(shown.rename(columns=columns), _tradeoff_title(tradeoff), notes, subtitle), marks)


def _tradeoff_title(tradeoff: Tradeoff) -> str:
    contest = title_of((tradeoff.dataset, tradeoff.protocol, tradeoff.attribute))
    return f"{contest} · {tradeoff.performance} against a {text.gap_name(tradeoff.metric)}"
