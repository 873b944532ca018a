"""Downloading one OpenML dataset into the openml package's cache.

It asks for what that package's client asks for, in the same order. The client itself is not used: it has no
timeout, holds an ARFF file in memory, takes parquet over plain HTTP, and gives up on a proxy's error page.
"""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import pyarrow.parquet as pq
import requests

from fairbench.kit.download import DownloadError, download, locked

_BUSY_DATABASE = "107"  # the one error of OpenML's own that its client tries again


@dataclass
class OpenMLFiles:
    """One dataset's description and table, which must arrive within `timeout` seconds of this being made."""

    id: int
    server: str
    apikey: str = field(repr=False)
    timeout: float
    started: float = field(default_factory=time.monotonic)

    def download_into(self, folder: Path, tables: list[str], is_cached: Callable[[], object]) -> None:
        """Put in the folder the description, and the first of these tables that can be had, or else nothing."""
        try:
            with locked(folder, self._seconds_left):
                if not is_cached():  # another process may have downloaded them while this one waited
                    self._download_both(folder, tables)
        except DownloadError as error:
            if self._seconds_left <= 0:
                raise TimeoutError(
                    f"OpenML dataset {self.id} did not arrive from {self.server} within {self.timeout:g} s; "
                    "try later, or raise timeout"
                ) from None
            message = f"OpenML dataset {self.id} could not be fetched from {self.server}: {error}"
            raise ConnectionError(message) from None

    def _download_both(self, folder: Path, tables: list[str]) -> None:
        with TemporaryDirectory(dir=folder.parent, prefix=".download-") as scratch:
            description = Path(scratch, "description.xml")
            self._download(f"{self.server.rstrip('/')}/data/{self.id}", description, _check_description)
            table = self._download_first_table(description, tables)
            folder.mkdir(exist_ok=True)
            for path in (table, description):
                path.replace(folder / path.name)

    def _download_first_table(self, description: Path, names: list[str]) -> Path:
        described = ElementTree.parse(description)
        check_md5 = partial(_check_md5, described.findtext("{*}md5_checksum", "").strip())
        causes = []
        for path in map(description.with_name, names):
            is_parquet = path.suffix == ".pq"
            if url := described.findtext("{*}parquet_url" if is_parquet else "{*}url", "").strip():
                try:
                    return self._download(url, path, _check_parquet if is_parquet else check_md5)
                except DownloadError as error:
                    causes.append(str(error))
        raise DownloadError("; ".join(causes) or "its description gives no file")

    def _download(self, url: str, path: Path, check: Callable[[Path], None]) -> Path:
        get = partial(self._get, is_parquet=path.suffix == ".pq")
        return download(url, path, check=check, get=get, timeout=self._seconds_left)

    def _get(self, url: str, *, is_parquet: bool) -> requests.Response:
        # Parquet files are public and on another host. If that is silent, time must be left for the ARFF file.
        key = {"api_key": self.apikey} if self.apikey and not is_parquet else {}
        patience = self._seconds_left / (3 if is_parquet else 1)
        try:
            response = requests.get(url, params=key, stream=True, timeout=patience)
        except requests.Timeout:
            raise ValueError(f"no answer within {patience:.0f} s") from None
        except requests.RequestException as error:
            raise ConnectionError(self._without_key(str(error))) from None  # it may quote the whole address
        if response.status_code != 200:
            self._raise_openml_error(response)
        return response

    def _raise_openml_error(self, response: requests.Response) -> None:
        """Raise the error that OpenML explains in XML. Leave any other reply to be judged by its status."""
        body = b""
        with response:
            # read1 does not wait for more than has arrived, so a trickle cannot outlast the timeout.
            while self._seconds_left > 0 and (chunk := response.raw.read1(2**16, decode_content=True)):
                body += chunk
        with suppress(ElementTree.ParseError):
            reply = ElementTree.fromstring(body)
            code, message = reply.findtext("{*}code"), reply.findtext("{*}message")
            if code or message:
                may_pass = code == _BUSY_DATABASE or response.status_code in (408, 429) or response.status_code >= 500
                raise (ConnectionError if may_pass else ValueError)(self._without_key(message or f"error {code}"))

    def _without_key(self, message: str) -> str:
        return message.replace(self.apikey, "...") if self.apikey else message

    @property
    def _seconds_left(self) -> float:
        return self.started + self.timeout - time.monotonic()


def _check_description(path: Path) -> None:
    with suppress(ElementTree.ParseError):
        if ElementTree.parse(path).getroot().tag.endswith("data_set_description"):
            return
    raise ConnectionError("the reply is not a dataset's description")


def _check_parquet(path: Path) -> None:
    """Check the format's footer, which shows that all of the file came. OpenML gives no checksum for parquet."""
    try:
        pq.read_metadata(path)
    except (ValueError, OSError):
        raise ConnectionError("the reply is not a whole parquet file") from None


def _check_md5(expected: str, path: Path) -> None:
    with path.open("rb") as file:
        found = hashlib.file_digest(file, partial(hashlib.md5, usedforsecurity=False)).hexdigest()
    if expected and found != expected:
        raise ConnectionError(f"the checksum is {found}, and OpenML's is {expected}")
