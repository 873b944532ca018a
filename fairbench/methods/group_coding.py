"""The coding of the groups that each part declares: a number for every group, or 1 for privileged and 0 otherwise.

A method is given a number for each group. Going inwards, the first part that handles only two groups gets 0 and 1, and
so does every part nested in it. A part that needs all the groups cannot run inside such a part.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fairbench.adapters.description import Description
from fairbench.core.errors import Unsupported
from fairbench.core.notes.cells import ShownTwoGroups
from fairbench.counts import LABEL
from fairbench.data.dataset import Dataset
from fairbench.methods.handover import Handover


@dataclass(frozen=True)
class GroupCoding:
    """The mapping from a dataset's group numbers to privileged (1) or unprivileged (0)."""

    attribute: str
    """The name of the sensitive attribute whose privileged group is coded as 1."""
    sides: tuple[int, ...] | None
    """For each group, 1 if it is privileged. None if the dataset does not say."""
    was_asked_for: bool
    """Whether the suite has the `groups` option."""

    @classmethod
    def of(cls, dataset: Dataset) -> Self | None:
        """Return a dataset's coding, or None if every part gets the same 0 and 1."""
        codes, two = dataset.group_codes, dataset.sensitive_features
        if codes is two or (two is not None and codes.name == two.name and codes.equals(two)):
            return None
        sides = np.zeros(codes.max() + 1, int)
        sides[codes] = 0 if two is None else two
        return cls(
            dataset.sensitive.columns[0], None if two is None else tuple(sides.tolist()), bool(dataset.grouped_by)
        )

    def admit(self, part: Description, handover: Handover) -> None:
        """Record in a part's handover which coding it gets. Raise `Unsupported` if it cannot have the one it needs."""
        handover.has_two_groups = part.group_coding == "two"
        if handover.has_two_groups and (part.fairness_aware or part.reads_group):
            if self.sides is None and self.was_asked_for:
                raise Unsupported(f"{part.name} knows two groups only, and {self.attribute} has no privileged value")
            handover.mark_as_two_sided()
        if part.group_coding == "many" and handover.is_inside_two_groups:
            raise cannot_reach(part)

    def for_part(self, groups: Any, handover: Handover) -> Any:
        """Recode the groups of one or more rows for the part that `admit` recorded in this handover."""
        if groups is None or not handover.has_two_groups or handover.is_inside_two_groups:
            return groups
        if self.sides is None:
            return None
        codes = np.asarray(groups)
        if codes.dtype.kind not in "iu" or (codes.size and not 0 <= codes.min() <= codes.max() < len(self.sides)):
            raise Unsupported("a wrapper handed on other groups than it was given, so they cannot be made two")
        if codes.ndim == 0:
            return self.sides[int(codes)]
        return pd.Series(np.array(self.sides, LABEL)[codes], getattr(groups, "index", None), name=self.attribute)


def cannot_reach(part: Description) -> Unsupported:
    many, two = "every group", "privileged-or-not"
    wanted, given = (many, two) if part.group_coding == "many" else (two, many)
    return Unsupported(f"{part.name} takes {wanted}, and the part around it gets and hands on {given}")


def two_sided_caveat(dataset: Dataset) -> ShownTwoGroups:
    first, (attribute, groups) = dataset.sensitive.iloc[:, 0], next(iter(dataset.attributes.items()))
    privileged = first[dataset.sensitive_features == 1].iloc[0]
    return ShownTwoGroups(first.name, privileged, attribute, len(groups.categories))
