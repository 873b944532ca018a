"""The editions of the standard benchmark: one folder of data for each, and what it says.

definition.toml has the candidate tasks and the tracks, and frozen.json what was measured of them, once. entrants.toml
lists the methods whose results are in reference.parquet.
"""

import json
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fairbench.core.errors import InputError, unknown

HOME = Path(__file__).with_name("frozen")


@dataclass(frozen=True)
class Track:
    """One track (such as batch or stream) of one edition of the benchmark."""

    edition: str
    name: str

    def __str__(self) -> str:
        return f"{self.edition}/{self.name}"

    @property
    def folder(self) -> Path:
        return HOME / self.edition

    @cached_property
    def definition(self) -> dict[str, Any]:
        return tomllib.loads((self.folder / "definition.toml").read_text("utf-8"))

    @cached_property
    def frozen(self) -> dict[str, Any]:
        """By candidate task: its data's hashes, size and columns, and under `tracks` its splits and figures."""
        return dict(json.loads((self.folder / "frozen.json").read_text("utf-8"))["tasks"])

    @property
    def rules(self) -> dict[str, Any]:
        return dict(self.definition["tracks"][self.name])

    @property
    def gaps(self) -> list[str]:
        """The gap metrics, each of which has a leaderboard of its own."""
        return list(self.definition["admission"])

    def facts(self, task: str) -> dict[str, Any]:
        return dict(self.frozen[task]["tracks"][self.name])

    def tasks(self, gap: str | None = None) -> list[str]:
        """List the tasks that count on the leaderboard of this `gap` or, with none given, on any leaderboard."""
        gaps = [gap] if gap else self.gaps
        return [task for task in self.frozen if any(not self.facts(task)["gaps"][one]["fails"] for one in gaps)]

    def block(self, task: str, rows: int, frozen: str | None) -> dict[str, Any]:
        """Build the part of a suite that runs one task, whose dataset has this many `rows`."""
        definition, rules = self.definition, self.rules
        dataset = {"use": "fairbench.standard.sampling:sample", "label": task, "source": definition["candidates"][task]}
        dataset |= {"options": definition.get("options", {}), "most_rows": definition["most_rows"]} | (
            {"frozen": frozen} if frozen else {}
        )
        seeds = rules["seeds_if_small"] if rows < definition["small_under"] else rules["seeds"]
        return {"datasets": dataset, "protocol": rules["protocol"], "seeds": seeds, "metrics": rules["metrics"]}


def editions() -> list[str]:
    """List the editions by their names, such as standard-1, with the newest last."""
    return sorted((path.parent.name for path in HOME.glob("*/definition.toml")), key=lambda name: (len(name), name))


def tracks() -> dict[str, Track]:
    """Return every track of every edition, keyed by a name such as standard-1/batch."""
    found = (Track(edition, name) for edition in editions() for name in Track(edition, "").definition["tracks"])
    return {str(track): track for track in found}


def find_track(name: str) -> Track:
    if name not in (known := tracks()):
        raise InputError(unknown("benchmark", name, known))
    return known[name]
