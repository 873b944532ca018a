"""Calling a learner from any library in one way. The harness does so, and so should any wrapper.

Groups, weights and seeds go where the part's description says that it takes them, with the types of
`fairbench.validation`. What cannot work raises `fairbench.Unsupported`.

The examples use two rows: `X = pd.DataFrame({"income": [1.0, 9.0]})` and `y = [0, 1]`.
"""

from fairbench.calls.batch import (
    call,
    fit,
    fresh_copy,
    layers,
    model_size,
    predict,
    probabilities,
    require_groups,
    scores,
)
from fairbench.calls.stream import Row, Stream, is_stream_learner, rows

__all__ = [
    "Row",
    "Stream",
    "call",
    "fit",
    "fresh_copy",
    "is_stream_learner",
    "layers",
    "model_size",
    "predict",
    "probabilities",
    "require_groups",
    "rows",
    "scores",
]
