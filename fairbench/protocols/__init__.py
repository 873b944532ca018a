"""Protocols: each turns a method, a dataset, a seed and a fold into an outcome."""

from fairbench.protocols.base import Protocol
from fairbench.protocols.batch import Holdout, KFold
from fairbench.protocols.feature_stream import FeatureStream
from fairbench.protocols.prequential import Prequential
from fairbench.protocols.transfer import Transfer

PROTOCOLS: dict[str, type[Protocol]] = {
    kind.name: kind for kind in (Holdout, KFold, Prequential, FeatureStream, Transfer)
}
