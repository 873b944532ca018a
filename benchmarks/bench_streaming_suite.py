"""The streaming suite from end to end, beside the first release; and its compiling, memory and overhead."""

import json
import os
import resource
import tempfile
from pathlib import Path
from unittest.mock import patch

import fairbench
from fairbench.api import plan
from fairbench.methods.building import warm_ups
from measure import Figure, in_new_process, timed
from released import COMMIT, command, commands_in_turns


def warm_up():
    calls = warm_ups([cell.method for cell in plan("streaming").cells])
    return timed(lambda: [call() for call in {repr(call): call for call in calls}.values()], 1)[0]


def run_suite():
    with tempfile.TemporaryDirectory() as folder:
        seconds, results = timed(lambda: fairbench.run("streaming", Path(folder), jobs=2), 1)
    assert set(results.cells.status) == {"ok"}
    usage = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    final = results.scores.query("metric == 'runtime'").value.sum()
    earlier = sum(json.loads(details).get("checkpoint_seconds", 0) for details in results.cells.details)
    return (
        seconds,
        sum(used.ru_utime + used.ru_stime for used in usage),
        final + earlier,
        usage[1].ru_maxrss * 1024 / 1e9,
    )


def accuracies(folder):
    """Without those of online-threshold and of the selectors that test, which have changed since the release."""
    scores = fairbench.load(folder).scores.query("metric == 'accuracy'")
    scores = scores[~scores.method.str.contains("online-threshold|osfs|sfcf")]
    return scores.set_index(["dataset", "protocol", "method", "seed", "fold"]).value.sort_index()


def measure():
    with tempfile.TemporaryDirectory() as folder:
        for released in False, True:  # compiles both
            command(folder, "run", "streaming", "--seeds", 1, "--out", f"warm-{released}", released=released)
        runs = [["run", "streaming", "--jobs", 2, "--fresh", "--out", out] for out in ("ours", "theirs")]
        turns = commands_in_turns(folder, *runs)
        ours, theirs = (accuracies(Path(folder, out)) for out in ("ours", "theirs"))
    assert ours.equals(theirs)
    yield turns.times_as_fast("`fairbench run streaming` on two workers", COMMIT, at_least=1.6, so_far=1.0)

    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        yield Figure("`streaming`: compiling, on one core, once", "", in_new_process(warm_up)[0], "s")
    (_, cpu, in_methods, worker_peak), _ = in_new_process(run_suite)
    work, detail = "`streaming`: CPU time outside the methods", f"{cpu - in_methods:.0f} s of {cpu:.0f} s"
    yield Figure(work, "all its CPU time", 100 * (1 - in_methods / cpu), "%", detail=detail)
    yield Figure("`streaming`: the largest worker", "", worker_peak, "GB", at_most=1)
