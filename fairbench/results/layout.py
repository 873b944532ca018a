"""The names of a results folder's files and key columns. fairbench reads, writes and deletes no other files."""

import re
from pathlib import Path

RECORD, SUITE_COPY = "fairbench-run.json", "fairbench-suite.toml"
CELL_TABLES = ("scores", "cells", "groups", "curves", "counts")
"""Those whose rows each belong to one cell."""
TABLES = ("leaderboard", *CELL_TABLES)
CELL_NAMES = ["dataset", "protocol", "method", "seed", "fold"]
"""The columns that tell one cell from another."""
CONTEST = ["dataset", "protocol", "attribute"]
"""The columns that tell which figures can be compared, and so belong in one table."""
OUTCOMES, LOGS, REPORT = "outcomes", "logs", "report"

HIDDEN = ".fairbench"
"""How the names of fairbench's own working files begin."""
LOCK = ".fairbench.lock"
DRAFT = ".fairbench-draft"
"""New files, while they are being written."""
PENDING = ".fairbench-pending"
"""The finished draft, until its files have been moved into place."""
OUTDATED = "outdated.json"
"""In the pending folder: the files that the new tables no longer need."""
LOCAL_SUITES = ".fairbench-suites.json"
"""The suites with their paths on this machine, which the record leaves out."""
REPORT_MANIFEST = ".fairbench-files"

CELL_ID = re.compile(r"[0-9a-f]{16}")
OUTCOME_FILE = re.compile(r"outcomes/[0-9a-f]{16,32}(-[0-9a-f]{12,32})?(\.v[0-9]{1,9})?\.parquet")
LOG_FILE = re.compile(r"logs/[0-9a-f]{16}\.txt")
REPORT_FILE = re.compile(r"(figures/|tables/)?[a-z0-9-]{1,200}\.[a-z]{1,8}")
TOP_FILES = (RECORD, SUITE_COPY, LOCAL_SUITES, *(f"{name}.parquet" for name in TABLES))


def is_results_file(name: str) -> bool:
    """Tell whether a path inside a results folder is one that `run` or `merge` could have written."""
    return name in TOP_FILES or bool(OUTCOME_FILE.fullmatch(name) or LOG_FILE.fullmatch(name))


def newest(folder: Path, name: str) -> Path:
    """Find the current copy of a file. If `writing.save` was interrupted, it may still be in the pending folder."""
    return folder / PENDING / name if (folder / PENDING / name).exists() else folder / name
