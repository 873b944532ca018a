"""LightGBM's scikit-learn interface."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from functools import cache
from typing import Any

import lightgbm
import numpy as np

from fairbench.adapters.boosting import Booster
from fairbench.adapters.fit_call import FitCall
from fairbench.core.errors import InputError
from fairbench.core.parameters import named_parameters


class LightGBMPart(Booster):
    """`LGBMClassifier` or `LGBMRegressor`."""

    seed_names = ("random_state", "seed", "random_seed")
    thread_names = ("n_jobs", "num_threads", "num_thread", "nthread", "nthreads")
    early_stopping_names = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")
    refused_in_names = r'[\[\]{}",:\s]'  # it would itself turn a space into _, and then find two names alike

    def configure(self, seed: int) -> None:
        super().configure(seed)
        self.set_unless_given(("verbosity", "verbose"), -1)

    def validation_keywords(self, validation: FitCall) -> dict[str, Any]:
        weights = {"eval_sample_weight": None if validation.weights is None else [validation.weights]}
        if "eval_X" in named_parameters(type(self.part).fit):  # from 4.7, which deprecates `eval_set`
            return {"eval_X": validation.X, "eval_y": validation.y, **weights}
        return {"eval_set": [(validation.X, validation.y)], **weights}

    def refuse_ignored_parameters(self) -> None:
        super().refuse_ignored_parameters()
        usual = {name: parameter.default for name, parameter in named_parameters(lightgbm.LGBMModel).items()}
        given = {name: value for name, value in self.parameters().items() if isinstance(value, str | int | float)}
        stated = [name for name, value in given.items() if value != usual.get(name)]
        for name, reason in [*_overruled(tuple(given.items())), *_switched_off(given)]:
            if name in stated:
                raise InputError(f"{self.name} would ignore {name}, {reason}")

    def ignores(self, name: str, value: Any) -> bool:
        return _is_unknown(name)

    def measured_size(self) -> float | None:
        return float(sum(2 * tree["num_leaves"] - 1 for tree in self.part.booster_.dump_model()["tree_info"]))


@cache
def _is_unknown(name: str) -> bool:
    """Tell whether LightGBM calls this name unknown. Its log is its only public list of names and their aliases."""
    if name in ("verbosity", "verbose"):
        return False
    with redirect_stdout(io.StringIO()) as log, suppress(Exception):  # it may well refuse the value
        rows = lightgbm.Dataset(np.eye(2), [0, 1])
        lightgbm.train({"verbosity": 0, "num_threads": 1, name: "1"}, rows, num_boost_round=1)
    return f"Unknown parameter: {name}" in log.getvalue()


@cache
def _overruled(given: tuple[tuple[str, Any], ...]) -> list[tuple[str, str]]:
    """List the parameters that LightGBM says it would ignore, because one is set under another of its names."""
    quiet = {name: value for name, value in given if not name.startswith(("verbos", "early_stop"))}
    with redirect_stdout(io.StringIO()) as log, suppress(Exception), warnings.catch_warnings(action="ignore"):
        lightgbm.train(quiet | {"verbosity": 0, "num_iterations": 1}, lightgbm.Dataset(np.eye(2), [0, 1]))
    found = re.findall(r"(\w+) is set(?: with (\w+))?=\S+ (\w+)=\S+ will be ignored", log.getvalue())
    return [(ignored, f"which is another name for {alias or name}; set only that") for name, alias, ignored in found]


def _switched_off(given: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the parameters that have no effect, since another one has switched off what they are for."""
    modes = {given.get(name) for name in ("boosting_type", "boosting", "boost", "data_sample_strategy")}
    if not (given.get("subsample_freq") or given.get("bagging_freq")):
        shares = ("subsample", "bagging_fraction", "sub_row", "bagging", "pos_bagging_fraction", "neg_bagging_fraction")
        yield from ((name, "since subsample_freq is 0; set that to 1") for name in shares if given.get(name, 1) < 1)
    if "goss" not in modes:
        yield from ((name, 'which needs data_sample_strategy = "goss"') for name in ("top_rate", "other_rate"))
    if "dart" not in modes:
        yield from ((name, 'which needs boosting_type = "dart"') for name in ("drop_rate", "max_drop", "skip_drop"))
    if not {"quantile", "huber"} & {
        given.get(name) for name in ("objective", "objective_type", "app", "application", "loss")
    }:
        yield "alpha", "which is for quantile and Huber regression; the L1 penalty is reg_alpha"
