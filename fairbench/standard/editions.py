"""The editions of the standard benchmark: one folder of data for each, and what it says.

definition.toml has the candidate tasks and the tracks, and entrants.toml the methods that come with fairbench. Each
track is frozen by itself: TRACK.json has what was measured of its tasks, once, and TRACK.parquet its entrants' results.
"""

import json
import tomllib
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from fairbench.core.errors import InputError, unknown

HOME = Path(__file__).with_name("frozen")
FIFTHS = 5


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

    @property
    def tasks_file(self) -> Path:
        return self.folder / f"{self.name}.json"

    @property
    def results_file(self) -> Path:
        return self.folder / f"{self.name}.parquet"

    @cached_property
    def definition(self) -> dict[str, Any]:
        return tomllib.loads((self.folder / "definition.toml").read_text("utf-8"))

    @cached_property
    def frozen(self) -> dict[str, Any]:
        """By candidate task: its data's hashes, size and columns, its splits, and its reference's figures."""
        return dict(json.loads(self.tasks_file.read_text("utf-8"))["tasks"])

    @property
    def rules(self) -> dict[str, Any]:
        return dict(self.definition["tracks"][self.name])

    @property
    def gaps(self) -> list[str]:
        """The gap metrics, each of which has a leaderboard of its own."""
        return list(self.definition["admission"])

    @property
    def most_settings(self) -> int:
        """How many settings one entry may have. With 1, each setting of a grid is an entry of its own."""
        return int(self.definition["most_settings"])

    @property
    def stretches(self) -> int:
        """The number of consecutive parts ("stretches") of a run that are counted apart: 5 on a stream, or else 1."""
        return FIFTHS if "fifths" in self.rules else 1

    @property
    def compares_all_groups(self) -> bool:
        """Whether a gap is the highest group's rate less the lowest's, and not the privileged one's less the rest's."""
        return "smallest_group" in self.rules

    @property
    def candidates(self) -> dict[str, dict[str, Any]]:
        """Each candidate task's dataset. A track that lists `sensitive` attributes has only the tasks listed there."""
        every = self.definition["candidates"]
        if "sensitive" not in self.rules:
            return dict(every)
        return {task: every[task] | {"sensitive": names} for task, names in self.rules["sensitive"].items()}

    @cached_property
    def blocks(self) -> dict[str, dict[str, Any]]:
        """This track's blocks in entrants.toml, keyed by a hash of each one's content. Stored runs record that hash."""
        listed = tomllib.loads((self.folder / "entrants.toml").read_text("utf-8"))[self.name]
        return {sha256(json.dumps(block, sort_keys=True).encode()).hexdigest()[:8]: block for block in listed}

    def tasks(self, gap: str | None = None) -> list[str]:
        """List the tasks that count on the leaderboard of this `gap` or, with none given, on any leaderboard."""
        gaps = [gap] if gap else self.gaps
        return [task for task, facts in self.frozen.items() if any(not facts["gaps"][one]["fails"] for one in gaps)]

    def block(self, task: str, rows: int, frozen: str | None) -> dict[str, Any]:
        """Build the part of a suite that runs one task, whose dataset has this many `rows` and this hash."""
        definition, rules = self.definition, self.rules
        dataset = {
            "use": "fairbench.standard.sampling:sample",
            "label": task,
            "source": self.candidates[task],
            "options": definition.get("options", {}),
            "most_rows": definition["most_rows"],
            "smallest_group": rules.get("smallest_group"),
            "frozen": frozen,
        }
        return {
            "datasets": {key: value for key, value in dataset.items() if value is not None},
            "protocol": rules["protocol"],
            "seeds": rules["seeds_if_small"] if rows < definition["small_under"] else rules["seeds"],
            "metrics": rules["metrics"],
        }


def editions() -> list[str]:
    """List the editions by their names, such as standard-1, with the newest last."""
    return sorted((path.parent.name for path in HOME.glob("*/definition.toml")), key=lambda name: (len(name), name))


def tracks(edition: str | None = None) -> dict[str, Track]:
    """Return every track of one edition, or of all, keyed by a name such as standard-1/batch."""
    chosen = [edition] if edition else editions()
    found = (Track(edition, name) for edition in chosen for name in Track(edition, "").definition["tracks"])
    return {str(track): track for track in found}


def find_track(name: str) -> Track:
    if name not in (known := tracks()):
        raise InputError(unknown("benchmark", name, known))
    return known[name]
