"""The Census Bureau's files of ACS person records: finding one, and reading some of its columns."""

import gzip
import hashlib
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fairbench.kit.download import DownloadError, cache_folder, download
from fairbench_plugins.datasets.sources import GITHUB, UNREADABLE, data_folders_text, local_files

SERVER = "https://www2.census.gov/programs-surveys/acs"
FIRST_YEAR, EXPERIMENTAL_YEAR = 2014, 2020

# A third party's copy of 2018. It is used only for the standard leaderboard's states, whose CSV files have these
# hashes. The hashes were taken from this copy, so the Bureau's own files are not held to them.
MIRROR = f"{GITHUB}/ziyizhang9/census_data/fb307f798490fe8922e7ab2e08a2708b53e440be"
MIRROR_SHA256 = {
    ("DE", 2018): "d844a69adea934503619c82acac2c37331883023efeb6540c1c7129f6a224c49",
    ("HI", 2018): "57f821dd8c4190fad8d677948028d75e200a4537c0a2944affd9cb50c88dcb8a",
    ("ID", 2018): "197ebaaa540dff52135dafe3f465e61ff50463f5355741425b1e4157206bd8ab",
    ("ME", 2018): "0dcdc4d7a027f243360868f9b18f1ab064502abd57afaa22530685b3182a5894",
    ("MT", 2018): "cd2a6c5ed791f39ab50aaff058f430d7c96489405c6cb1ecdf2602d025c6d604",
    ("ND", 2018): "1e267c337813a17d3d95abf565c8d5637d2fee960006503dcbd959afbfdf6114",
    ("NE", 2018): "46b6a6c5e9ca4137d868d5cb4421c5e6767d7d7f0eb373fff49d2a14e01d0c79",
    ("NH", 2018): "95b5df5ea021b3d34a06a3e48f5e35c699fb1d8c3ebdde2288c937b97c0daa65",
    ("NM", 2018): "89d0cda191700869daa53fc5265658610e584192be49ca8a42fd601f909385f3",
    ("RI", 2018): "7a637795c19f72c4706f627953f53dc30baacb96be2be796244bf984c4247238",
    ("SD", 2018): "bbf1b4e49c767aefd933371152795fb42b7fed0f773d82900bcaf91494433e09",
    ("VT", 2018): "01d8a17f099714462e056fb82768f6278f939b94ea2e629e46e8c7cc84f7a8d1",
    ("WV", 2018): "f49ebb223a615b599d557ad38f3bd6ae4f632d2ef4dca2e600eb59a0b6c6faf5",
    ("WY", 2018): "5a98dac3cad5341136738fad4560d25356b744009910e7de954de5cc81db5212",
}

_STATES = """
    AL01 AK02 AZ04 AR05 CA06 CO08 CT09 DE10 DC11 FL12 GA13 HI15 ID16 IL17 IN18 IA19 KS20 KY21 LA22 ME23 MD24 MA25
    MI26 MN27 MS28 MO29 MT30 NE31 NV32 NH33 NJ34 NM35 NY36 NC37 ND38 OH39 OK40 OR41 PA42 RI44 SC45 SD46 TN47 TX48
    UT49 VT50 VA51 WA53 WV54 WI55 WY56 PR72
"""
STATE_CODES = {entry[:2]: int(entry[2:]) for entry in _STATES.split()}

_LATER_NAMES = {"RELP": "RELSHIPP", "JWTR": "JWTRNS", "ST": "STATE"}
# Each code of 2019 and later, as the earlier one of the same meaning. Nothing leads to RELP 11, a boarder.
_EARLIER_CODES = {
    "RELSHIPP": {20: 0, 21: 1, 22: 13, 23: 1, 24: 13, 34: 12}
    | {code: code - 23 for code in range(25, 34)}
    | {code: code - 21 for code in range(35, 39)},
    "JWTRNS": {code: code for code in range(1, 13)} | {3: 4, 4: 5, 5: 3},
}
_BLANKS = [" " * width for width in range(10)]  # some early files pad them
_FAULTS = (*UNREADABLE, ValueError)


