"""The steps that the datasets share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from inspect import cleandoc
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeVar

import pandas as pd
import pyarrow.parquet as pq
from pydantic import validate_call

from fairbench import Dataset, InputError
from fairbench.kit.download import cache_folder
from fairbench_plugins.datasets.sources import PublishedFile, local_files

P = ParamSpec("P")
T = TypeVar("T")
AnyKind = Literal["binary", "classes", "number"]
OrClasses = Literal["binary", "classes"]
OrNumber = Literal["binary", "number"]
_TABLES = Path(__file__).with_name("tables")


def published(citation: str) -> Callable[[Callable[P, Dataset]], Callable[P, Dataset]]:
    """Give a loader its BibTeX, and make it refuse a mistyped recipe even when it is called directly."""

    def decorate(loader: Callable[P, Dataset]) -> Callable[P, Dataset]:
        vars(loader)["citation"] = cleandoc(citation)
        vars(loader)["fairbench_sources"] = _every_source
        return validate_call(loader)

    return decorate


def _every_source() -> Iterator[Path]:
    """Yield each file that a published dataset may be read from: in the package, at hand, or downloaded."""
    yield from sorted(_TABLES.iterdir())
    yield from local_files()
    yield from sorted([*cache_folder().glob("[!.]*.*"), *(cache_folder() / "acs").rglob("*.*")])


def packaged(name: str) -> pd.DataFrame:
    """Read one of the tables that ship with the package."""
    with pq.ParquetFile(_TABLES / f"{name}.parquet") as file:
        return file.read(use_threads=False).to_pandas(use_threads=False)


def read_r_csv(file: PublishedFile) -> pd.DataFrame:
    """Read a CSV file that R wrote. Only a blank and `NA` are missing: pandas would also take the level `None`."""
    return pd.read_csv(file.open(), na_values=["", "NA"], keep_default_na=False, low_memory=False)


def in_order_of_year(rows: pd.DataFrame, year: str) -> pd.DataFrame:
    """Sort rows by the column `year`, with a fixed shuffle inside each year.

    A survey's file may list a year's rows area by area, which a stream would show as changes over time.
    """
    return rows.sample(frac=1, random_state=0).sort_values(year, kind="stable")


def with_unknown(groups: pd.DataFrame) -> pd.DataFrame:
    """Name the missing groups "Unknown", so that their rows are counted among the dropped."""
    return groups.astype(object).fillna("Unknown")


def deciles(column: pd.Series) -> pd.Series:
    """Return each value's decile, numbered from 1.

    Bins are closed on the right, and those with equal edges are merged.
    """
    return pd.qcut(column, 10, labels=False, duplicates="drop") + 1


def named(codes: pd.Series, names: Mapping[Any, str]) -> pd.Series:
    """Turn codes into the categories that `names` gives them, in that order."""
    positions = pd.Index(list(names)).get_indexer(codes)
    return pd.Series(pd.Categorical.from_codes(positions, list(names.values())), codes.index, name=codes.name)


def in_order(values: pd.Series, names: Mapping[Any, str] | Sequence[str]) -> pd.Series:
    """Turn values into classes that keep this order. A mapping also names them."""
    return named(values, names if isinstance(names, Mapping) else {name: name for name in names}).cat.as_ordered()


def coded(numbers: pd.Series) -> pd.Series:
    """Turn whole numbers that stand for categories into categories, in the order of the numbers."""
    return numbers.astype("category").cat.rename_categories(str)


def each_once(parameter: str, values: list[T]) -> list[T]:
    """Return a parameter's values. Raise an error if there are none, or if one is repeated."""
    if not values or len(set(values)) < len(values):
        raise InputError(f"{parameter} should have one or more values, each once, not {values}")
    return values


def assemble(
    X: pd.DataFrame,
    labels: pd.Series,
    groups: Mapping[str, pd.Series] | pd.DataFrame,
    *,
    sensitive: str | Sequence[str],
    privileged: Mapping[str, str],
    admissible: Sequence[str],
    proxies: Mapping[str, Sequence[str]] | None = None,
    ordered: bool = False,
    units: pd.Series | None = None,
    domain: pd.Series | None = None,
    target_kind: AnyKind = "binary",
) -> Dataset:
    """Build the dataset of X's rows. The other columns that are given cover all the publisher's rows, kept or not.

    `proxies` names, for an attribute, the columns that are inadmissible along with it.
    """
    attributes = each_once("sensitive", [sensitive] if isinstance(sensitive, str) else list(sensitive))
    dropped = groups[attributes[0]].drop(X.index).value_counts()
    hints = {"admissible": [name for name in admissible if name in X and name not in attributes]}
    if proxies:
        inadmissible = attributes + [name for of in attributes for name in proxies.get(of, ())]
        hints["inadmissible"] = [name for name in inadmissible if name in X]
    return Dataset(
        X,
        labels.loc[X.index],
        {name: groups[name].loc[X.index] for name in attributes},
        privileged={name: privileged[name] for name in attributes},
        ordered=ordered,
        units=None if units is None else units.loc[X.index],
        domain=None if domain is None else domain.loc[X.index],
        hints=hints,
        facts={"dropped": {group: rows for group, rows in dropped.items() if rows}},
        target_kind=target_kind,
    )
