"""The list of the files that a report wrote, so that only those are ever removed."""

import json
import shutil
from pathlib import Path

from fairbench.results.layout import (
    DRAFT,
    REPORT_FILE,
    REPORT_MANIFEST,
    is_results_file,
)


def listed_files(listing: Path) -> list[str]:
    """Read a JSON list of a results folder's files. A name that fairbench would not have written is left out."""
    try:
        return [name for name in json.loads(listing.read_bytes()) if isinstance(name, str) and is_results_file(name)]
    except (OSError, ValueError, TypeError, RecursionError):
        return []


def report_files(report: Path) -> list[str]:
    """List the files that fairbench wrote in a report's folder, with the page first."""
    manifest = report / REPORT_MANIFEST
    listed = manifest.read_text(errors="replace").split() if manifest.exists() else []
    return sorted(filter(REPORT_FILE.fullmatch, listed), key=lambda name: name != "index.html")


def remove_report(report: Path) -> bool:
    """Delete the files of a report that fairbench wrote, and return whether there were any."""
    names = report_files(report)
    for name in names:
        (report / name).unlink(missing_ok=True)
    (report / REPORT_MANIFEST).unlink(missing_ok=True)
    shutil.rmtree(report / DRAFT, ignore_errors=True)
    return bool(names)
