"""The memory of one tree, which grows as the kernel needs it."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fairbench.counts import Array
from fairbench_plugins.hoeffding import kernel, scoring, units
from fairbench_plugins.hoeffding.columns import Columns, Rows
from fairbench_plugins.hoeffding.nodes import LEVEL, NODE, SUMMARY, Arrays, Settings

MANY_ROWS = 100
"""The number of rows from which scoring them leaf by leaf is quicker."""


class Model:
    """Scores and learns rows that `columns` has read, and holds those whose labels are late."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self._waiting: Rows | None = None

    def score(self, rows: Rows) -> Array:
        return self._run(rows, start=0, delay=len(rows))  # no label falls due

    def learn(self, rows: Rows) -> None:
        self._run(rows, start=0, delay=0)

    def test_then_train(self, rows: Rows, delay: int) -> Array:
        start = len(self._waiting or ())
        if self._waiting:
            rows = self.columns.join([self._waiting, rows])
        self._waiting = rows[-delay:] if delay else None
        return self._run(rows, start, delay)

    def _run(self, rows: Rows, start: int, delay: int) -> Array:
        """Return the scores of the rows from `start` on. All but the last `delay` rows are learned."""
        raise NotImplementedError


class Storage:
    """The nodes of one tree. Several trees may share one `columns`."""

    def __init__(self, settings: Settings, columns: Columns) -> None:
        self.settings, self.columns = settings, columns
        self.arrays, self._version = _empty_arrays(1, 0, np.zeros(0, np.int64)), 0

    def lines(self) -> Iterator[str]:
        """Yield a line for each branch, indented by its depth. A leaf's line gives its weights by label."""
        nodes = self.arrays.nodes
        stack = [(0, 0, "all rows")]
        while stack:
            at, depth, condition = stack.pop()
            if nodes[at]["first_child"]:
                stack += [(child, depth + 1, test) for child, test in reversed(self._branches(at))]
            else:
                no, yes = nodes[at]["weight"]
                condition += f": {yes:,.0f} of {no + yes:,.0f} favourable"
            yield "    " * depth + condition

    def _branches(self, at: int) -> list[tuple[int, str]]:
        node = self.arrays.nodes[at]
        name, column = list(self.columns.by_name.items())[node["column"]]
        left, right = node["first_child"], node["second_child"]
        if node["missing_child"] != node["default_child"]:
            return [(left, f"{name} is not missing"), (right, f"{name} is missing")]
        if column.is_numeric:
            threshold = units.original(self.columns.units[node["column"]], node["threshold"])
            # A timestamp needs every digit.
            value = f"{threshold:g}" if abs(threshold) < 1e6 else repr(threshold).removesuffix(".0")
            tests = {left: f"{name} <= {value}", right: f"{name} > {value}"}
        else:
            start, stop = self.arrays.starts[node["column"] :][:2]
            children = zip(self.arrays.levels["child"][at, start:stop], column.levels, strict=False)
            tests = {child: f"{name} = {level}" for child, level in children if child}
        tests[node["default_child"]] += " (default)"
        return list(tests.items())

    def _resize(self, capacity: int, n_slots: int, n_kept: int) -> None:
        """Move the first `n_kept` nodes to new arrays, with room for every level so far."""
        n_levels = np.array(self.columns.n_levels, np.int64)
        old, new = self.arrays, _empty_arrays(capacity, n_slots, n_levels)
        new.spare[:n_kept] = old.spare[:n_kept]
        copy_records(old.nodes[:n_kept], new.nodes[:n_kept])
        copy_records(old.summaries[:n_kept], new.summaries[:n_kept, : old.summaries.shape[1]])
        if old.levels.shape[1] == new.levels.shape[1]:
            copy_records(old.levels[:n_kept], new.levels[:n_kept])
        else:
            for (start, stop), moved in zip(pairwise(old.starts.tolist()), new.starts.tolist(), strict=False):
                copy_records(old.levels[:n_kept, start:stop], new.levels[:n_kept, moved : moved + stop - start])
        self.arrays, self._version = new, self.columns.version


class Tree(Model, Storage):
    """A Hoeffding tree, which only ever grows."""

    def __init__(self, settings: Settings, columns: Columns) -> None:
        Model.__init__(self, columns)
        Storage.__init__(self, settings, columns)
        self.size, self.n_learned = 1, 0

    @property
    def size_history(self) -> list[tuple[int, int]]:
        born, n_born = np.unique(self.arrays.nodes["born"][: self.size], return_counts=True)
        return list(zip(born.tolist(), n_born.cumsum().tolist(), strict=True))

    def score(self, rows: Rows) -> Array:
        if len(rows) < MANY_ROWS:
            return super().score(rows)
        if self._version != self.columns.version:
            self._reallocate()
        return scoring.scores_of(self.arrays, rows.values)

    def _run(self, rows: Rows, start: int, delay: int) -> Array:
        if self._version != self.columns.version:
            self._reallocate()
        scores, reached = np.empty(len(rows)), start
        given = rows.values, rows.labels, rows.groups, rows.weights
        while True:
            reached, self.size, self.n_learned = kernel.test_then_train(
                self.arrays, self.settings, given, scores, reached, delay, self.size, self.n_learned
            )
            if reached == len(scores):
                return scores[start:]
            self._reallocate()

    def _reallocate(self) -> None:
        """Make room for every column and level so far, and for the tree to double."""
        widest = max([2, *self.columns.n_levels])
        self._resize(min(2 * self.size + widest, self.settings.max_nodes), len(self.columns.by_name), self.size)


def copy_records(source: Array, target: Array) -> None:
    """Copy records as bytes, which is several times as fast as field by field."""
    if source.size:
        target.view(np.uint8)[:] = source.view(np.uint8)


def _empty_arrays(capacity: int, n_slots: int, n_levels: Array) -> Arrays:
    return Arrays(
        nodes=np.zeros(capacity, NODE),
        summaries=np.zeros((capacity, n_slots), SUMMARY),
        levels=np.zeros((capacity, n_levels.sum()), LEVEL),
        starts=np.append(0, n_levels.cumsum()).astype(np.uint32),
        table=np.zeros((n_levels.max(initial=2), 3, 2)),
        spare=np.arange(capacity, dtype=np.uint32),
    )
