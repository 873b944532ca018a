"""Getting results ready for analysis."""

from os import PathLike
from pathlib import Path

from fairbench.analysis.leaderboard import with_leaderboard
from fairbench.results.folder import Results
from fairbench.results.format import FORMAT
from fairbench.results.reading import read_folder


def loaded(results: Results | str | Path) -> Results:
    """Open a folder, unless results are given. The leaderboard of an earlier format is built afresh."""
    if not isinstance(results, str | PathLike):
        return results
    results = read_folder(results)
    return results if results.record["format"] == FORMAT else with_leaderboard(results)