@dataclass(frozen=True)
class PersonFile:
    """One state's file of one year's survey. The Bureau's has no pinned hash, so its content must identify it."""

    state: str
    year: int

    @property
    def name(self) -> str:
        if self.year < 2017:
            return f"ss{self.year % 100}p{self.state.lower()}.csv"
        return f"psam_p{STATE_CODES[self.state]:02}.csv"

    @property
    def archive(self) -> str:
        return f"csv_p{self.state.lower()}.zip"

    @property
    def url(self) -> str:
        if self.year == EXPERIMENTAL_YEAR:
            return f"{SERVER}/experimental/{self.year}/data/pums/1-Year/{self.archive}"
        return f"{SERVER}/data/pums/{self.year}/1-Year/{self.archive}"

    @property
    def mirror_url(self) -> str | None:
        return f"{MIRROR}/{self.year}/1-Year/{self.archive}" if (self.state, self.year) in MIRROR_SHA256 else None

    @property
    def cached(self) -> Path:
        return cache_folder() / "acs" / str(self.year) / "1-Year" / self.archive

    def read(self, columns: Sequence[str], at_hand: Sequence[Path], retries: int) -> pd.DataFrame:
        """Return these columns under their names and codes of 2018, with NaN for a blank, and a `household` number.

        at_hand: the files under $FAIRBENCH_DATA that may be this one.
        retries: how many more times a download is tried.
        """
        if path := self._find_among(at_hand):
            try:
                return self._read_path(path, columns)
            except _FAULTS as error:
                raise FileNotFoundError(
                    f"{path} is not a sound ACS file of {self.state} in {self.year}: {error}. "
                    f"Remove it, or replace it with {self.url}"
                ) from None
        if path := self._find_among(list(self.cached.parent.glob("*"))):
            with suppress(*_FAULTS):  # a damaged copy is downloaded again
                return self._read_path(path, columns)
        urls = [self.url, self.mirror_url] if self.mirror_url else [self.url]
        check = partial(self._check_archive, columns=columns)
        download(urls, self.cached, check=check, prepare=self._check_mirror_hash, retries=retries)
        return self._read_path(self.cached, columns)

    def _check_archive(self, path: Path, columns: Sequence[str]) -> None:
        with _faults_as_value_errors(), path.open("rb") as file:
            self._read_file(file, ".zip", columns)

    def _check_mirror_hash(self, path: Path, url: str) -> None:
        if url != self.mirror_url:
            return
        expected, found = MIRROR_SHA256[self.state, self.year], hashlib.sha256()
        with _faults_as_value_errors(), path.open("rb") as file, self._unpacked(file, ".zip") as text:
            while block := text.read(2**20):
                found.update(block)
        if found.hexdigest() != expected:
            raise ValueError(f"{self.name} does not have the expected sha256, {expected}")

    def _find_among(self, paths: Sequence[Path]) -> Path | None:
        """Return the path that is this file, in the format quickest to read.

        Files of different years have the same name, so the year is taken from the folder.
        """
        for name in (self.name, f"{self.name}.gz", self.archive):
            for path in (path for path in paths if path.name == name):
                folder = path.parent.parent if path.parent.name == "1-Year" else path.parent
                if folder.name == str(self.year):
                    return path
        return None

    def _read_path(self, path: Path, columns: Sequence[str]) -> pd.DataFrame:
        with path.open("rb") as file:
            return self._read_file(file, path.suffix, columns)

    def _read_file(self, file: IO[bytes], suffix: str, columns: Sequence[str]) -> pd.DataFrame:
        with self._unpacked(file, suffix) as text:
            header = [name.strip('" \r\n').upper() for name in text.readline(2**16).decode("utf-8-sig").split(",")]
            sources = {name: _heading(name, header) for name in ("ST", *columns)}
            # Single precision is exact up to 16 million, and no income is recorded above a third of that.
            types = dict.fromkeys(sources.values(), pa.float32()) | {_heading("SERIALNO", header): pa.string()}
            table = pyarrow.csv.read_csv(
                text,
                pyarrow.csv.ReadOptions(column_names=header, use_threads=False),
                convert_options=pyarrow.csv.ConvertOptions(
                    column_types=types, include_columns=list(types), null_values=_BLANKS
                ),
            )
        households = table["SERIALNO"].combine_chunks().dictionary_encode()
        self._check_year(header, households.dictionary)
        frame = pd.DataFrame({name: _as_in_2018(source, table[source].to_numpy()) for name, source in sources.items()})
        if set(frame["ST"].unique()) != {STATE_CODES[self.state]}:
            raise ValueError("it holds people of another state")
        return frame[list(columns)].assign(household=households.indices.to_numpy())

    @contextmanager
    def _unpacked(self, file: IO[bytes], suffix: str) -> Iterator[IO[bytes] | gzip.GzipFile]:
        if suffix != ".zip":
            yield gzip.GzipFile(fileobj=file) if suffix == ".gz" else file
            return
        with zipfile.ZipFile(file) as archive:
            members = {PurePosixPath(member).name.lower(): member for member in archive.namelist()}
            if self.name not in members:
                raise ValueError(f"the archive does not hold {self.name}")
            with archive.open(members[self.name]) as member:
                yield member

    def _check_year(self, header: list[str], serial_numbers: pa.Array) -> None:
        """Refuse another year's file. The columns changed in 2019, and serial numbers hold the year since 2017."""
        is_later = "RELSHIPP" in header
        if is_later != (self.year >= 2019):
            raise ValueError(f"its columns are those of {'2019 or later' if is_later else '2018 or earlier'}")
        dated = serial_numbers.filter(pc.equal(pc.binary_length(serial_numbers), 13))
        years = sorted(pc.utf8_slice_codeunits(dated, 0, 4).unique().to_pylist())
        if len(years) > 1:
            raise ValueError(f"it holds the years {years[0]} to {years[-1]}, as a 5-year file does")
        if years and int(years[0]) != self.year and (int(years[0]) >= 2019) == is_later:
            raise ValueError(f"its serial numbers are those of {years[0]}")


