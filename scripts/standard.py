"""Computes the standard benchmark's reference results: `make standard`.

    python scripts/standard.py [FOLDER] [--edition NAME] [--jobs N] [--block TRACK:NUMBER]...

Results are kept in FOLDER, so a stopped run goes on. An edition that has no frozen.json is frozen first.
"""

import argparse
import json
import tomllib
from dataclasses import replace
from pathlib import Path

import pandas as pd

import fairbench
from fairbench.api import plan
from fairbench.core import defaults
from fairbench.execution.tasks import make_dataset
from fairbench.metrics.declaring import Declaration
from fairbench.scoring.rates import chance_gap
from fairbench.standard.area import built_in, sizes
from fairbench.standard.editions import editions, tracks
from fairbench.standard.runs import COUNTS, as_counts, as_runs, margins, require_frozen, runs_of


def freeze(of_edition, folder, jobs):
    first, tasks = of_edition[0], {}
    for task in first.definition["candidates"]:
        data = make_dataset(plan(first.block(task, 0, None) | {"learners": "majority"}).cells[0].dataset, None)
        attribute = data.sensitive.columns[0]
        tasks[task] = {"hash": data.fingerprint, "source": data.facts["source"], "rows": len(data)}
        tasks[task] |= {"columns": len(data.columns), "attribute": attribute, "tracks": {}}
    for track in of_edition:
        blocks = [track.block(task, facts["rows"], facts["hash"]) for task, facts in tasks.items()]
        results = fairbench.run(
            {"learners": track.rules["references"], "cross": blocks}, folder / track.name, jobs=jobs
        )
        if set(results.cells.status) != {"ok"}:
            raise SystemExit(f"a reference did not finish: see {results.folder}")
        for task, runs in as_runs(results.cells, results).groupby("task"):
            tasks[task]["tracks"][track.name] = measured(track, runs)
    frozen = {"versions": results.record["versions"], "tasks": tasks}
    (first.folder / "frozen.json").write_text(one_line_a_track(frozen, of_edition))


def measured(track, runs):
    """A task's splits and reference figures, and what keeps it out of each gap's table."""
    counts = {method: as_counts(own[COUNTS]) for method, own in runs.groupby("method")}
    reference = max(counts, key=lambda method: sizes(defaults.PERFORMANCE, counts[method]).mean())
    counts, runs = counts[reference], runs[runs.method == reference]
    by_label = counts.confusion.sum(axis=-1)
    commoner = (by_label / by_label.sum(axis=1, keepdims=True)).mean(axis=0).max()
    accuracy, gaps = sizes(defaults.PERFORMANCE, counts).mean(), {}
    for name, needs in track.definition["admission"].items():
        gap = sizes(name, counts).mean()
        chance = chance_gap(replace(counts, table=counts.table.mean(axis=0)), Declaration.of(built_in(name)))
        faults = {
            "small lead": accuracy - commoner < needs["lead"],
            "small gap": gap < needs["gap"],
            "gap near chance": gap < needs["times_chance"] * chance,
        }
        gaps[name] = {"gap": gap, "chance": chance, "fails": [fault for fault, holds in faults.items() if holds]}
    splits = {
        f"{run.seed}/{run.fold}": {"hash": run.split, "rows": rows}
        for run, rows in zip(runs.itertuples(), margins(runs).astype(int).tolist(), strict=True)
    }
    return {"reference": reference, "commoner": commoner, "accuracy": accuracy, "gaps": gaps, "runs": splits}


def one_line_a_track(frozen, of_edition):
    text = json.dumps(frozen)
    for name in (*frozen["tasks"], *(track.name for track in of_edition)):
        text = text.replace(f'"{name}": {{', f'\n"{name}": {{')
    return text + "\n"


def entered(track, number, block, folder, jobs):
    """The runs of one block of entrants."""
    table = block.pop("table", None)
    suite = {"benchmark": str(track), "datasets": track.tasks(table), **block}
    results = fairbench.run(suite, folder / f"{track.name}-{number}", jobs=jobs)
    print(results, flush=True)
    if results.cells.data.isna().any():
        raise SystemExit(f"some data could not be had: see `fairbench show {results.folder}`")
    require_frozen(track, runs := runs_of(track, results))
    runs = runs.drop(columns=["sweep", "grid", "notes"])
    return runs.assign(track=track.name, block=number, table=table, versions=json.dumps(results.record["versions"]))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("results/standard"))
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--block", action="append", help="Only this block of entrants.toml, such as batch:1.")
    parser.add_argument("--edition", choices=editions(), default=editions()[-1], help="By default, the newest.")
    asked = parser.parse_args(arguments)
    of_edition = [track for track in tracks().values() if track.edition == asked.edition]
    home = of_edition[0].folder
    if not (home / "frozen.json").exists():
        freeze(of_edition, asked.folder, asked.jobs)
    entrants, file = tomllib.loads((home / "entrants.toml").read_text()), home / "reference.parquet"
    blocks = {
        f"{track.name}:{number}": (track, number, block)
        for track in of_edition
        for number, block in enumerate(entrants[track.name], 1)
    }
    for name in asked.block or blocks:
        parts = [entered(*blocks[name], asked.folder, asked.jobs)]
        if file.exists():
            earlier = pd.read_parquet(file)
            names = earlier.track + ":" + earlier.block.astype(str)
            parts.append(earlier[names.isin(blocks) & (names != name)])
        runs = pd.concat(parts).sort_values(["track", "block"], kind="stable")
        runs.to_parquet(file, compression="zstd", index=False)


if __name__ == "__main__":
    main()
