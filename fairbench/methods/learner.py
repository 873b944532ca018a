"""`EncodedLearner`, which wraps a learner and encodes its input in the form that it declares."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, update_wrapper
from types import MethodType
from typing import Any, Self, cast

import numpy as np

from fairbench import calls, validation
from fairbench.adapters.description import GROUPS, ORDER, UNITS, WEIGHTS, describe
from fairbench.calls.checking import NO_GROUPS
from fairbench.core.errors import Unsupported
from fairbench.core.status import TargetKind
from fairbench.counts import Array
from fairbench.data.forms import FormName, form_named
from fairbench.data.splits import RowLinks
from fairbench.data.targets import BINARY, Target
from fairbench.methods import sharing
from fairbench.methods.group_coding import GroupCoding
from fairbench.methods.handover import Handover
from fairbench.methods.inputs import BatchInput, RowInput
from fairbench.methods.row_learner import RowsEncoded, each_row, probabilities
from fairbench.methods.wrapper_input import WrapperInput

ROWS_OF_A_SAMPLE = 500
_OTHER_METHODS_ON_FRAMES = ("decision_function", "predict_log_proba", "transform", "apply")
_WITHHELD = ("partial_fit", "fit_transform", "fit_predict", "learn_many", "feature_names_in_")


def _offered_if(check: Callable[[Any], bool]) -> Callable[[Callable[..., Any]], Any]:
    """Make a method exist only for those objects that pass the check."""

    def decorate(method: Callable[..., Any]) -> property:
        def get(learner: Any) -> Any:
            if not check(learner):
                raise AttributeError(method.__name__)
            return MethodType(method, learner)

        return property(get, doc=method.__doc__)

    return decorate


_if_stream = _offered_if(lambda learner: learner.description.is_stream)


class EncodedLearner:
    """A learner that takes the dataset's columns, or a wrapper's encoding of them, and passes them on in its own form.

    It is a batch learner: one that learns by rows makes one pass. It is a stream learner if the one inside is.
    Wrappers ask with `hasattr` what a learner can do, so the optional methods exist only where they would work.

    make: gives the learner inside, unfitted.
    form: the form that the suite has chosen, in place of the declared one.
    inner: the `Handover` in which this learner's input is kept for any learners inside it. Its `outer` keeps the input
        of the wrapper around this learner.
    coding: how to reduce the dataset's group numbers to privileged-or-not, for a learner that takes only two groups.
    target: the dataset's kind of target.
    """

    codes_its_own_groups = True

    def __init__(
        self,
        make: Callable[[], Any],
        form: FormName | None,
        seed: int,
        inner: Handover,
        coding: GroupCoding | None = None,
        target: Target = BINARY,
    ) -> None:
        self.fairbench_input: FormName = "frame"
        """The form in which it is handed its rows."""
        self._make, self._form, self._seed, self._inner = make, form, seed, inner
        self._coding, self._target = coding, target
        self._changes: dict[str, Any] = {}
        self._start()

    def _start(self) -> None:
        made = self._make()
        self.bare = describe(made).rebuilt(self._changes) if self._changes else made
        self.description = describe(self.bare)
        self._fairbench_name = self.description.name
        self._frames: BatchInput | None = None
        self._stream: calls.Stream | None = None
        self._kind: TargetKind | None = self._target.kind
        """The kind of labels that it is fitted on. None if a wrapper made labels of its own, such as residuals."""
        self._receipt: sharing.Receipt | None = None
        vars(self).pop("estimator_", None)
        self._is_admitted = False

    def coded(self, groups: Any) -> Any:
        """Convert the groups that this object is given to the coding that the learner takes."""
        if self._coding is None:
            return groups
        if not self._is_admitted:  # only now, since the wrapper around it is built after it is
            self._coding.admit(self.description, self._inner)
            self._is_admitted = True
        return self._coding.for_part(groups, self._inner)

    def form(self, streaming: bool) -> FormName:
        """Return the input form that the learner wants.

        One that learns only by rows encodes them itself, as they come.
        """
        if not streaming and not self.description.is_batch:
            return "frame"
        return self._form or self.description.input(streaming)

    def inherit(self, form: FormName) -> None:
        """Take the form that the suite has chosen for the wrapper, unless this learner has one of its own."""
        if self.description.declared_input is None:
            self._form = self._form or form

    def settle_for(self, form: FormName) -> None:
        """Use the wrapper's form if this learner can take it with nothing lost, so that the columns stay the same."""
        own, offered = form_named(self.form(streaming=False)), form_named(form)
        if offered.is_plain_version_of(own) or (own.categories == "native" and offered.is_encoded):
            self._form = form

    def __getattr__(self, name: str) -> Any:
        """Look any other attribute up in the learner, unless it would bypass the encoding or show its columns."""
        is_withheld = name.startswith("__") or name in vars(EncodedLearner) or name in _WITHHELD
        if is_withheld or "description" not in vars(self):
            raise AttributeError(name)
        if name in _OTHER_METHODS_ON_FRAMES and self.description.has(name):
            return update_wrapper(partial(self._ask, name), getattr(self.bare, name), ["__name__"], [])
        return getattr(self.bare, name)

    def __setattr__(self, name: str, value: Any) -> None:
        """Set the attribute on the learner if it has it, since a wrapper may change a parameter in this way."""
        is_ours = name.startswith(("_", "fairbench_")) or name in ("bare", "description", "estimator_")
        if is_ours or "description" not in vars(self) or not hasattr(self.bare, name):
            super().__setattr__(name, value)
        else:
            setattr(self.bare, name, value)
            if name in self.description.parameters():
                self._changes = self._changes | {name: value}

    @property
    def _goes_on_learning(self) -> bool:
        return "estimator_" in vars(self) and getattr(self.bare, "warm_start", False) is True

    @property
    def fairbench_fairness_aware(self) -> bool:
        return self.description.fairness_aware

    @property
    def fairbench_reads_group(self) -> bool:
        return self.description.reads_group

    @property
    def fairbench_why_no_weights(self) -> str:
        return self.description.why_no_weights

    @property
    def _has_binary_labels(self) -> bool:
        return self._kind == "binary"

    @property
    def classes_(self) -> Any:
        if self._kind == "classes" and (self._answers_by_rows or not hasattr(self.bare, "classes_")):
            return np.arange(self._target.n_classes)
        return np.array([0, 1]) if self._has_binary_labels else self.bare.classes_

    # In a batch.

    @property
    def fit(self) -> Callable[..., Self]:
        """The `fit` method. It names `sample_weight` only if the learner takes weights, as ensembles look for that."""
        part = self.description
        return self._fit if part.takes(WEIGHTS, "fit" if part.is_batch else "learn_one") else self._fit_unweighted

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        sensitive_features: Any = None,
        row_units: Any = None,
        row_order: Any = None,
    ) -> Self:
        if not self._goes_on_learning:
            if "estimator_" in vars(self):
                self._start()
            self._frames = BatchInput(self.form(streaming=False), self._outer, self.description.most_levels)
        self._kind = self._kind_of(y)
        given = self._encoded(X, sensitive_features, "fit" if self.description.is_batch else "learn_one")
        given = replace(given, links=RowLinks(row_units, row_order) or self._links_of(X))
        optional = {GROUPS: given.groups, WEIGHTS: None if sample_weight is None else np.asarray(sample_weight)}
        with self._inner.providing(given):
            if self.description.is_batch:
                self._fit_or_share(given, np.asarray(y), optional)
            else:
                self._row_stream(after=given).test_then_train(given.handed, np.asarray(y), **optional)
        self.estimator_ = self.bare
        return self

    def _kind_of(self, y: Any) -> TargetKind | None:
        if self._target.kind == "binary":
            return "binary" if validation.is_binary(y) else None
        is_whole = np.ndim(y) == 1 and np.asarray(y).dtype.kind in "biu" and np.min(y) >= 0
        return self._target.kind if is_whole or (self._target.kind == "number" and np.ndim(y) == 1) else None

    def _fit_unweighted(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        row_units: Any = None,
        row_order: Any = None,
        **refused: Any,
    ) -> Self:
        return self._fit(
            X, y, sensitive_features=sensitive_features, row_units=row_units, row_order=row_order, **refused
        )

    def _links_of(self, X: Any) -> RowLinks:
        """Look up the units and the order of rows that a wrapper has passed on without them."""
        part, outer = self.description, self._outer.given
        if not self._inner.rows_are_linked or not (part.splits_its_rows or self._inner.is_read):
            return RowLinks()
        links = outer.links_of(X) if isinstance(outer, WrapperInput) else RowLinks()
        if part.splits_its_rows and not links:
            raise Unsupported(
                f"{part.name} holds out some of its training rows, which are dated or come in units; the wrapper "
                f"around it changes the rows and does not pass on {UNITS} and {ORDER}"
            )
        return links

    def _fit_or_share(self, given: WrapperInput, y: Array, optional: dict[str, Any]) -> None:
        fit = partial(self._fit_batch, given, y, optional)
        if self._inner.is_read:  # it is a wrapper, and each learner inside it shares its own fit
            return fit()
        part, links = self.description, given.links if self.description.splits_its_rows else None
        inputs = self._as_seen(given, "fit"), y, optional[WEIGHTS], links
        fitted, self._receipt = sharing.fit_once(self.bare, inputs, fit, partial(self._sample_answers, given))
        self.bare, self.description = fitted, part if fitted is self.bare else describe(fitted)

    def _as_seen(self, given: WrapperInput, *methods: str) -> tuple[Any, ...]:
        """Return what these methods of the learner would be given, as a key for sharing between cells.

        It holds the rows and the seed, and the groups only if one of the methods takes them.
        """
        groups = given.groups if self.description.takes(GROUPS, *methods) else None
        return methods, given.handed if given.matrix is None else given.matrix, groups, self._seed

    def _sample_answers(self, given: WrapperInput, learner: Any) -> Any:
        X, groups = given.for_the_part(deep=False)[:ROWS_OF_A_SAMPLE].copy(), given.groups
        others = {GROUPS: None if groups is None else groups[:ROWS_OF_A_SAMPLE], "random_state": self._seed}
        if self._has_binary_labels and (scores := calls.scores(learner, X, **others)) is not None:
            return scores
        return np.asarray(calls.call(learner, "predict", X, **others))

    def _answer(self, ask: Callable[..., Any], given: WrapperInput, *methods: str) -> Any:
        """Get the predictions or the scores of a batch. `ask` is the function of `calls` that uses these methods."""

        def asked() -> Any:
            X = given.for_the_part(self._inner.is_read)
            return ask(self.bare, X, sensitive_features=given.groups, random_state=self._seed)

        return sharing.answer_once(self.bare, self._receipt, self._as_seen(given, *methods), asked)

    def _fit_batch(self, given: WrapperInput, y: Array, optional: dict[str, Any]) -> None:
        X, links = given.for_the_part(self._inner.is_read), given.links
        try:
            calls.fit(
                self.bare, X, y, **optional, random_state=self._seed, row_units=links.units, row_order=links.order
            )
        except ValueError as error:
            if "negative" not in str(error).lower() or form_named(self.form(streaming=False)).numbers != "standardised":
                raise
            advice = 'It was given standardised numbers; try options = { input = "non-negative" }'
            raise ValueError(f"{str(error).rstrip('.')}. {advice}") from error

    def predict(self, X: Any, sensitive_features: Any = None) -> Any:
        if self._kind is None:
            return self._ask("predict", X, sensitive_features=sensitive_features)
        return self._predictions(self._encoded(X, sensitive_features, "predict"))

    @_offered_if(
        lambda self: self._gives_row_scores if self._answers_by_rows else self.description.has("predict_proba")
    )
    def predict_proba(self, X: Any, sensitive_features: Any = None) -> Any:
        if self._kind == "classes":
            return self._probabilities(self._encoded(X, sensitive_features, "predict_proba"))
        if not self._has_binary_labels:
            return self._ask("predict_proba", X, sensitive_features=sensitive_features)
        scores = self._scores(self._encoded(X, sensitive_features, "predict_proba"))
        if scores is None:
            raise Unsupported(f"{self.description.name} gives no scores")
        return np.column_stack([1 - scores, scores])

    @_offered_if(lambda self: self.description.has("score"))
    def score(self, X: Any, y: Any, sample_weight: Any = None, sensitive_features: Any = None) -> float:
        """Return the accuracy or R², through this object, so that the learner's `predict` gets the groups."""
        return self._target.performance(np.asarray(y), self.predict(X, sensitive_features), sample_weight)

    def scores_and_predictions(self, X: Any, sensitive_features: Any) -> tuple[Array | None, Array]:
        """Return the scores and the predictions, encoding the rows only once."""
        given = self._encoded(X, sensitive_features, "predict")
        scores, predictions = self._scores(given) if self._has_binary_labels else None, self._predictions(given)
        self._target.check_predictions(predictions)
        return scores, predictions

    def _predictions(self, given: WrapperInput) -> Array:
        with self._inner.providing(given):
            if self._answers_by_rows and not self._would_steer_by_rows:
                return np.array(each_row(self._row_stream(after=given).predict_one, given), self._target.dtype)
            predict = partial(calls.predict, target_kind=self._kind or self._target.kind)
            return cast(Array, self._answer(predict, given, "predict"))

    def _probabilities(self, given: WrapperInput) -> Array:
        """Return the probabilities of the `classes_`, for a target of many."""
        classes = np.asarray(self.classes_, int)  # a wrapper may have made its own, such as one for each group
        with self._inner.providing(given):
            if self._answers_by_rows:
                by_row = each_row(self._row_stream(after=given).probabilities_one, given)
                return np.array([[one.get(number, 0.0) for number in classes.tolist()] for one in by_row])
            found = self._answer(partial(calls.probabilities, n_classes=classes.max() + 1), given, "predict_proba")
        return np.asarray(found[:, classes])

    def _scores(self, given: WrapperInput) -> Array | None:
        with self._inner.providing(given):
            if self._answers_by_rows:
                scores = each_row(self._row_stream(after=given).score_one, given)
                return None if None in scores else np.array(scores)
            return cast(Array | None, self._answer(calls.scores, given, "predict_proba", "decision_function"))

    def _ask(self, method: str, X: Any, *others: Any, sensitive_features: Any = None, **keywords: Any) -> Any:
        given = self._encoded(X, sensitive_features, method)
        with self._inner.providing(given):
            optional = {GROUPS: given.groups, "random_state": self._seed, **keywords}
            return calls.call(self.bare, method, given.for_the_part(self._inner.is_read), *others, **optional)

    def _encoded(self, X: Any, groups: Any, method: str) -> WrapperInput:
        part = self.description
        if self._frames is None:
            if self._stream is None:
                raise ValueError(f"this {part.name} has not been fitted")
            self._frames = BatchInput("frame", self._outer)
        is_learning = method in ("fit", "learn_one")
        depends_on_groups = part.fairness_aware if is_learning else part.reads_group
        wanted = depends_on_groups or self._inner.is_read or part.takes(GROUPS, method)
        given = self._frames.encode(X, groups, wanted)
        outer = self._outer.given
        are_lost = given.groups is None and isinstance(outer, WrapperInput) and outer.groups is not None
        if are_lost and depends_on_groups and part.takes(GROUPS, method):
            raise Unsupported(f"{part.name} {NO_GROUPS}")
        return replace(given, groups=self.coded(given.groups)) if self._coding else given

    @property
    def _outer(self) -> Handover:
        return self._inner.outer or Handover()

    # On a stream.

    @property
    def _answers_by_rows(self) -> bool:
        return self._stream is not None or not self.description.is_batch

    @property
    def _would_steer_by_rows(self) -> bool:
        """Whether a batch of rows should go to the learner's `predict`, although it has been fed rows one by one.

        A learner with cut-offs of its own may move them in `predict_one`, so test rows would change the model. Its
        `predict` moves nothing, and can be used if it exists and the stream's rows are not encoded.
        """
        return self.description.is_batch and self.description.has_own_cutoff and self.form(streaming=True) == "frame"

    @property
    def _gives_row_scores(self) -> bool:
        may_have_scores = self._stream is None or self._stream.gives_scores or self._kind == "classes"
        return self.description.has("predict_proba_one") and may_have_scores

    @property
    def _takes_blocks(self) -> bool:
        return self.description.has("test_then_train") and self.fairbench_input == self.form(streaming=True) == "frame"

    def _row_stream(self, after: WrapperInput | None = None) -> calls.Stream:
        """Return the `Stream` that feeds rows to the learner.

        after: the batch that the rows come from, if any. Its original values have already been restored.
        """
        if self._stream is None:
            form = self.form(streaming=True)
            if "estimator_" in vars(self) and form != "frame":
                raise Unsupported(f"{self.description.name} was fitted on a batch, and its rows are encoded otherwise")
            stream = calls.Stream(self.bare, random_state=self._seed, target_kind=self._target.kind)
            if form != "frame" or (after is None and self.fairbench_input != "frame"):
                rows = RowInput(form, self._inner if after else self._outer)
                stream = calls.Stream(RowsEncoded(stream, rows, self._inner), target_kind=self._target.kind)
            self._stream, self.estimator_ = stream, self.bare
        return self._stream

    def stream(self, delay: int) -> calls.Stream:
        """Return the `Stream` that feeds rows to the learner, with labels that arrive `delay` rows late."""
        stream = self._row_stream()
        if stream.delay != delay:
            stream = self._stream = calls.Stream(stream.learner, delay, self._seed, self._target.kind)
        return stream

    @_if_stream
    def learn_one(
        self, x: calls.Row, y: int, sensitive_features: int | None = None, sample_weight: float | None = None
    ) -> None:
        self._row_stream().learn_one(x, y, self.coded(sensitive_features), sample_weight)

    @_if_stream
    def predict_one(self, x: calls.Row, sensitive_features: int | None = None) -> Any:
        return self._row_stream().predict_one(x, self.coded(sensitive_features))

    @_offered_if(lambda self: self._gives_row_scores)
    def predict_proba_one(self, x: calls.Row, sensitive_features: int | None = None) -> dict[int, float]:
        return probabilities(self._row_stream(), x, self.coded(sensitive_features))

    @_offered_if(lambda self: self._takes_blocks)
    def test_then_train(
        self, X: Any, y: Any, sensitive_features: Any = None, sample_weight: Any = None, delay: int = 0
    ) -> tuple[Array, Array | None]:
        return self.stream(delay).test_then_train(
            X, y, sensitive_features=self.coded(sensitive_features), sample_weight=sample_weight
        )

    # What scikit-learn and river ask of a learner that they copy.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return self.description.parameters(deep)

    def set_params(self, **parameters: Any) -> Self:
        if parameters:
            self._changes = self._changes | parameters
            if self._goes_on_learning:
                self.bare.set_params(**parameters)
            else:
                self._start()
        return self

    def __sklearn_clone__(self) -> "EncodedLearner":
        copy = EncodedLearner(self._make, self._form, self._seed, self._inner, self._coding, self._target)
        copy.fairbench_input = self.fairbench_input
        return copy.set_params(**self._changes)

    def clone(self) -> "EncodedLearner":
        return self.__sklearn_clone__()

    def __sklearn_is_fitted__(self) -> bool:
        return "estimator_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from fairbench.adapters.scikit_learn import learner_tags  # only scikit-learn asks

        return learner_tags(is_regressor=self._target.kind == "number")

    def __repr__(self) -> str:
        return f"EncodedLearner({self.bare!r})"
