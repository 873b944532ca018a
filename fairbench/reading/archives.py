"""A zip archive that holds one table."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from zipfile import ZipFile, ZipInfo

from fairbench.core.errors import InputError, listing
from fairbench.reading import limits

_TEXT_TABLES = (".csv", ".tsv", ".tab", ".data", ".arff")
_BINARY_TABLES = (".xlsx", ".xlsm", ".parquet", ".pq", ".feather", ".arrow", ".dta")


@contextmanager
def unzipped(path: Path) -> Iterator[Path]:
    """Give the table in a zip archive as a temporary file. Give any other path as it is."""
    if path.suffix.lower() != ".zip":
        yield path
        return
    with ZipFile(path) as archive, TemporaryDirectory() as folder:
        member = _the_table(archive)
        limits.check_size(member.file_size, "binary" if _suffix(member) in _BINARY_TABLES else "text")
        table = Path(folder, "table" + "".join(PurePosixPath(member.filename).suffixes[-2:]))
        try:
            with archive.open(member) as packed, table.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        except RuntimeError as error:  # it needs a password, or a compression that Python lacks
            raise InputError(f"the archive cannot be unpacked: {error}") from None
        yield table


def _the_table(archive: ZipFile) -> ZipInfo:
    """Find the one table, beside any notes and the hidden files that macOS adds."""
    files = [
        one for one in archive.infolist() if not (one.is_dir() or PurePosixPath(one.filename).name.startswith("."))
    ]
    tables = [one for one in files if _suffix(one) in (*_TEXT_TABLES, *_BINARY_TABLES)] or files
    if len(tables) != 1:
        held = listing(one.filename for one in tables) or "no file"
        raise InputError(f"this archive holds {held}; unpack it, and give the path of one table")
    return tables[0]


def _suffix(member: ZipInfo) -> str:
    return PurePosixPath(member.filename).suffix.lower()
