"""The five Folktables tasks, on the American Community Survey's person records."""

import json
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from annotated_types import Ge
from pydantic import PositiveInt

from fairbench import Dataset, InputError
from fairbench_plugins.datasets.acs_files import EXPERIMENTAL_YEAR, FIRST_YEAR, STATE_CODES, PersonFile, read_all
from fairbench_plugins.datasets.preparing import AnyKind, assemble, coded, each_once, in_order, named, published

Attribute = Literal["sex", "race", "disability"]
Year = Annotated[int, Ge(FIRST_YEAR)]
Change = Literal["race", "occupations", "areas", "experimental"]


@dataclass(frozen=True)
class _Task:
    """One Folktables task. A blank is NaN in `keeps` and `label`, so it fails every comparison."""

    features: str
    other_columns: str
    keeps: Callable[[pd.DataFrame], pd.Series]
    label: Callable[[pd.DataFrame], pd.Series]
    admissible: str


_TASKS = {
    "income": _Task(
        features="AGEP COW SCHL MAR OCCP POBP RELP WKHP SEX RAC1P",
        other_columns="PINCP PWGTP",
        keeps=lambda people: (people.AGEP > 16) & (people.PINCP > 100) & (people.WKHP > 0) & (people.PWGTP >= 1),
        label=lambda people: people.PINCP > 50_000,
        admissible="AGEP COW SCHL OCCP WKHP",
    ),
    "employment": _Task(
        features="AGEP SCHL MAR RELP DIS ESP CIT MIG MIL ANC NATIVITY DEAR DEYE DREM SEX RAC1P",
        other_columns="ESR",
        keeps=lambda people: pd.Series(True, people.index),
        label=lambda people: people.ESR == 1,
        admissible="AGEP SCHL",
    ),
    "public-coverage": _Task(
        features="AGEP SCHL MAR SEX DIS ESP CIT MIG MIL ANC NATIVITY DEAR DEYE DREM PINCP ESR ST FER RAC1P",
        other_columns="PUBCOV",
        keeps=lambda people: (people.AGEP < 65) & (people.PINCP <= 30_000),
        label=lambda people: people.PUBCOV == 1,
        admissible="AGEP PINCP ESR",
    ),
    "mobility": _Task(
        features="AGEP SCHL MAR SEX DIS ESP CIT MIL ANC NATIVITY RELP DEAR DEYE DREM RAC1P "
        "GCL COW ESR WKHP JWMNP PINCP",
        other_columns="MIG",
        keeps=lambda people: (people.AGEP > 18) & (people.AGEP < 35),
        label=lambda people: people.MIG == 1,
        admissible="AGEP SCHL ESR PINCP",
    ),
    "travel-time": _Task(
        features="AGEP SCHL MAR SEX DIS ESP MIG RELP RAC1P PUMA ST CIT OCCP JWTR POWPUMA POVPIP",
        other_columns="JWMNP PWGTP ESR",
        keeps=lambda people: (people.AGEP > 16) & (people.PWGTP >= 1) & (people.ESR == 1),
        label=lambda people: people.JWMNP > 20,
        admissible="OCCP JWTR POWPUMA",
    ),
}
_NUMBERS = ["AGEP", "WKHP", "PINCP", "JWMNP", "POVPIP"]
_ATTRIBUTES = {"SEX": "sex", "RAC1P": "race", "DIS": "disability"}
_GROUPS = {
    "sex": {1: "Male", 2: "Female"},
    "race": {
        1: "White",
        2: "Black",
        3: "American Indian",
        4: "Alaska Native",
        5: "Other American Indian or Alaska Native",
        6: "Asian",
        7: "Pacific Islander",
        8: "Other",
        9: "Two or more",
    },
    "disability": {1: "Disabled", 2: "Not disabled"},
}
# The column that changed, the first year in its new form, and what happened.
_CHANGES = {
    "occupations": ("OCCP", 2018, "the occupations were renumbered"),
    "race": ("RAC1P", 2020, "the question on race changed"),
    "areas": ("PUMA", 2022, "the areas were redrawn"),
}
_INCOME_BANDS = (15_000, 30_000, 45_000, 70_000)  # the quintiles of the standard benchmark's 14 states in 2018
_STATE_OF_AREA = {"PUMA": "ST", "POWPUMA": "POWSP"}


