"""Notes that are shown beside a number in the leaderboard."""

from dataclasses import dataclass

from fairbench.core.notes.base import Note
from fairbench.counts import Among

_RATE: dict[Among, str] = {
    None: "granted",
    1: "of its favourable rows granted",
    0: "of its unfavourable rows granted",
    "granted": "of its granted rows favourable",
}
_ROWS: dict[Among, str] = {None: "rows", 1: "favourable rows", 0: "unfavourable rows", "granted": "granted rows"}


@dataclass(frozen=True)
class UndefinedInRuns(Note):
    """The metric has no value in some or all of a method's runs."""

    reason: str
    undefined: int
    runs: int

    def __str__(self) -> str:
        is_all = self.undefined == self.runs
        return self.reason if is_all else f"left out of {self.undefined} of {self.runs} runs: {self.reason}"


@dataclass(frozen=True)
class TimedOnOtherMachines(Note):
    def __str__(self) -> str:
        return "not ranked: timed on different machines"


@dataclass(frozen=True)
class KeptWaiting(Note):
    """The clock ran for much longer than the method had the processor."""

    def __str__(self) -> str:
        return "not ranked: much of this time was spent waiting, as on a busy machine; use the metric cpu_time"


@dataclass(frozen=True)
class NoInterval(Note):
    def __str__(self) -> str:
        return "no interval: the runs share their rows, and how the metric varies between rows is not known"


@dataclass(frozen=True)
class WorstOfRest(Note):
    """The worst-off group, which a gap hides because it pools all groups except the privileged one."""

    group: str
    rate: float
    among: Among

    def __str__(self) -> str:
        return f"{self.group}: {self.rate:.3f} {_RATE[self.among]}"


@dataclass(frozen=True)
class SmallGroups(Note):
    """The groups whose rates rest on too few rows to judge."""

    rows: dict[str, int]
    """The smallest of them, by name."""
    n_others: int
    limit: int
    among: Among
    of_class: str | None = None

    def __str__(self) -> str:
        named = ", ".join(f"{group} ({rows})" for group, rows in self.rows.items())
        more = f" and {self.n_others:,} more" if self.n_others else ""
        rows = _ROWS[self.among] if self.of_class is None else f"rows of the class {self.of_class}"
        return f"too small to judge, with under {self.limit} {rows}: {named}{more}"
