"""The stored suites of some results as files, with the commands that run them again."""

import json
import shlex
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from fairbench.results.folder import Results


@dataclass(frozen=True)
class StoredSuite:
    """One suite behind some results. A suite that held live objects is not stored."""

    file_name: str
    """No other suite of these results has it."""
    text: str
    seeds: int | None
    """What `--seeds` was, if it was given."""
    out: str
    stored: dict[str, Any]

    @property
    def command(self) -> str:
        if "text" in self.stored:
            seeds = f" --seeds {self.seeds}" if self.seeds else ""
            return f"fairbench run {shlex.quote(self.file_name)} --out {self.out}{seeds}"
        call = f"fairbench.run(json.load(open({self.file_name!r})), {self.out!r}, seeds={self.seeds})"
        return f'python -c "import json, fairbench; "{shlex.quote(call)}'


def stored_suites(results: Results) -> list[StoredSuite]:
    found: list[StoredSuite] = []
    every = results.record["suites"]
    for number, stored in enumerate(every, 1):
        stem, suffix = PurePosixPath(stored["name"]).stem.lstrip("-"), ".toml" if "text" in stored else ".json"
        while any(other.file_name == stem + suffix for other in found):
            stem += f"-{number}"
        text = stored["text"] if "text" in stored else json.dumps(stored["content"], indent=1)
        seeds = stored["seeds"] if "seeds" in stored else _common_seeds(results)
        out = "rerun" if len(every) == 1 else f"rerun-{number}"
        found.append(StoredSuite(stem + suffix, text, seeds, out, stored))
    return found


def _common_seeds(results: Results) -> int | None:
    """Work out `--seeds` for earlier formats, which did not store it. It gives every method the seeds from 0."""
    seeds = {tuple(sorted(some)) for some in results.cells.groupby(["dataset", "protocol", "method"]).seed.unique()}
    common = min(seeds) if len(seeds) == 1 else ()
    return len(common) if common and common == tuple(range(len(common))) else None
