"""Writing a results folder so that, wherever the writing stops, readers see either all old files or all new ones.

New files are gathered in a draft folder. One rename makes that the pending folder, whose files readers prefer to those
beside it. They are then moved into place, by this process or by the next. fairbench replaces or deletes only files
that it wrote.
"""

import json
import logging
import shutil
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fairbench.core.errors import InputError
from fairbench.results.checking import check_files
from fairbench.results.folder import Results
from fairbench.results.format import FORMAT, SCHEMAS, VERSION_KEY, require_known_version
from fairbench.results.layout import (
    DRAFT,
    LOCAL_SUITES,
    LOCK,
    LOGS,
    OUTCOMES,
    OUTDATED,
    PENDING,
    RECORD,
    REPORT,
    SUITE_COPY,
    is_results_file,
)
from fairbench.results.reading import stored_record
from fairbench.results.report_files import listed_files, remove_report
from fairbench.results.storing import to_json

log = logging.getLogger("fairbench")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Check a folder, and keep other commands from writing to it. The lock is released however this process ends."""
    import filelock  # slow to import, and reading results does without

    check_files(folder)
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(folder / LOCK, timeout=0))
        except filelock.Timeout:
            raise InputError(f"{folder} is in use by another run, merge or report; wait for it to end") from None
        except PermissionError as error:
            raise InputError(f"cannot write results in {folder}: {error.strerror}") from error
        except (NotImplementedError, OSError):
            warnings.warn(f"{folder} cannot be locked on this system; let no other run write to it now", stacklevel=1)
        yield


@contextmanager
def claimed(folder: Path, suite_text: str | None = None) -> Iterator[None]:
    """Lock a folder for new tables, and finish whatever a stopped command left in it."""
    check_files(folder)
    _refuse_what_is_not_ours(folder, suite_text)
    try:
        (folder / OUTCOMES).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write results in {folder}: {error.strerror}") from error
    with locked(folder):
        _finish_pending(folder)
        for inside in (folder, folder / OUTCOMES, folder / LOGS):
            for leftover in inside.glob(".*.fairbench-partial"):
                leftover.unlink()
        yield


def save(
    results: Results,
    suite_text: str | None = None,
    copies: Mapping[str, Path] = {},
    outdated: Iterable[str] = (),
) -> None:
    """Replace a claimed folder's tables and record at once, adding `copies` and deleting the `outdated` files."""
    folder, draft = results.folder, results.folder / DRAFT
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        for name, source in copies.items():
            if source.is_file() and source.resolve() != (folder / name).resolve():
                (draft / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(source, draft / name)
        for name, schema in SCHEMAS.items():
            table = pa.Table.from_pandas(getattr(results, name), schema, preserve_index=False, nthreads=1)
            sink = pa.BufferOutputStream()
            pq.write_table(table.replace_schema_metadata(schema.metadata), sink)
            (draft / f"{name}.parquet").write_bytes(sink.getvalue().to_pybytes())
        if suite_text is not None:
            (draft / SUITE_COPY).write_bytes(suite_text.encode())
        (draft / LOCAL_SUITES).write_bytes(to_json(results.local_suites).encode())
        (draft / RECORD).write_bytes(to_json({**results.record, "format": FORMAT}, indent=1).encode())
        to_delete = [*outdated, SUITE_COPY] if suite_text is None else list(outdated)
        (draft / OUTDATED).write_bytes(json.dumps(to_delete).encode())
        if remove_report(folder / REPORT):
            log.info("The report on the earlier tables is removed; `fairbench report %s` draws it again", folder)
        draft.replace(folder / PENDING)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    _finish_pending(folder)


def _finish_pending(folder: Path) -> None:
    pending = folder / PENDING
    for name in listed_files(pending / OUTDATED):
        (folder / name).unlink(missing_ok=True)
    (pending / OUTDATED).unlink(missing_ok=True)
    for path in sorted(pending.rglob("*.*")):
        if is_results_file(name := path.relative_to(pending).as_posix()):
            (folder / name).parent.mkdir(exist_ok=True)
            path.replace(folder / name)
    shutil.rmtree(pending, ignore_errors=True)


def _refuse_what_is_not_ours(folder: Path, suite_text: str | None) -> None:
    record = stored_record(folder)
    if isinstance(record.get("format"), int):
        require_known_version(record["format"], folder / RECORD)
    has_been_written = (folder / RECORD).exists() or (folder / PENDING).exists()
    for path in (folder / f"{name}.parquet" for name in SCHEMAS):
        if not path.exists():
            continue
        try:
            version = (pq.read_metadata(path).metadata or {}).get(VERSION_KEY)
        except (OSError, pa.ArrowException):  # ours and damaged, if we have written here before
            version = FORMAT if has_been_written else None
        if version is None:
            raise _not_ours(path)
        require_known_version(int(version), path)
    copy = folder / SUITE_COPY
    if copy.exists() and not (folder / PENDING).exists():
        suites = record.get("suites") if "merged" not in record else None
        written = [suite.get("text") for suite in suites if isinstance(suite, dict)] if isinstance(suites, list) else []
        is_past_telling = has_been_written and not record  # the record is damaged
        if not is_past_telling and copy.read_text("utf-8-sig", "replace") not in (*written, suite_text):
            raise _not_ours(copy)


def _not_ours(path: Path) -> InputError:
    return InputError(f"{path} was not written by fairbench; move it, or choose another --out")
