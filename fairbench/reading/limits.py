"""Limits on how far a file may expand when it is read. A small file can unpack to a table too large for any machine."""

import bz2
import gzip
import lzma
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from fairbench.core.errors import InputError

MAX_MEGABYTES = {"text": 500, "Excel": 200, "binary": 4_000}
MAX_LINE_BYTES = 2**23
MAX_VALUES = 250_000_000
MAX_EXCEL_CELLS = 50_000_000
MAX_COLUMNS = 10_000
MAX_COLUMNS_IN_FILE = 100_000

COMPRESSIONS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def check_size(n_bytes: int, kind: str) -> None:
    if n_bytes > MAX_MEGABYTES[kind] * 10**6:
        advice = "keep fewer rows or columns" if kind == "binary" else "use parquet, or keep fewer rows or columns"
        raise InputError(f"the limit for {kind} files is {MAX_MEGABYTES[kind]:,} MB, uncompressed; {advice}")


def check_shape(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS_IN_FILE:
        raise InputError(f"there are {n_columns:,} columns, and the limit is {MAX_COLUMNS_IN_FILE:,}")
    if n_rows * n_columns > MAX_VALUES:
        raise InputError(
            f"{n_rows:,} rows x {n_columns:,} columns is over the limit of {MAX_VALUES:,} values; "
            "keep fewer rows or columns"
        )


def open_unpacked(path: Path, mode: str, encoding: str | None = None) -> IO[Any]:
    """Open a file, decompressing it if its name indicates a compression."""
    file: IO[Any] = COMPRESSIONS.get(path.suffix.lower(), open)(path, mode, encoding=encoding)
    return file


def read_text(path: Path, encoding: str) -> bytearray:
    """Return a text file's content as UTF-8, with every line ended by one line feed."""
    if path.suffix.lower() not in COMPRESSIONS:
        check_size(path.stat().st_size, "text")
    content = bytearray()
    try:
        with open_unpacked(path, "rt", encoding) as file:
            while block := file.read(2**20):
                content += (block if content else block.removeprefix("\ufeff")).encode()
                check_size(len(content), "text")
                if len(content) > MAX_LINE_BYTES and content.rfind(b"\n", -MAX_LINE_BYTES) < 0:
                    line = content.count(b"\n") + 1
                    raise InputError(f"line {line:,} is longer than the limit of {MAX_LINE_BYTES / 10**6:.0f} MB")
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}; try 'utf-8', 'cp1252' or 'utf-16'") from None
    if not content.endswith(b"\n"):
        content += b"\n"
    if b"\0" in content[: content.index(b"\n")]:  # UTF-16, or no text at all
        raise UnicodeError
    return content


def lines_of(content: bytearray) -> Iterator[str]:
    """Iterate over the lines of what `read_text` returned, each with its line feed."""
    start = 0
    while end := content.find(b"\n", start) + 1:
        yield content[start:end].decode()
        start = end
