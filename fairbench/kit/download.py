"""Downloading a file into a cache: once, however many processes want it, from the first address that has it.

pooch, filelock and requests are imported only when something must be downloaded, because they are slow to import.
"""

from __future__ import annotations

import hashlib
import logging
import math
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from fairbench.core import privacy
from fairbench.core.errors import InputError

if TYPE_CHECKING:
    from requests import Response

__all__ = ["DownloadError", "cache_folder", "download", "is_offline", "locked"]

SILENCE_SECONDS = 20.0
PROGRESS_SECONDS = 5.0
DOWNLOAD_SECONDS = 180.0
SLOWEST_BYTES_A_SECOND = 50_000
"""What arrives extends `DOWNLOAD_SECONDS` at this rate, so a large file has time and a trickle ends."""

log = logging.getLogger("fairbench")


class DownloadError(OSError):
    """A file could not be downloaded. The message names each address that was tried, and why it failed.

    >>> print(DownloadError("https://example.org/loans.csv: the server answered 403 Forbidden"))
    https://example.org/loans.csv: the server answered 403 Forbidden
    """


def download(
    urls: str | Sequence[str],
    path: str | Path,
    *,
    sha256: str | None = None,
    check: Callable[[Path], object] | None = None,
    prepare: Callable[[Path, str], object] | None = None,
    get: Callable[[str], Response] | None = None,
    retries: int = 3,
    timeout: float | None = None,
) -> Path:
    """Download a file unless a sound copy is cached, and return its path. Raise `DownloadError` if it cannot be had.

    One process downloads while the others wait. Progress goes to the logger `fairbench`.

    urls: the addresses, in the order to try them.
    path: where the file is cached. A damaged file there is replaced, and a partial one is never put there.
    sha256: the file's hash. Give this, or `check`, or both.
    check: called with the path of a cached or new file. It raises an error if the file is wrong.
    prepare: called with the path and address of each new file, before the checks. It may rewrite the file, say to
        unpack an archive, or raise an error.
    get: called with an address in place of `requests.get`, say to add a key. It must pass `stream=True` and a timeout.
    retries: how many more times to try the addresses whose failure may pass, after 1, 2, 3... seconds.
    timeout: the seconds allowed in all. By default each try gets 3 minutes, and 20 seconds for each megabyte.

    In `check`, `prepare` and `get`, raise `ValueError` to give up on the address, or `OSError` if another try may help.

    >>> _ = Path("loans.csv").write_text("age,repaid")  # as if it had been downloaded before
    >>> addresses = ["https://example.org/loans.csv", "https://mirror.example.org/loans.csv"]
    >>> download(addresses, "loans.csv", check=lambda path: pd.read_csv(path, usecols=["repaid"])).name
    'loans.csv'
    """
    urls, path = [urls] if isinstance(urls, str) else list(urls), Path(path)
    if not urls:
        raise InputError(f"urls is empty; give an address for {path.name}")
    if not (sha256 or check):
        raise InputError(f"give sha256 or check, so that a damaged {path.name} can be told from a sound one")
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    job = _Download(urls, path, sha256, check, prepare, get or _get, retries, deadline)
    if not job.is_cached():
        if is_offline():
            raise DownloadError("FAIRBENCH_OFFLINE forbids downloads")
        with locked(path, timeout):
            if not job.is_cached():  # another process may have downloaded it while this one waited
                job.run()
    return path


def cache_folder() -> Path:
    """Return the folder for downloads: `fairbench` under $XDG_CACHE_HOME, or else under ~/.cache. It may not exist yet.

    >>> cache_folder().name
    'fairbench'
    """
    return privacy.cache_folder()


def is_offline() -> bool:
    """Tell whether the variable FAIRBENCH_OFFLINE forbids downloads.

    >>> is_offline() in (True, False)
    True
    """
    return os.environ.get("FAIRBENCH_OFFLINE", "") not in ("", "0")


