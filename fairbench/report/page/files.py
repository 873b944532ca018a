"""The files of a report, which replace those of the last one together."""

import shutil
from pathlib import Path

from fairbench.core.errors import InputError
from fairbench.report.words import text
from fairbench.results.layout import DRAFT, REPORT_MANIFEST
from fairbench.results.report_files import report_files
from fairbench.results.storing import write_atomically


class ReportFiles:
    """The report's files, drafted aside. A list is kept, so that the next report replaces these and no others."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._stems = folder, set[str]()
        self.names: list[str] = []
        self._old = report_files(folder)
        shutil.rmtree(folder / DRAFT, ignore_errors=True)

    def stem(self, kind: str, title: str) -> str:
        stem = base = f"{kind}/{text.slug(title)}"
        number = 1
        while stem in self._stems:
            number += 1
            stem = f"{base}-{number}"
        self._stems.add(stem)
        return stem

    def new(self, name: str) -> Path:
        if (self.folder / name).exists() and name not in self._old:
            raise InputError(f"{self.folder / name} was not written by fairbench; move it first")
        path = self.folder / DRAFT / name
        path.parent.mkdir(parents=True, exist_ok=True)
        self.names.append(name)
        return path

    def replace_the_old(self) -> None:
        """Move the drafts into place, the page last, and delete what is left of the old report."""
        write_atomically(self.folder / REPORT_MANIFEST, "\n".join(dict.fromkeys(self._old + self.names)))
        for name in self.names:
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / DRAFT / name).replace(self.folder / name)
        for name in set(self._old) - set(self.names):
            (self.folder / name).unlink(missing_ok=True)
        write_atomically(self.folder / REPORT_MANIFEST, "\n".join(self.names))
        shutil.rmtree(self.folder / DRAFT)
