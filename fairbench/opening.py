"""Results as a user gets them: the stored tables, which a notebook can also show."""

from dataclasses import fields
from pathlib import Path
from typing import Self

from fairbench.analysis.loading import loaded
from fairbench.results import folder as stored


class Results(stored.Results):
    """A results folder, read into memory. docs/results.md explains the columns.

    folder: where it is.
    leaderboard, scores, cells, groups, curves, counts: its tables, as DataFrames.
    record: its versions, datasets, metrics and citations.
    suite: the suite as `run` was given it, live objects and all. It is not stored.
    local_suites: the stored suites with their paths on the machine where they ran, which `refit` needs.

    >>> results.leaderboard.method.unique().tolist()
    ['logistic', 'majority']
    """

    @classmethod
    def of(cls, results: stored.Results) -> Self:
        return cls(**{field.name: getattr(results, field.name) for field in fields(results)})

    def _repr_html_(self) -> str:
        """Give a notebook the tables of `fairbench show`."""
        from fairbench.report.formats.html import for_a_notebook  # slow to import

        return for_a_notebook(self)


def load(folder: str | Path) -> Results:
    """Open the results of this release or an earlier one. No third party's code is needed, or run.

    folder: where a run or a merge wrote them.

    >>> fairbench.load("results/example")
    <Results in results/example: 4 ok>
    """
    return Results.of(loaded(folder))