@contextmanager
def locked(path: Path, timeout: float | None = None) -> Iterator[None]:
    """Hold the lock of a file or folder in a cache. Use it on a folder whose files must be downloaded together.

    path: what to lock. The lock is a hidden, empty file beside it.
    timeout: the seconds to wait for another process to release it. By default there is no limit.

    >>> with locked(Path("cache/loans")):
    ...     Path("cache/loans").mkdir(exist_ok=True)
    """
    import filelock

    lock = filelock.FileLock(path.with_name(f".{path.name}.lock"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=-1 if timeout is None else max(timeout, 0))
    except filelock.Timeout:
        raise DownloadError(f"another process is still downloading {path}") from None
    except (OSError, NotImplementedError) as error:  # the second is from a file system that has no locks
        raise DownloadError(f"the cache {path.parent} cannot be written: {error}") from None
    try:
        yield
    finally:
        lock.release()


@dataclass
class _Download:
    """The arguments of one call of `download`, and what has failed so far."""

    urls: list[str]
    path: Path
    sha256: str | None
    check: Callable[[Path], object] | None
    prepare: Callable[[Path, str], object] | None
    get: Callable[[str], Response]
    retries: int
    deadline: float
    rounds: int = 0
    failures: dict[str, Exception] = field(default_factory=dict)

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def is_cached(self) -> bool:
        if not os.path.isfile(self.path):  # noqa: PTH113 - Path.is_file raises if the folder cannot be read
            return False
        try:
            self._verify(self.path)
        except (ValueError, OSError):
            return False
        return True

    def run(self) -> None:
        """Download the file and move it to its place. The caller holds the lock."""
        import pooch

        # Its name is fixed, so what a killed process left there is removed along with it.
        scratch = self.path.with_name(f".{self.path.name}.partial")
        fetcher = pooch.Pooch(scratch, "", registry={self.path.name: None}, retry_if_failed=self.retries)
        this_thread = threading.get_ident()

        def is_from_elsewhere(record: logging.LogRecord) -> bool:
            return record.thread != this_thread

        pooch.get_logger().addFilter(is_from_elsewhere)  # pooch prints its own messages, which repeat ours
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            Path(fetcher.fetch(self.path.name, downloader=self._try_each_address)).replace(self.path)
        except DownloadError:
            raise
        except OSError as error:
            raise DownloadError(f"the cache {self.path.parent} cannot be written: {error}") from None
        finally:
            pooch.get_logger().removeFilter(is_from_elsewhere)
            shutil.rmtree(scratch, ignore_errors=True)

    def _try_each_address(self, _url: str, draft_name: str, _pooch: object) -> None:
        """Act as pooch's downloader. Every address gets a try before any gets another, so a dead host costs little."""
        from urllib3.exceptions import HTTPError

        self.rounds += 1
        draft = Path(draft_name)
        draft.unlink()  # pooch makes it readable by its owner alone, and a cache may be shared
        for url in self._addresses_left():
            try:
                self._receive(url, draft)
                self._accept(url, draft)
                return
            except (ValueError, OSError, HTTPError) as error:
                self.failures[url] = error
                log.info("%s: %s", url, error)
        pause = self.rounds  # pooch's, in seconds
        if self._addresses_left() and self.rounds <= self.retries and pause < self.seconds_left:
            log.info("%s: trying again in %d s", self.path.name, pause)
            raise ValueError("try again")  # pooch retries after a ValueError, and not after a DownloadError
        raise DownloadError("; ".join(f"{url}: {error}" for url, error in self.failures.items()))

    def _addresses_left(self) -> list[str]:
        return [url for url in self.urls if not isinstance(self.failures.get(url), ValueError)]

    def _receive(self, url: str, draft: Path) -> None:
        if self.seconds_left <= 0:
            raise ValueError("no time is left")
        with self.get(url) as response, ExitStack() as cleanup:
            _check_status(response)
            if self.deadline < math.inf:
                alarm = threading.Timer(self.seconds_left, response.raw.shutdown)  # this ends a read that is waiting
                alarm.start()
                cleanup.callback(alarm.cancel)
            size = response.raw.length_remaining
            size_text = f"{size / 1e6:.1f} MB" if size else "size unknown"
            log.info("downloading %s (%s) from %s", self.path.name, size_text, url)
            self._save(response, draft)
        if self.seconds_left <= 0:  # to a reply of no stated length, the alarm looks like its end
            raise ValueError("no time is left")

    def _save(self, response: Response, draft: Path) -> None:
        started = reported = time.monotonic()
        with draft.open("wb") as file:
            while chunk := response.raw.read1(2**16, decode_content=True):  # read1 does not wait for a whole chunk
                file.write(chunk)
                now, allowed = time.monotonic(), DOWNLOAD_SECONDS + file.tell() / SLOWEST_BYTES_A_SECOND
                if self.deadline == math.inf and now - started > allowed:
                    raise ValueError(f"not finished after {allowed:.1f} seconds")
                if now - reported >= PROGRESS_SECONDS:
                    log.info("%s: %.1f MB so far", self.path.name, file.tell() / 1e6)
                    reported = now

    def _accept(self, url: str, draft: Path) -> None:
        """Prepare and check a new file. Some servers refuse under the status 200, so name that cause if it fits."""
        with draft.open("rb") as file:
            start = file.read(1024)
        try:
            if self.prepare:
                self.prepare(draft, url)
            self._verify(draft)
        except (ValueError, OSError):
            if not start:
                raise ConnectionError("the server sent an empty reply in place of the file") from None
            if start.lstrip().startswith(b"<"):
                raise ConnectionError("the server sent a web page in place of the file") from None
            raise

    def _verify(self, path: Path) -> None:
        if self.sha256:
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != self.sha256.lower():
                    raise ValueError(f"the file does not have the expected sha256, {self.sha256}")
        if self.check:
            self.check(path)


def _get(url: str) -> Response:
    import requests

    return requests.get(url, stream=True, timeout=SILENCE_SECONDS)


def _check_status(response: Response) -> None:
    status = response.status_code
    answer = f"the server answered {status} {response.reason}".strip()
    if status == 202:  # figshare turns programs away like this
        raise ConnectionError(f"{answer}, and sent no file")
    if status in (408, 429) or status >= 500:
        raise ConnectionError(answer)
    if status != 200:
        raise ValueError(answer)
