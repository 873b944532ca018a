"""Reading a user's table: the same result however it was saved, or a message that names the cause."""

import csv
import zlib
from collections.abc import Sequence
from lzma import LZMAError
from pathlib import Path
from typing import Annotated, Literal
from zipfile import BadZipFile

import pandas as pd
from annotated_types import Len

from fairbench.core.errors import InputError, MissingFile
from fairbench.reading import limits
from fairbench.reading.archives import unzipped
from fairbench.reading.arff import read_arff
from fairbench.reading.columns import typed
from fairbench.reading.delimited import read_delimited
from fairbench.reading.excel import read_excel
from fairbench.reading.header import Wanted
from fairbench.reading.numbers import Notation
from fairbench.reading.raw_table import RawTable
from fairbench.reading.typed_formats import read_arrow, read_stata

_FORMATS = {
    "Excel": ".xlsx .xlsm",
    "ARFF": ".arff",
    "parquet": ".parquet .pq",
    "feather": ".feather .arrow .ipc",
    "Stata": ".dta",
}
_FORMATS_NOT_READ = {
    "SAS": ".sas7bdat .xpt",
    "SPSS": ".sav .zsav .por",
    "R": ".rds .rda .rdata",
    "MATLAB": ".mat",
    "HDF5": ".h5 .hdf5 .hdf",
    "NumPy": ".npy .npz",
    "pickle": ".pkl .pickle .joblib",
    "SQLite": ".sqlite .sqlite3 .db",
    "ORC": ".orc",
    "Avro": ".avro",
    "JSON": ".json .jsonl .ndjson",
    "spreadsheet": ".xls .xlsb .ods .numbers",
    "archive": ".zip .tar .tgz .7z .rar .zst",
}
_FIRST_BYTES = {".parquet": b"PAR1", ".feather": b"ARROW1", ".xlsx or .zip": b"PK\x03\x04", ".gz": b"\x1f\x8b"}


def read_table(
    path: str | Path,
    expect: Sequence[str],
    *,
    only_expected: bool = False,
    categorical: Sequence[str] = (),
    codes: Sequence[str] = (),
    drop: Sequence[str] = (),
    encoding: str = "utf-8-sig",
    separator: Annotated[str, Len(1, 1)] | None = None,
    decimal: Literal[".", ","] | None = None,
    thousands: Literal[",", ".", " ", "'"] | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    sheet: str | None = None,
    names: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, ARFF, parquet, feather or Stata file as a frame of numeric and categorical columns.

    path: the file, a zip archive that holds one, or a folder of parquet files.
    expect: names of columns. The header is the first line that holds them, whatever their case and
        spacing, and it gives the separator. The frame spells them as they are spelt here.
    only_expected: return no other columns, and ignore what they hold.
    categorical: columns that are categories even if they look like numbers.
    codes: columns that are categories if some number in them has a leading zero, as in 06.
    drop: columns to leave out, whatever they hold.
    encoding, separator: of a text file.
    decimal, thousands: how numbers are written, where the file leaves a doubt (1,234).
    missing: further values that mean "missing", in any column.
    sheet: the sheet of a workbook, if several hold the expected columns.
    names: a name for every column, for text or a sheet that has no header.

    >>> _ = Path("loans.csv").write_text("Loans in May\\nincome;loan\\n1,5;yes\\n2,5;no\\n")
    >>> fairbench.read_table("loans.csv", ["loan"]).income.tolist()
    [1.5, 2.5]
    """
    path = Path(path)
    if isinstance(names, str) or (names is not None and not all(map(str.strip, names or [""]))):
        raise InputError("names should be a list, with a name for every column")
    wanted = Wanted(list(dict.fromkeys([*expect, *categorical, *codes, *drop])), only_expected, drop, names)
    notation = Notation(decimal, thousands, missing)
    try:
        with unzipped(path) as file:
            table = _raw_table(file, wanted, encoding, separator, sheet)
        if table.places.empty:
            raise InputError("there are no rows under the header")
        frame = typed(table, set(categorical), notation, set(codes))
        frame.index = pd.RangeIndex(len(frame))
        return frame
    except UnicodeError:
        raise InputError(f"{path}: this is not {encoding.removesuffix('-sig')} text; {_advice_on(path)}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except FileNotFoundError as error:
        raise MissingFile(f"{path}: cannot be read: {error.strerror}") from None
    except (OSError, EOFError, BadZipFile, zlib.error, LZMAError, csv.Error) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None


def _advice_on(path: Path) -> str:
    """Advise the user what to do with a file that was read as text but is not text."""
    with limits.open_unpacked(path, "rb") as file:
        start = file.read(8)
    for ending, first_bytes in _FIRST_BYTES.items():
        if start.startswith(first_bytes):
            return f"it looks like a {ending} file, and its name should end so"
    return "set encoding to the one it was saved in, such as 'cp1252' (Windows) or 'utf-16'"


def _raw_table(path: Path, wanted: Wanted, encoding: str, separator: str | None, sheet: str | None) -> RawTable:
    form = _format_of(path)
    if sheet is not None and form != "Excel":
        raise InputError("only an Excel workbook has sheets; leave sheet out")
    if wanted.header is not None and form not in ("text", "Excel"):
        raise InputError(f"{form} files name their own columns; leave names out")
    if form == "Excel":
        return read_excel(path, wanted, sheet)
    if form == "Stata":
        return read_stata(path, wanted)
    if form in ("parquet", "feather"):
        return read_arrow(path, wanted, form)
    content = limits.read_text(path, encoding)
    return read_arff(content, wanted) if form == "ARFF" else read_delimited(content, wanted, separator)


def _format_of(path: Path) -> str:
    if path.is_dir():
        return "parquet"
    suffix = (path.with_suffix("") if path.suffix.lower() in limits.COMPRESSIONS else path).suffix.lower()
    for form, suffixes in _FORMATS_NOT_READ.items():
        if suffix in suffixes.split():
            raise InputError(f"{form} files ({suffix}) are not read; save the table as .csv, .xlsx, .parquet or .dta")
    return next((form for form, suffixes in _FORMATS.items() if suffix in suffixes.split()), "text")
