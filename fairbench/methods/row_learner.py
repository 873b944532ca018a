"""Calling a learner one row at a time, with each row encoded on its way."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fairbench import calls
from fairbench.methods.handover import Handover
from fairbench.methods.inputs import RowInput
from fairbench.methods.wrapper_input import WrapperInput


class RowsEncoded:
    """A stream learner whose rows are encoded on their way to it."""

    def __init__(self, stream: calls.Stream, rows: RowInput, inner: Handover) -> None:
        self.stream, self.rows, self.inner = stream, rows, inner

    def learn_one(
        self, x: calls.Row, y: int, sensitive_features: int | None = None, sample_weight: float | None = None
    ) -> None:
        self._call(self.stream.learn_one, x, y, sensitive_features, sample_weight, learning=True)

    def predict_one(self, x: calls.Row, sensitive_features: int | None = None) -> Any:
        return self._call(self.stream.predict_one, x, sensitive_features)

    def predict_proba_one(self, x: calls.Row, sensitive_features: int | None = None) -> dict[int, float]:
        return dict(self._call(partial(probabilities, self.stream), x, sensitive_features))

    def _call(self, method: Callable[..., Any], x: calls.Row, *others: Any, learning: bool = False) -> Any:
        encoded, given = self.rows.encode(x, learning)
        if not self.inner.is_read:
            return method(encoded, *others)
        if given:
            given.remember()
        with self.inner.providing(given):
            return method(encoded, *others)


def probabilities(stream: calls.Stream, x: calls.Row, group: int | None) -> dict[int, float]:
    if stream.target_kind == "classes":
        return stream.probabilities_one(x, group)
    if (score := stream.score_one(x, group)) is None:
        raise NotImplementedError("the learner gives no probabilities")
    return {0: 1 - score, 1: score}


def each_row(ask: Callable[..., Any], given: WrapperInput) -> list[Any]:
    groups = [None] * len(given.handed) if given.groups is None else given.groups.tolist()
    return [ask(x, group) for x, group in zip(calls.rows(given.handed), groups, strict=True)]
