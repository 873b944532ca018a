"""One run of one method on one dataset, as a suite asks for it."""

from dataclasses import dataclass
from typing import Any

from fairbench.methods.specs import Method, Spec
from fairbench.protocols.base import Protocol
from fairbench.standard.editions import Track


@dataclass(frozen=True, slots=True)
class Cell:
    """One dataset, protocol, method, seed and fold, with the metrics to score it by."""

    dataset: Spec
    protocol_label: str
    protocol: Protocol
    method: Method
    seed: int
    fold: int
    metrics: tuple[Spec, ...]
    data_seed: int | None
    """The seed, if the dataset is drawn anew for each."""
    protocol_is_labelled: bool
    track: Track | None = None
    """The track of the standard benchmark that it belongs to, if the suite has the key `benchmark`."""
    has_usual_metrics: bool = False
    """Whether the suite names no metrics. `metrics` then holds the defaults for a binary target, until the dataset has
    been loaded and its kind of target is known."""

    def __str__(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.names.items())

    @property
    def names(self) -> dict[str, Any]:
        """The columns that identify this cell in the results."""
        labels = {"dataset": self.dataset.label, "protocol": self.protocol_label, "method": self.method.label}
        return labels | {"seed": self.seed, "fold": self.fold}
