"""The `wide-stream` dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Annotated

import numpy as np
import pandas as pd
from annotated_types import Ge, Le

from fairbench import ColumnBlocks, Dataset, InputError
from fairbench.counts import Array

GROUP = "group"


def wide_stream(
    random_state: Annotated[int, Ge(0)] = 0,
    n_rows: Annotated[int, Ge(20), Le(100_000_000)] = 5_000,
    n_features: Annotated[int, Ge(2), Le(10_000_000)] = 10_000,
    n_causes: Annotated[int, Ge(1)] = 10,
    n_proxies: Annotated[int, Ge(0)] = 5,
    n_copies: Annotated[int, Ge(0)] = 30,
    bias: Annotated[float, Ge(0)] = 0.5,
) -> Dataset:
    """Generated columns, never all in memory: a few causes, proxies and copies, hidden among noise.

    The first column is the group, 0 or 1 (privileged). The others have their roles at random, and each
    starts as standard normal noise. A proxy adds the group less a half. A copy adds its original: each
    cause and proxy in turn. The label is 1 where Σ causes + bias · Σ proxies + noise > 0, so the group
    reaches it only through the proxies.

    `facts` lists the `causes` and `proxies`, and maps the `copies` to their originals.
    """
    n_originals = n_causes + n_proxies
    if n_features < 1 + n_originals + n_copies:
        raise InputError(
            f"n_features should be at least {1 + n_originals + n_copies:,}, to hold the group, "
            f"{n_causes:,} causes, {n_proxies:,} proxies and {n_copies:,} copies; it is {n_features:,}"
        )
    rng = np.random.default_rng(random_state)
    group = rng.permutation(n_rows) % 2
    noise = rng.standard_normal(n_rows)
    special = [f"x{at + 1}" for at in rng.choice(n_features - 1, n_originals + n_copies, replace=False)]
    causes, proxies = special[:n_causes], special[n_causes:n_originals]
    copies = dict(zip(special[n_originals:], cycle(causes + proxies)))
    columns = _Columns(random_state, n_features, group, frozenset(proxies), copies)
    merit = sum(map(columns.one, causes)) + bias * sum(map(columns.one, proxies)) + noise
    return Dataset(
        ColumnBlocks(
            [GROUP, *(f"x{at}" for at in range(1, n_features))],
            columns.read,
            f"wide-stream {random_state} {n_rows} {causes} {proxies} {copies}",
        ),
        (merit > 0).astype(np.int8),
        pd.Series(group, name=GROUP),
        privileged=1,
        hints={"admissible": causes[:3]},  # more would leave most rows alone in a stratum
        facts={"causes": causes, "proxies": proxies, "copies": copies},
    )


@dataclass(frozen=True)
class _Columns:
    """Each column has a generator of its own, so its values do not depend on what else is read."""

    seed: int
    n_features: int
    group: Array
    proxies: frozenset[str]
    copies: dict[str, str]

    def read(self, names: Sequence[str]) -> pd.DataFrame:
        values = np.empty((len(names), len(self.group)))
        for row, name in zip(values, names, strict=True):
            row[:] = self.one(name)
        return pd.DataFrame(values.T, columns=list(names), copy=False)

    def one(self, name: str) -> Array:
        if name == GROUP:
            return self.group
        at = int(name[1:]) if name[1:].isdecimal() else 0
        if name != f"x{at}" or not 0 < at < self.n_features:
            raise InputError(f"no column {name!r}; there are {GROUP!r} and 'x1' to 'x{self.n_features - 1}'")
        bits = np.random.SFC64(np.random.SeedSequence(self.seed, spawn_key=(at,)))
        values = np.random.Generator(bits).standard_normal(len(self.group))
        if name in self.proxies:
            values += self.group - 0.5
        elif name in self.copies:
            values += self.one(self.copies[name])
        return values
