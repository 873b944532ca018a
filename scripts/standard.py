"""Computes the standard benchmark's stored results: `make standard`.

    python scripts/standard.py [FOLDER] [--edition NAME] [--jobs N] [--block TRACK:NUMBER]...

It runs the blocks of entrants.toml that are new or changed, and keeps their outcomes in FOLDER, so a stopped run
goes on. A track that has no TRACK.json is frozen first.
"""

import argparse
import json
import math
from pathlib import Path

import pandas as pd

import fairbench
from fairbench.api import plan
from fairbench.execution.tasks import make_dataset
from fairbench.metrics.declaration import Declaration
from fairbench.scoring.chance import chance_gap
from fairbench.standard.editions import editions, tracks
from fairbench.standard.runs import STORED, as_counts, as_runs, margins, require_frozen
from fairbench.standard.scores import accuracies, built_in, gaps_by_stretch, judged, whole

FEWEST_OF_MANY_GROUPS = 3


def freeze(track, folder, jobs):
    """Measure each candidate task with the references, and write down which are admitted."""
    tasks = {}
    for task in track.candidates:
        data = make_dataset(plan(track.block(task, 0, None) | {"learners": "majority"}).cells[0].dataset, None)
        tasks[task] = {"hash": data.fingerprint, "source": data.facts["source"], "rows": len(data)}
        tasks[task] |= {"columns": len(data.columns), "attribute": next(iter(data.attributes))}
        tasks[task] |= {"groups": data.group_names} if track.compares_all_groups else {}
    blocks = [track.block(task, facts["rows"], facts["hash"]) for task, facts in tasks.items()]
    results = fairbench.run({"learners": track.rules["references"], "cross": blocks}, folder / track.name, jobs=jobs)
    if set(results.cells.status) != {"ok"}:
        raise SystemExit(f"a reference did not finish: see {results.folder}")
    for task, runs in as_runs(track, results.cells, results).groupby("task"):
        tasks[task] |= measured(track, runs)
    lines = ",\n".join(f"{json.dumps(task)}: {json.dumps(facts)}" for task, facts in tasks.items())
    track.tasks_file.write_text(f'{{"versions": {json.dumps(results.record["versions"])}, "tasks": {{\n{lines}\n}}}}\n')


def measured(track, runs):
    """Return a task's splits and its reference's figures, and what keeps it out of each gap's table."""
    by_method = dict(iter(runs.groupby("method")))
    reference = max(by_method, key=lambda method: accuracies(as_counts(track, by_method[method])).mean())
    runs = by_method[reference]
    counts = as_counts(track, runs)
    by_label = whole(counts).confusion.sum(axis=-1)
    commoner = (by_label / by_label.sum(axis=1, keepdims=True)).mean(axis=0).max()
    accuracy, counts, gaps = accuracies(counts).mean(), judged(track, counts), {}
    for name, needs in track.definition["admission"].items():
        gap = gaps_by_stretch(name, counts).mean()
        chance = chance_gap(counts.holding(counts.table.mean(axis=(0, 1))), Declaration.of(built_in(name)))
        faults = {
            "few groups": track.compares_all_groups and len(counts.groups) < FEWEST_OF_MANY_GROUPS,
            "small lead": accuracy - commoner < needs["lead"],
            "undefined gap": math.isnan(gap),
            "small gap": gap < needs["gap"],
            "gap near chance": gap < needs["times_chance"] * chance,
        }
        figures = {key: None if math.isnan(value) else value for key, value in (("gap", gap), ("chance", chance))}
        gaps[name] = figures | {"fails": [fault for fault, holds in faults.items() if holds]}
    splits = {
        f"{run.seed}/{run.fold}": {"hash": run.split, "rows": margins(track, run.counts)} for run in runs.itertuples()
    }
    return {"reference": reference, "commoner": commoner, "accuracy": accuracy, "gaps": gaps, "runs": splits}


def entered(track, key, folder, jobs):
    """Run one block of entrants, and return its runs as they are stored."""
    block = dict(track.blocks[key])
    table = block.pop("table", None)
    suite = {"benchmark": str(track), "datasets": track.tasks(table), **block}
    results = fairbench.run(suite, folder / f"{track.name}-{key}", jobs=jobs)
    print(results, flush=True)
    if results.cells.data.isna().any():
        raise SystemExit(f"some data could not be had: see `fairbench show {results.folder}`")
    require_frozen(track, runs := as_runs(track, results.cells, results))
    return runs[STORED].assign(block=key, table=table, versions=json.dumps(results.record["versions"]))


def stored(track):
    """Read the track's stored runs, less those of blocks that have been changed or removed."""
    if not track.results_file.exists():
        return pd.DataFrame(columns=["block"])
    runs = pd.read_parquet(track.results_file)
    return runs[runs.block.isin(list(track.blocks))]


def store(track, parts):
    runs = pd.concat([part for part in parts if len(part)])
    in_order = runs.sort_values("block", key=lambda keys: keys.map(list(track.blocks).index), kind="stable")
    in_order.to_parquet(track.results_file, compression="zstd", compression_level=19, index=False)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("results/standard"))
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--block", action="append", help="Compute only this block, such as batch:1, and anew.")
    parser.add_argument("--edition", choices=editions(), default=editions()[-1], help="By default, the newest.")
    asked = parser.parse_args(arguments)
    for track in tracks(asked.edition).values():
        if not track.tasks_file.exists():
            freeze(track, asked.folder, asked.jobs)
        for number, key in enumerate(track.blocks, 1):
            earlier = stored(track)
            if f"{track.name}:{number}" in asked.block if asked.block else key not in set(earlier.block):
                store(track, [earlier[earlier.block != key], entered(track, key, asked.folder, asked.jobs)])
        if track.results_file.exists():
            store(track, [stored(track)])


if __name__ == "__main__":
    main()
