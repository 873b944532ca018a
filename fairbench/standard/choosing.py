"""Which leaderboard is meant, from the options that are given and from the results that are entered."""

from collections.abc import Sequence
from pathlib import Path

from fairbench.analysis.loading import loaded
from fairbench.core.errors import InputError, listing, unknown
from fairbench.results.folder import Results
from fairbench.standard.editions import Track, editions, tracks
from fairbench.standard.runs import tracks_of

Entered = Results | str | Path


def opened(given: Sequence[Entered]) -> list[Results]:
    """Open each folder once, and refuse one that holds no results of the benchmark."""
    entered = list({results.folder.resolve(): results for results in map(loaded, given)}.values())
    for results in entered:
        if not tracks_of(results):
            raise InputError(
                f"{results.folder} is refused: it ran on other rows and folds than the benchmark's. "
                f'Run its methods from a suite with benchmark = "{next(iter(tracks(editions()[-1])))}"'
            )
    return entered


def opening_track(entered: Sequence[Results], name: str | None, edition: str | None) -> Track:
    """Choose the track that a page opens on. The results may be of any tracks of its edition."""
    track = _track(entered, name, edition)
    for results in entered:
        if track.edition not in {one.edition for one in tracks_of(results)}:
            raise _of_another(results, track)
    return track


def only_track(entered: Sequence[Results], name: str | None, edition: str | None) -> Track:
    """Choose the track of one table, which all the results must have."""
    every = {str(track): None for results in entered for track in tracks_of(results)}
    if name is None and len(every) > 1:
        raise InputError(f"these results are of {listing(every)}; rank one track at a time, or use --format html")
    track = _track(entered, name, edition)
    for results in entered:
        if track not in tracks_of(results):
            raise _of_another(results, track)
    return track


def gap_of(track: Track, name: str | None) -> str:
    if name not in (None, *track.gaps):
        raise InputError(unknown("metric", name, track.gaps))
    return name or track.gaps[0]


def _track(entered: Sequence[Results], name: str | None, edition: str | None) -> Track:
    """Choose the track and edition that are named, or else those of the results, or else the newest edition's first."""
    if edition not in (None, *editions()):
        raise InputError(unknown("edition", edition, editions()))
    usual = tracks_of(entered[0])[0] if entered else next(iter(tracks(editions()[-1]).values()))
    of_edition = {track.name: track for track in tracks(edition or usual.edition).values()}
    if name is None:
        return of_edition.get(usual.name, next(iter(of_edition.values())))
    if name not in (known := of_edition | tracks()):
        raise InputError(unknown("track", name, of_edition))
    if edition not in (None, known[name].edition):
        raise InputError(f"{name} is no track of {edition}; leave out --edition")
    return known[name]


def _of_another(results: Results, track: Track) -> InputError:
    return InputError(f"{results.folder} is refused: it holds results of {tracks_of(results)[0]}, not of {track}")
