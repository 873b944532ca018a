"""The settings that a `tune` tries: ranges, and the joint search of several parts."""

import math
from dataclasses import replace
from typing import Any

from fairbench.core.errors import InputError
from fairbench.methods.specs import Range, Tune
from fairbench.suite.schema import RangeTable, TuneTable, place

MAX_TUNE_SETTINGS = 1000


def read_range(name: str, raw: Any, tune: TuneTable) -> Range:
    with place(f"over: {name}"):
        ends = RangeTable.read(raw)
        if tune.trials is None:
            raise InputError("a range needs `trials`, the number of settings to draw")
        if not ends.low < ends.high or (ends.log and ends.low <= 0):
            raise InputError("low should be under high, and above 0 for a range in logarithms")
    return Range(ends.low, ends.high, ends.log)


def values_to_check(values: list[Any] | Range) -> list[Any]:
    return [values.low, values.high] if isinstance(values, Range) else values


def joined(tunes: list[Tune]) -> Tune:
    """Merge several `Tune`s of one method into one.

    They are searched together, so they must choose by the same rule.
    """
    if any(replace(tune, over={}) != replace(tunes[0], over={}) for tune in tunes):
        raise InputError(
            "the tuned parts of one method must agree on metric, accuracy_tolerance and all else but `over`"
        )
    settings = tunes[0].trials or math.prod(
        len(values_to_check(values)) for tune in tunes for values in tune.over.values()
    )
    if settings > MAX_TUNE_SETTINGS:
        raise InputError(f"tune would try {settings:,} settings in each cell; the limit is {MAX_TUNE_SETTINGS:,}")
    return replace(tunes[0], over={name: values for tune in tunes for name, values in tune.over.items()})