def read_all(files: Sequence[PersonFile], columns: Sequence[str]) -> pd.DataFrame:
    """Return the files' rows, one after another.

    `file` is each row's position in `files`, and households are distinct.
    """
    names = {name for file in files for name in (file.name, f"{file.name}.gz", file.archive)}
    at_hand = [path for path in local_files() if path.name in names]
    tables, households = [], 0
    failures: dict[PersonFile, OSError] = {}
    for position, file in enumerate(files):
        try:
            # After one failure the others get a single try, or a machine with no network would wait for minutes.
            table = file.read(columns, at_hand, retries=0 if failures else 3)
        except (DownloadError, FileNotFoundError) as error:
            failures[file] = error
            continue
        tables.append(table.assign(file=np.int16(position), household=table["household"] + households))
        households += int(table["household"].max()) + 1
    if failures:
        raise FileNotFoundError(_explain(failures))
    return pd.concat(tables, ignore_index=True)


def _explain(failures: dict[PersonFile, OSError]) -> str:
    """Name every file that cannot be had with its cause, and say where to put those that were not downloaded."""
    states: dict[tuple[int, str], list[str]] = {}
    for file, error in failures.items():
        states.setdefault((file.year, str(error)), []).append(file.state)
    message = ". ".join(f"{', '.join(alike)} in {year}: {cause}" for (year, cause), alike in states.items())
    if len(states) > 1:  # a report shortens a long message, so all the names come first
        years = dict.fromkeys(file.year for file in failures)
        names = [f"{', '.join(file.state for file in failures if file.year == year)} in {year}" for year in years]
        message = f"{' and '.join(names)}. {message}"
    message = f"cannot get the ACS {'file' if len(failures) == 1 else 'files'} of {message}"
    if missing := [file for file, error in failures.items() if isinstance(error, DownloadError)]:
        first = missing[0]
        message += (
            f". Put {first.url} in {first.cached.parent}, or in a folder named {first.year} under {data_folders_text()}"
        )
        message += "; and the others likewise" if len(missing) > 1 else ""
    return message


@contextmanager
def _faults_as_value_errors() -> Iterator[None]:
    """Raise the errors of a damaged archive as `ValueError`, which makes `download` go on to the next address."""
    try:
        yield
    except UNREADABLE as error:
        raise ValueError(str(error)) from None


def _heading(name: str, header: list[str]) -> str:
    for heading in (name, _LATER_NAMES.get(name)):
        if heading in header:
            return heading
    raise ValueError(f"it has no column {name}")


def _as_in_2018(heading: str, values: np.ndarray) -> np.ndarray:
    if heading not in _EARLIER_CODES:
        return values
    earlier: np.ndarray = pd.Series(values).map(_EARLIER_CODES[heading]).to_numpy(np.float32)
    strange = np.isnan(earlier) & ~np.isnan(values)
    if strange.any():
        raise ValueError(f"{heading} has the unknown code {values[strange][0]:g}")
    return earlier
