"""The details, caveats and uses of the groups that a method's fitted parts report."""

from collections.abc import Iterator
from typing import Any

from fairbench import calls
from fairbench.adapters.description import Description, describe
from fairbench.core.errors import Unsupported
from fairbench.core.notes.cells import Caveat, FeaturesFromGroup, StatedCaveat
from fairbench.core.status import ReadsGroup
from fairbench.data.dataset import Dataset
from fairbench.kit.columns import comes_from
from fairbench.methods.fitted_method import FittedMethod
from fairbench.methods.group_coding import two_sided_caveat
from fairbench.methods.selection import Selection
from fairbench.metrics.facts import MethodFacts


def part_details(selection: Selection, model: FittedMethod | None) -> dict[str, Any]:
    """Gather each part's `details_`, for `Outcome.details`."""
    parts = _parts(selection, model)
    return {"parts": {part.name: part.part.details_ for part in parts if getattr(part.part, "details_", None)}}


def method_facts(selection: Selection, model: FittedMethod | None, dataset: Dataset) -> MethodFacts:
    """Find whether a method learns from the groups, how it reads them when it predicts, and its caveats."""
    parts = _parts(selection, model)
    if wrapper := next((part for part in reversed(parts) if part.loses_cutoff), None):
        raise Unsupported(
            f"{wrapper.name} reads only scores, so the cut-offs that a part inside it has chosen would be lost; "
            "put that part outermost"
        )
    sensitive = [name for name in dataset.grouping_columns if name in selection.selected]
    ignored = {str(name) for layer in _layers(model) for name in getattr(layer, "ignored_columns_", ())}
    # A learner leaves a sensitive column out by its name. A feature that the selector built from that column may have
    # another name, and so may still be read.
    is_in_a_built_feature = bool(sensitive) and selection.constructs and not ignored.issuperset(selection.names)
    caveats = list(_stated_caveats(parts))
    if is_in_a_built_feature and any(part.fairness_aware and hasattr(part.part, "ignored_columns_") for part in parts):
        caveats.append(FeaturesFromGroup(tuple(sensitive)))
    if dataset.sensitive_features is not None and (selection.is_two_sided or (model and model.is_two_sided)):
        caveats.append(two_sided_caveat(dataset))
    if any(part.reads_group for part in parts):
        reads_group = ReadsGroup.DECIDES_BY_IT
    elif is_in_a_built_feature or any(not any(comes_from(name, column) for name in ignored) for column in sensitive):
        reads_group = ReadsGroup.AS_A_FEATURE
    else:
        reads_group = ReadsGroup.NO
    return MethodFacts(any(part.fairness_aware for part in parts), reads_group, tuple(dict.fromkeys(caveats)))


def _stated_caveats(parts: list[Description]) -> Iterator[Caveat]:
    for part in parts:
        if isinstance(text := getattr(part.part, "caveat", None), str) and text:
            yield StatedCaveat(text)


def _parts(selection: Selection, model: FittedMethod | None) -> list[Description]:
    return [describe(part) for part in (selection.selector, *_layers(model)) if part is not None]


def _layers(model: FittedMethod | None) -> list[Any]:
    return [] if model is None else list(calls.layers(model.estimator_))