@published("""
    @inproceedings{ding2021retiring,
      author = {Ding, Frances and Hardt, Moritz and Miller, John and Schmidt, Ludwig},
      title = {Retiring {Adult}: New Datasets for Fair Machine Learning},
      booktitle = {Advances in Neural Information Processing Systems},
      volume = {34},
      year = {2021},
      note = {Data: US Census Bureau, American Community Survey Public Use Microdata Sample}
    }
""")
def acs(
    *,
    task: Literal["income", "employment", "public-coverage", "mobility", "travel-time"] = "income",
    states: str | list[str] = "CA",
    year: Year | list[Year] = 2018,
    domain: Literal["state", "year"] | None = None,
    sensitive: Attribute | list[Attribute] = "sex",
    accept_changes: Sequence[Change] = (),
    area_codes: Literal["by-state", "folktables"] = "by-state",
    part: tuple[PositiveInt, PositiveInt] | None = None,
    target_kind: AnyKind = "binary",
) -> Dataset:
    """A Folktables task on the American Community Survey, for any US states and years (downloaded).

    Rows, labels and features are those of folktables, with 0 for a blank. `SEX`, `RAC1P` and `DIS` are named
    `sex`, `race` and `disability`. Later years get the columns and codes of 2018. Households are the units.

    states: postal codes, or "all" for the 50 states and DC.
    domain: what `transfer` trains and tests on. By default the state; or the year, for several years of one state.
    accept_changes: the changes in the survey that the years may span. Any other is refused.
    area_codes: each state numbers its own areas, so for several states "by-state" puts the state's number before the
        area's. "folktables" does not, and so takes different places for one.
    part: [2, 5] deals the households into five parts by a hash, and keeps the second. For the same states and years,
        different parts share nobody, whatever their tasks.
    target_kind: for income, "classes" has five bands, and "number" is its natural logarithm.
    """
    if target_kind != "binary" and task != "income":
        raise InputError(f'only the task income has target_kind = "{target_kind}"')
    recipe = _TASKS[task]
    states = each_once("states", _postal_codes(states))
    years = each_once("year", [year] if isinstance(year, int) else year)
    features = recipe.features.split()
    _refuse_changes(features, years, accept_changes)
    areas = _STATE_OF_AREA if "PUMA" in features and len(states) > 1 and area_codes == "by-state" else {}
    files = [PersonFile(state, year) for year in years for state in states]
    columns = [*features, *recipe.other_columns.split(), *_ATTRIBUTES, *areas.values()]
    people = read_all(files, list(dict.fromkeys(columns)))
    if task == "income" and len(years) > 1:
        warnings.warn("incomes are not adjusted for inflation, so $50,000 is a lower bar in a later year", stacklevel=1)

    kept = recipe.keeps(people)
    label = recipe.label(people) if target_kind == "binary" else _incomes(people, target_kind)
    if part:
        kept &= _is_in_part(people["household"], *part)
    people = people.fillna(0).astype(np.int32)
    for area, state in areas.items():
        people[area] += people[state] * 100_000  # an area's code has five digits
    groups = {name: named(people[column], _GROUPS[name]) for column, name in _ATTRIBUTES.items()}
    X = people.loc[kept, features].rename(columns=_ATTRIBUTES)
    for name in X.columns.difference(_NUMBERS):
        X[name] = groups[name] if name in groups else coded(X[name])
    by_year = domain == "year" or (domain is None and len(states) == 1 and len(years) > 1)
    domains = pd.Categorical([str(file.year) if by_year else file.state for file in files])
    return assemble(
        X,
        label,
        groups,
        sensitive=sensitive,
        privileged={"sex": "Male", "race": "White", "disability": "Not disabled"},
        admissible=recipe.admissible.split(),
        proxies={"sex": ["FER"], "disability": ["DEAR", "DEYE", "DREM"]},
        units=people["household"],
        domain=pd.Series(domains[people["file"]]),
        target_kind=target_kind,
    )


def _incomes(people: pd.DataFrame, kind: AnyKind) -> pd.Series:
    if kind == "number":
        return np.log(people.PINCP.astype(float).clip(lower=1))  # the task keeps only incomes above $100
    bands = pd.Series(np.searchsorted(_INCOME_BANDS, people.PINCP, side="right"), people.index)
    names = [f"under ${_INCOME_BANDS[0]:,}", *(f"from ${start:,}" for start in _INCOME_BANDS)]
    return in_order(bands, dict(enumerate(names)))


def _is_in_part(households: pd.Series, part: int, parts: int) -> pd.Series:
    if part > parts:
        raise InputError(f"part should be [which, out of how many], as in [2, 5], not {[part, parts]}")
    digests = {number: sha256(f"household:{number}".encode()).digest() for number in households.unique().tolist()}
    return households.isin([number for number, digest in digests.items() if int.from_bytes(digest) % parts == part - 1])


def _postal_codes(states: str | list[str]) -> list[str]:
    if states == "all":
        return [state for state in STATE_CODES if state != "PR"]
    given = [states] if isinstance(states, str) else states
    for state in given:
        if state.upper() not in STATE_CODES:
            raise InputError(f"unknown state {state!r}; give postal codes, as in ['CA', 'NY'], or 'all'")
    return [state.upper() for state in given]


def _refuse_changes(features: Sequence[str], years: Sequence[int], accepted: Sequence[str]) -> None:
    """Raise an error if a difference between the years could come from the survey, and not from the population."""
    spanned = {
        change: f"{what} in {year}"
        for change, (column, year, what) in _CHANGES.items()
        if column in features and min(years) < year <= max(years)
    }
    if EXPERIMENTAL_YEAR in years and len(years) > 1:
        spanned["experimental"] = f"the survey of {EXPERIMENTAL_YEAR} is an experimental release"
    if reasons := [reason for change, reason in spanned.items() if change not in accepted]:
        raise InputError(
            f"the years {sorted(years)} cannot be pooled or compared: {', and '.join(reasons)}. "
            f"Choose other years, or set accept_changes = {json.dumps(list(spanned))}"
        )
