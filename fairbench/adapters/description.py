"""The description of a part: what it takes and gives, and how to make another like it.

`Description` reads a part's own signatures and declarations. A library's adapter is a subclass that adds what the
library's parts do not declare. Libraries are recognised by module name, so an adapter is imported only when needed.
"""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from pkgutil import resolve_name
from typing import Any, cast, get_args

from fairbench.adapters.fit_call import FitCall
from fairbench.core.errors import InputError, Unsupported, listing, unknown
from fairbench.core.parameters import named_parameters, required_after
from fairbench.core.status import TARGET_KINDS
from fairbench.data.forms import FormName, form_named

GROUPS, WEIGHTS, SEED, DELAY = "sensitive_features", "sample_weight", "random_state", "delay"
UNITS, ORDER, VALIDATION = "row_units", "row_order", "validation_rows"
SEED_NAMES = (SEED, "seed")
LEARNING_METHODS = ("fit", "add_features", "learn_one", "test_then_train")
ANSWERING_METHODS = ("predict", "predict_one", "transform")
BINARY_ONLY, LABELS, NUMBER_ONLY = frozenset(["binary"]), frozenset(["binary", "classes"]), frozenset(["number"])
ANY_TARGET = LABELS | NUMBER_ONLY

# The first library among a class's ancestors decides, so those that build on scikit-learn come before it.
_ADAPTERS = {
    "aif360": "aif360:AIF360Part",
    "fairlearn": "fairlearn:FairlearnPart",
    "xgboost": "xgboost:XGBoostPart",
    "lightgbm": "lightgbm:LightGBMPart",
    "catboost": "catboost:CatBoostPart",
    "river": "river:RiverPart",
    "skorch": "skorch:SkorchPart",
    "sklearn": "scikit_learn:ScikitLearnPart",
    "torch": "pytorch:TorchPart",
}


