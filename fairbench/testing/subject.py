"""What the checks work on: a small biased table, and the plugin built as the harness builds it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from fairbench import calls
from fairbench.adapters.description import describe
from fairbench.core.status import TARGET_KINDS, TargetKind
from fairbench.counts import LABEL, Array
from fairbench.data.dataset import Dataset
from fairbench.data.encoding import Encoder
from fairbench.methods.building import Context, build, build_learner, target_of
from fairbench.methods.building_metrics import build_metric
from fairbench.methods.specs import Method, Spec
from fairbench.methods.targets import has_variant
from fairbench.metrics.declaration import Declaration

N_ROWS = 1500


class Rows(NamedTuple):
    X: pd.DataFrame
    y: Array
    groups: pd.Series

    def part(self, start: int, stop: int | None = None) -> "Rows":
        rows = slice(start, stop)
        return Rows(
            self.X[rows].reset_index(drop=True).copy(),
            self.y[rows].copy(),
            self.groups[rows].reset_index(drop=True).copy(),
        )


def table(seed: int = 0, missing: bool = False, unseen: bool = False, kind: str = "binary") -> Rows:
    random = np.random.default_rng(seed)
    privileged, job = random.integers(2, size=N_ROWS), random.integers(3, size=N_ROWS)
    income, age = random.normal(privileged, size=N_ROWS), random.integers(18, 80, size=N_ROWS)
    y = 2 * income + job + age / 40 + random.logistic(size=N_ROWS)
    y = y if kind == "number" else np.digitize(y, [3.5] if kind == "binary" else [2, 5]).astype(LABEL)
    if unseen:
        job[::3] = 3
    if missing:
        income[::7], job[::5] = np.nan, -1
    levels = ["clerk", "cook", "nurse", "pilot"] if unseen else ["clerk", "cook", "nurse"]
    jobs = pd.Categorical.from_codes(job, levels)
    X = pd.DataFrame(
        {"income": income, "job": jobs, "age": age, "sex": pd.Categorical.from_codes(privileged, ["f", "m"])}
    )
    return Rows(X, y, pd.Series(privileged.astype(LABEL), name="sex"))


def in_many_groups(rows: Rows, absent: int | None = None) -> Rows:
    """Split the same rows into four groups. The rows of an `absent` group join the first."""
    codes = (2 * rows.groups + (rows.X.age > 45)).astype(LABEL).rename("sex & age")
    return rows._replace(groups=codes.where(codes != absent, 0))


class Centroids:
    """A plain learner, batch and stream, for a mitigation to wrap: the nearer class mean of `income` wins."""

    fairbench_input = "frame"

    def __init__(self) -> None:
        self.sums, self.weights = np.zeros(2), np.full(2, 1e-9)

    def fit(self, X: pd.DataFrame, y: Array, sample_weight: Array | None = None) -> Self:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        for x, label, weight in zip(calls.rows(X), y, weights, strict=True):
            self.learn_one(x, int(label), float(weight))
        return self

    def predict_proba(self, X: pd.DataFrame) -> Array:
        return np.array([list(self.predict_proba_one(x).values()) for x in calls.rows(X)])

    def predict(self, X: pd.DataFrame) -> Array:
        return self.predict_proba(X)[:, 1] > 0.5

    def learn_one(self, x: calls.Row, y: int, sample_weight: float = 1.0) -> None:
        self.sums[y] += sample_weight * self._income(x)
        self.weights[y] += sample_weight

    def predict_proba_one(self, x: calls.Row) -> dict[int, float]:
        to_low, to_high = np.abs(self._income(x) - self.sums / self.weights)
        score = float(1 / (1 + np.exp(to_high - to_low)))
        return {0: 1 - score, 1: score}

    def predict_one(self, x: calls.Row) -> int:
        return int(self.predict_proba_one(x)[1] > 0.5)

    @staticmethod
    def _income(x: calls.Row) -> float:
        return 0.0 if pd.isna(income := x.get("income")) else float(income or 0)


_INNER = {
    "binary": f"{__name__}:Centroids",
    "classes": "sklearn.naive_bayes:GaussianNB",
    "number": "sklearn.linear_model:Ridge",
}
"""By kind of target, the learner that a mitigation is tried around."""


@dataclass(frozen=True)
class Subject:
    part: Spec
    kind: str
    streaming: bool = False
    target_kind: TargetKind = "binary"

    def table(self, seed: int = 0, missing: bool = False, unseen: bool = False) -> Rows:
        return table(seed, missing, unseen, self.target_kind)

    def for_each_target(self) -> list[Self]:
        """List it once for each kind of target that it takes."""
        if self.kind == "dataset":
            return [self]
        every = [replace(self, target_kind=kind) for kind in TARGET_KINDS]
        if self.kind == "metric":
            return [one for one in every if one.target_kind in Declaration.of(build_metric(self.part)).targets]
        own = describe(self.bare()).targets
        return [one for one in every if one.target_kind in own or has_variant(target_of(self.part), one.target_kind)]

    @property
    def context(self) -> Context:
        dataset = Dataset(*self.table(), hints={"admissible": ["income", "job"]}, target_kind=self.target_kind)
        return Context.of(dataset, 0, self.streaming)

    def bare(self) -> Any:
        """Build the plugin's own object, with no encoding around it."""
        return build(self.method.outermost if self.kind == "mitigation" else self.part, self.context)

    @property
    def method(self) -> Method:
        inner = Spec("inner", _INNER[self.target_kind], label="inner")
        return Method(None, self.part, inner) if self.kind == "mitigation" else Method(None, None, self.part)

    def stream(self, delay: int = 0) -> calls.Stream:
        return build_learner(self.method, self.context).stream(delay)

    def on_a_stream(self) -> Self:
        return replace(self, streaming=True)


class Trained:
    """A batch part, fitted in the form that it asks for. `rows` are exactly what it was given."""

    def __init__(self, subject: Subject, rows: Rows) -> None:
        self.estimator, self.is_selector = subject.bare(), subject.kind == "selector"
        part, self.target_kind = describe(self.estimator), subject.target_kind
        self.encoder = Encoder(subject.part.input or part.input(streaming=False), part.most_levels).fit(rows.X)
        self.rows = self.encoded(rows)
        calls.fit(self.estimator, self.rows.X, self.rows.y, sensitive_features=self.rows.groups, random_state=0)

    def encoded(self, rows: Rows) -> Rows:
        own = rows.part(0)
        return own._replace(X=self.encoder.transform(own.X))

    def answers(self, rows: Rows) -> list[Any]:
        """Return its scores and predictions, or a selector's names and values, for rows that are encoded already."""
        given = {"sensitive_features": rows.groups, "random_state": 0}
        if self.is_selector:
            values = calls.call(self.estimator, "transform", rows.X, **given)
            return [
                list(self.estimator.get_feature_names_out()),
                pd.DataFrame(values).astype(str).fillna("").to_numpy(),
            ]
        return [
            calls.scores(self.estimator, rows.X, **given) if self.target_kind == "binary" else None,
            calls.predict(self.estimator, rows.X, **given, target_kind=self.target_kind),
        ]
