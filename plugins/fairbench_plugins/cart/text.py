"""A tree in words, for printing and for figures."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fairbench import InputError
from fairbench.counts import Array
from fairbench_plugins.cart.inputs import Column
from fairbench_plugins.cart.tree import Tree


class Step(NamedTuple):
    """A node as it is shown: the condition that leads to it, and whether the showing ends there."""

    node: int
    parent: int | None
    depth: int
    condition: str
    is_end: bool


@dataclass(frozen=True)
class Wording:
    tree: Tree
    columns: Sequence[Column]
    classes: Array
    has_groups: bool
    has_names: bool

    @property
    def legend(self) -> str:
        return f"Counts: training rows labelled {self.classes[-1]} / all training rows"

    def outline(self, max_depth: int | None) -> str:
        lines = [self.legend]
        for step in self.steps(max_depth):
            end = f" -> {self.verdict(step.node)} [{', '.join(self.counts(step.node))}]" if step.is_end else ""
            if step.depth or step.is_end:
                lines.append("|  " * (step.depth - 1) + step.condition + end)
        return "\n".join(lines)

    def steps(self, max_depth: int | None) -> Iterator[Step]:
        """Yield the nodes down to `max_depth`, each before its left and then its right subtree."""
        if max_depth is not None and max_depth < 0:
            raise InputError(f"max_depth should be at least 0, or None, not {max_depth!r}")
        waiting: list[tuple[int, int | None, int, str]] = [(0, None, 0, "all rows")]
        while waiting:
            node, parent, depth, condition = waiting.pop()
            left = int(self.tree.nodes[node]["left"])
            is_end = depth == max_depth or not left
            yield Step(node, parent, depth, condition, is_end)
            if not is_end:
                to_left, to_right = self._conditions(self.tree.nodes[node])
                waiting += [(left + 1, node, depth + 1, to_right), (left, node, depth + 1, to_left)]

    def verdict(self, node: int) -> str:
        if self.tree.nodes[node]["left"]:
            return "splits further"
        label, (negative, positive) = int(self.tree.scores[node] > 0.5), self.tree.counts[node].sum(axis=0)
        majority = int(positive / (negative + positive) > 0.5)
        return f"predicts {self.classes[label]}" + ("" if label == majority else " (relabelled)")

    def counts(self, node: int) -> list[str]:
        rest, privileged = self.tree.counts[node]
        groups = {"privileged ": privileged, "rest ": rest} if self.has_groups else {"": rest}
        last = len(self.classes) - 1
        return [
            f"{name}{_format_weight(labels[last])}/{_format_weight(labels.sum())}" for name, labels in groups.items()
        ]

    def _conditions(self, split: Any) -> tuple[str, str]:
        column = self.columns[split["column"]]
        name = column.name if self.has_names else f"x{column.position}"
        if column.levels is not None:
            known, codes = len(column.levels), self.tree.levels[split["first_level"] : split["last_level"]].astype(int)
            levels = sorted(str(column.levels[code - 1]) for code in codes if code <= known)
            levels += ["(missing)"] * (len(codes) - len(levels))
            if len(levels) == 1:
                return f"{name} = {levels[0]}", f"{name} != {levels[0]}"
            return f"{name} in {{{', '.join(levels)}}}", f"{name} not in {{{', '.join(levels)}}}"
        if math.isinf(split["threshold"]):
            return f"{name} is not missing", f"{name} is missing"
        value = _format_threshold(float(split["threshold"]), column.origin)
        sides = [f"{name} <= {value}", f"{name} > {value}"]
        if split["saw_missing"]:
            sides[0 if split["missing_left"] else 1] += " or missing"
        return sides[0], sides[1]


def _format_weight(weight: float) -> str:
    return f"{weight:.0f}" if weight >= 100 else f"{weight:.3g}"


def _format_threshold(threshold: float, origin: int) -> str:
    """Return a threshold as text: in 12 digits, or in all of them where a timestamp would need more."""
    if origin:
        return str(origin + math.floor(threshold))  # only integers have an origin, and the floor divides them alike
    return f"{threshold:.12g}" if abs(threshold) < 1e9 else repr(threshold).removesuffix(".0")