@dataclass(frozen=True)
class Signature:
    """How one method takes the optional arguments, such as the groups, the weights and the seed."""

    keywords: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The keywords under which it takes each of them. A pipeline may have one for each step."""
    required: frozenset[str] = frozenset()
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """Further arguments, for every call."""


class Description:
    """A part, as its own signatures and `fairbench_` attributes describe it."""

    prepares_input = False
    """Whether the method `prepared` changes the input, in which case the part must be called through `calls`."""
    leaves_out_missing = False
    """Whether a row marks a missing value by lacking its key."""

    def __init__(self, part: Any) -> None:
        self.part = part
        self._signatures: dict[str, Signature] = {}

    @property
    def name(self) -> str:
        return str(getattr(self.part, "_fairbench_name", type(self.part).__name__))

    def has(self, method: str) -> bool:
        return hasattr(self.part, method)

    @property
    def is_batch(self) -> bool:
        return self.has("fit")

    @property
    def is_stream(self) -> bool:
        return self.has("learn_one") and self.has("predict_one")

    @property
    def is_learner(self) -> bool:
        return self.is_stream or (self.is_batch and self.has("predict"))

    @property
    def is_from_library(self) -> bool:
        return is_from_library(self.part)

    # What it takes.

    def signature(self, method: str) -> Signature:
        if method not in self._signatures:
            self._signatures[method] = self.read_signature(method)
        return self._signatures[method]

    def read_signature(self, method: str) -> Signature:
        bound = getattr(self.part, method)
        function = getattr(bound, "__func__", bound)
        named = named_parameters(function)
        keywords = {name: (name,) for name in (GROUPS, WEIGHTS, SEED, DELAY, UNITS, ORDER, VALIDATION) if name in named}
        if "w" in named:
            keywords.setdefault(WEIGHTS, ("w",))
        positional = 2 if method in LEARNING_METHODS else 1  # X and y, or X alone
        if function is not bound:
            positional += 1  # self
        required = required_after(function, positional)
        is_ours = method in (*LEARNING_METHODS, *ANSWERING_METHODS)
        if is_ours and (unknowns := required - {keyword for (keyword,) in keywords.values()}):
            raise Unsupported(
                f"{self.name}.{method} requires {listing(sorted(unknowns))}, and fairbench can give only "
                f"{GROUPS}, {WEIGHTS}, {SEED}, {UNITS}, {ORDER} and {VALIDATION}"
            )
        return Signature(keywords, frozenset(name for name, (keyword,) in keywords.items() if keyword in required))

    def takes(self, argument: str, *methods: str) -> bool:
        """Tell whether any of these methods exists and takes the argument."""
        return any(argument in self.signature(method).keywords for method in methods if self.has(method))

    @property
    def declared_input(self) -> FormName | None:
        form = getattr(self.part, "fairbench_input", None)
        if form is not None and form not in get_args(FormName):
            raise Unsupported(f"{self.name} declares an {unknown('fairbench_input', form, get_args(FormName))}")
        return cast(FormName | None, form)

    def input(self, streaming: bool) -> FormName:
        return self.declared_input or self.default_input(streaming)

    def default_input(self, streaming: bool) -> FormName:
        return "frame" if streaming else "numbers"

    @property
    def declared_targets(self) -> frozenset[str] | None:
        declared = getattr(self.part, "fairbench_targets", None)
        if declared is None:
            return None
        kinds = frozenset([declared] if isinstance(declared, str) else declared)
        for kind in kinds.difference(TARGET_KINDS):
            raise Unsupported(f"{self.name} declares an {unknown('fairbench_targets', kind, TARGET_KINDS)}")
        return kinds

    @property
    def targets(self) -> frozenset[str]:
        """The kinds of target that it takes."""
        return self.default_targets if self.declared_targets is None else self.declared_targets

    @property
    def default_targets(self) -> frozenset[str]:
        return BINARY_ONLY

    def predicts(self, kind: str) -> bool:
        """Tell whether it counts as a learner, on a dataset with this kind of target."""
        can_answer = self.is_stream or (self.is_batch and self.has("predict"))
        return self.is_learner or (kind == "number" and can_answer and kind in self.targets)

    @property
    def group_coding(self) -> str | None:
        """How it takes the groups: "two" for privileged-or-not, or "many". None if it has no use for them."""
        if getattr(type(self.part), "codes_its_own_groups", False):
            return None
        declared = getattr(self.part, "fairbench_groups", None)
        if declared not in (None, "two", "many"):
            raise Unsupported(f"{self.name} declares an {unknown('fairbench_groups', declared, ('two', 'many'))}")
        return declared or self.default_group_coding

    @property
    def default_group_coding(self) -> str | None:
        if self.members:
            codings = {member.group_coding for member in self.members}
            return next((coding for coding in ("two", "many") if coding in codings), None)
        return "two" if self.takes(GROUPS, *LEARNING_METHODS, *ANSWERING_METHODS) else None

    def prepared(self, X: Any, groups: Any) -> Any:
        """Return the input with the index and column names that the part's library needs."""
        return X

    def prepared_labels(self, y: Any) -> Any:
        """Return the training labels with the type that the part's library needs."""
        return y

    @property
    def most_levels(self) -> int | None:
        """The most levels that a column may have, in the input form "categories"."""
        return cast(int | None, getattr(self.part, "fairbench_most_levels", None))

    @property
    def why_no_weights(self) -> str:
        return str(getattr(self.part, "fairbench_why_no_weights", f"{self.name} takes no sample weights"))

    @property
    def splits_its_rows(self) -> bool:
        """Whether it holds out some of its training rows, and so must know their units and their order."""
        return any(self.takes(argument, "fit", "add_features") for argument in (UNITS, ORDER, VALIDATION))

    @property
    def needs_validation_rows(self) -> bool:
        """Whether it cannot be fitted unless someone else holds out rows for it."""
        return self.takes(VALIDATION, "fit")

    def fit(self, call: FitCall) -> Any:
        """Fit the part. An adapter overrides this so that its library's inner splits respect units and time order."""
        return self.part.fit(call.X, call.y, **call.keywords)

    def hands_input_to(self, parameter: str) -> bool:
        """Tell whether a learner given as this parameter gets the part's own input, not data derived from it."""
        return True

    # What it does.

    @property
    def members(self) -> "list[Description]":
        """The parts inside a library's wrapper, which do its learning."""
        return []

    @property
    def fairness_aware(self) -> bool:
        """Whether the groups shape what it learns."""
        inferred = (member.fairness_aware for member in self.members)
        own = not self.members and self.takes(GROUPS, "fit", "learn_one")
        return bool(getattr(self.part, "fairbench_fairness_aware", own or any(inferred)))

    @property
    def reads_group(self) -> bool:
        """Whether it decides by group."""
        inferred = (member.reads_group for member in self.members)
        own = not self.members and self.takes(GROUPS, *ANSWERING_METHODS)
        return bool(getattr(self.part, "fairbench_reads_group", own or any(inferred)))

    @property
    def has_own_cutoff(self) -> bool:
        """Whether its predictions, or those of a part inside it, differ from thresholding the scores."""
        return bool(getattr(self.part, "fairbench_own_cutoff", any(part.has_own_cutoff for part in self._inside)))

    @property
    def loses_cutoff(self) -> bool:
        """Whether it, or a part inside it, reads only the scores of a learner that has its own decision threshold."""
        return any(part.loses_cutoff or (self.answers_from_scores and part.has_own_cutoff) for part in self._inside)

    @property
    def _inside(self) -> "list[Description]":
        estimator = getattr(self.part, "estimator", None)
        return self.members or ([] if estimator is None else [describe(estimator)])

    @property
    def answers_from_scores(self) -> bool:
        """Whether a wrapper predicts from its learners' scores, rather than from their predicted labels."""
        return bool(getattr(self.part, "fairbench_own_cutoff", False))

    @property
    def reads_rows(self) -> bool:
        """Whether a selector looks at any values when it is fitted."""
        return bool(getattr(self.part, "fairbench_reads_rows", True))

    @property
    def may_rewrite(self) -> bool:
        """Whether a selector's `transform` might do more than pick columns."""
        return self.has("transform") and bool(getattr(self.part, "fairbench_rewrites", True))

    @property
    def model_size(self) -> float | None:
        if hasattr(self.part, "model_size_"):
            return cast(float | None, self.part.model_size_)
        return self.measured_size()

    def measured_size(self) -> float | None:
        """Measure the model's size: nodes for trees and forests, and coefficients for linear models."""
        if hasattr(self.part, "coef_"):
            return float(self.part.coef_.size + getattr(getattr(self.part, "intercept_", None), "size", 0))
        return None

    # How it is made.

    @classmethod
    def construct(cls, factory: Any, arguments: Mapping[str, Any], offers: Mapping[str, Any]) -> Any:
        """Call a class or function with the suite's arguments, plus any of the `offers` that its signature names.

        offers: the values that the harness can supply, such as the seed and the sensitive columns. The suite's
            arguments take precedence over them.
        """
        named = named_parameters(factory)
        return factory(**{name: value for name, value in offers.items() if name in named} | dict(arguments))

    @classmethod
    def import_backend(cls, factory: Any) -> None:
        """Import what the library would otherwise import while a part is being fitted, and timed."""

    @classmethod
    def can_hold(cls, learner: "Description") -> bool:
        """Tell whether this kind of wrapper can be built directly around this learner."""
        return True

    def configure(self, seed: int) -> None:
        """Fill in the settings that a new part leaves unset, such as a library's number of threads."""

    @property
    def can_be_cloned(self) -> bool:
        """Whether it follows a library's convention for making an unfitted copy."""
        return self.has("get_params")

    def parameters(self, deep: bool = False) -> dict[str, Any]:
        """Return the arguments that the part was built with, as far as it has kept them."""
        if self.has("get_params"):
            return {name: value for name, value in self.part.get_params().items() if deep or "__" not in name}
        named = named_parameters(cast(Any, type(self.part)))
        return {name: getattr(self.part, name) for name in named if hasattr(self.part, name)}

    def fresh_copy(self) -> Any:
        if not self.has("get_params"):
            return deepcopy(self.part)
        from sklearn.base import clone  # slow to import

        return clone(self.part)

    def rebuilt(self, changes: Mapping[str, Any]) -> Any:
        """Build a new part from this one's arguments, with the given changes."""
        if not self.has("get_params"):
            return type(self.part)(**deepcopy(self.parameters()) | dict(changes))
        copy = self.fresh_copy()
        if changes:
            copy.set_params(**changes)
        return copy

    def unset(self, offers: Mapping[str, Any]) -> dict[str, Any]:
        """Return those of the `offers` that an existing estimator has as parameters and has left at None."""
        return {name: offers[name] for name, value in self.parameters().items() if value is None and name in offers}

    def require_rebuildable(self) -> None:
        """Check that an estimator object can be rebuilt from its arguments, since each cell needs an unfitted one."""
        if self.can_be_cloned:
            return
        own, kind = self.parameters(), cast(Any, type(self.part))
        keeps_all = own.keys() == named_parameters(kind).keys()
        if not keeps_all or repr(describe(kind(**own)).parameters()) != repr(own):
            raise InputError(
                f"this {self.name} does not keep each argument unchanged under its own name, so no "
                "unfitted copy can be made; give its class as `use`, and the arguments beside it"
            )


