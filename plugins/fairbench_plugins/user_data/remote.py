"""Datasets from OpenML, kept in the openml package's own cache."""

import os
import re
import sys
import warnings
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlparse
from xml.etree import ElementTree

from annotated_types import Gt, Le

from fairbench import Dataset, InputError, from_frame, read_table
from fairbench.kit.download import is_offline
from fairbench_plugins.user_data.local import file
from fairbench_plugins.user_data.options import columns, keywords, with_options

_SERVER, _APIKEY, _CACHE = "FAIRBENCH_OPENML_SERVER", "FAIRBENCH_OPENML_APIKEY", "FAIRBENCH_OPENML_CACHE"
_ARFF_NAME = re.compile(r"""\s*@attribute\s+(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^\s{]+))""", re.IGNORECASE)


@with_options(keywords(from_frame) | {"missing": keywords(read_table)["missing"]})
def openml(
    id: Annotated[int, Gt(0)],
    *,
    target: str | None = None,
    timeout: Annotated[float, Gt(0), Le(86_400)] = 120,
    **options: Any,
) -> Dataset:
    """A dataset from OpenML, by its id, downloaded once within `timeout` seconds.

    `target` defaults to OpenML's, and the columns that OpenML marks as row ids or to be ignored are dropped.
    The other options are those of `fairbench.from_frame`.
    """
    settings = _settings()
    folder = Path(settings[_CACHE], *_server_folders(settings[_SERVER]), "datasets", str(id))
    if _cached_table(folder) is None:
        if is_offline():
            raise FileNotFoundError(f"OpenML dataset {id} is not in {folder}, and FAIRBENCH_OFFLINE forbids downloads")
        from fairbench_plugins.user_data.openml_files import OpenMLFiles  # slow to import

        files = OpenMLFiles(id, settings[_SERVER], settings[_APIKEY], timeout)
        files.download_into(folder, _table_names(folder), is_cached=lambda: _cached_table(folder))
    if _described(folder, "status") == ["deactivated"]:
        warnings.warn(
            f"OpenML dataset {id} is deactivated, which often means that it has faults; look for a newer version",
            stacklevel=3,
        )
    options["target"] = target or _default_target(folder)
    named = {name.casefold() for name in columns(options)}
    ignored = _ignored_columns(folder)
    options["drop"] = columns(options, "drop") + [name for name in ignored if name.casefold() not in named]
    return file(_cached_table(folder), **options)


def _environment() -> dict[str, str]:
    """Return the `openml.config` settings to pass to a worker.

    Unless the user imported it, the worker reads the same.
    """
    return _settings() if "openml" in sys.modules else {}


vars(openml)["fairbench_environment"] = _environment


def _settings() -> dict[str, str]:
    """Return the server, the key and the cache folder: from our variables, or else from `openml.config`."""
    given = {name: os.environ[name] for name in (_SERVER, _APIKEY, _CACHE) if name in os.environ}
    if len(given) == 3:
        return given
    from openml import config  # slow to import

    # The package gives the folder of its present server, and FAIRBENCH_OPENML_SERVER may name another.
    root = Path(config.get_cache_directory()).absolute().parents[len(_server_folders(config.server)) - 1]
    return {_SERVER: config.server, _APIKEY: config.apikey or "", _CACHE: str(root)} | given


def _server_folders(server: str) -> list[str]:
    """Name the folders that lead from the cache's root to a server's files, such as org, openml and www."""
    return urlparse(server).netloc.split(".")[::-1]


def _table_names(folder: Path) -> list[str]:
    """Return the files that can hold the table, as the openml package names and prefers them."""
    skips_parquet = os.environ.get("OPENML_SKIP_PARQUET", "").casefold() == "true"
    return ["dataset.arff"] if skips_parquet else [f"dataset_{folder.name}.pq", "dataset.arff"]


def _cached_table(folder: Path) -> Path | None:
    tables = [folder / name for name in _table_names(folder)]
    return next((t for t in tables if t.is_file() and (folder / "description.xml").is_file()), None)


def _described(folder: Path, field: str) -> list[str]:
    """Return the names in a field of OpenML's description."""
    try:
        elements = ElementTree.parse(folder / "description.xml").findall(f"{{*}}{field}")
    except ElementTree.ParseError:
        raise InputError(f"the cached description in {folder} is damaged; delete that folder") from None
    names = [name.strip("\"' \n") for element in elements for name in (element.text or "").split(",")]
    return list(filter(None, names))


def _ignored_columns(folder: Path) -> list[str]:
    """List the columns that OpenML marks as row ids or to be ignored. Some tables already lack them."""
    marked = _described(folder, "row_id_attribute") + _described(folder, "ignore_attribute")
    table = _cached_table(folder)
    if not marked or table is None:
        return []
    present = {" ".join(name.casefold().split()) for name in _column_names(table)}
    return [name for name in marked if " ".join(name.casefold().split()) in present]


def _column_names(table: Path) -> list[str]:
    """Read the names of a parquet or ARFF file's columns, without its rows."""
    if table.suffix == ".pq":
        import pyarrow.parquet  # slow to import

        try:
            return list(pyarrow.parquet.read_schema(table).names)
        except (ValueError, OSError):
            raise InputError(f"the cached table in {table.parent} is damaged; delete that folder") from None
    with table.open(encoding="utf-8-sig", errors="replace") as lines:
        header = takewhile(lambda line: not line.lstrip().lower().startswith("@data"), lines)
        names = ["".join(match.groups("")) for line in header if (match := _ARFF_NAME.match(line))]
    return [re.sub(r"\\(.)", r"\1", name) for name in names]


def _default_target(folder: Path) -> str:
    targets = _described(folder, "default_target_attribute")
    if len(targets) != 1:
        raise InputError(f"OpenML dataset {folder.name} has {len(targets)} default targets; set target")
    return targets[0]