def describe(part: Any) -> Description:
    """Return the description of a learner, a selector or a mitigation."""
    return adapter_for(part)(part)


def adapter_for(target: Any) -> type[Description]:
    """Return the `Description` class to use for a part, or for a part's class."""
    return _adapter_of_class(_class_of(target))


@cache
def _adapter_of_class(kind: Any) -> type[Description]:
    libraries = {base.__module__.partition(".")[0] for base in kind.__mro__}
    for library, adapter in _ADAPTERS.items():
        if library in libraries:
            return cast(type[Description], resolve_name(f"fairbench.adapters.{adapter}"))
    return Description


def is_from_library(target: Any) -> bool:
    """Tell whether a part or class belongs to a library that has an adapter. A user's subclass does not."""
    return _class_of(target).__module__.partition(".")[0] in _ADAPTERS


def _class_of(target: Any) -> Any:
    return target if isinstance(target, type) else type(target)


def inherits(part: Any, library: str, *names: str) -> bool:
    """Tell whether a part, or its class, inherits from one of a library's named classes."""
    return any(base.__name__ in names and base.__module__.startswith(library) for base in _class_of(part).__mro__)


def common_input(members: list[Description], streaming: bool) -> FormName:
    """Choose the input form for a wrapper that passes its input on unchanged.

    This is its members' form if they all agree. It is "frame" if they disagree, or if theirs is not a plain table of
    numbers, since a library's wrapper may not let that through.
    """
    forms = {member.input(streaming) if streaming or member.is_batch else "frame" for member in members}
    is_common = len(forms) == 1 and all(form_named(form).is_plain for form in forms)
    return forms.pop() if is_common else "frame"


def total_size(members: Any) -> float | None:
    sizes = [describe(member).model_size for member in members]
    return None if None in sizes else float(sum(size or 0 for size in sizes))
