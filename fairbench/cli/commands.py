"""The commands."""

import logging
from collections import Counter
from contextlib import nullcontext
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from fairbench.cli import results_commands, sharing_commands
from fairbench.cli.options import Column, Details, Format, Jobs, Suite
from fairbench.cli.printing import print_answer
from fairbench.core.errors import InputError
from fairbench.core.registry import DISTRIBUTION
from fairbench.core.status import Status

log = logging.getLogger("fairbench")
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _version(asked: bool) -> None:
    if asked:
        print_answer(f"{DISTRIBUTION} {metadata.version(DISTRIBUTION)}")
        raise typer.Exit


@app.callback()
def fairbench(
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")] = False,
) -> None:
    """Benchmark fairness-aware machine learning. Start with: fairbench run streaming"""


@app.command()
def run(
    suite: Suite,
    out: Annotated[Path | None, Option(metavar="DIR", help="By default, results/<suite name>.")] = None,
    jobs: Jobs = None,
    seeds: Annotated[int | None, Option(metavar="N", min=1, help="Use seeds 0 to N-1, not the suite's.")] = None,
    timeout: Annotated[float | None, Option(metavar="S", help="Stop a cell after this many seconds.")] = None,
    memory: Annotated[str | None, Option(metavar="SIZE", help="Stop a cell above this, such as 2GB.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run the cells on this Dask cluster.")] = None,
    wait: Annotated[float | None, Option(metavar="S", help="Give up on a cluster with no workers after this.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check the suite and list its cells.")] = False,
    fresh: Annotated[bool, Option("--fresh", help="Run every cell again, stored or not.")] = False,
    debug: Annotated[bool, Option("--debug", help="Run in this process, and stop at the first failure.")] = False,
    share: Annotated[bool, Option(help="Fit a learner once for all the cells that would fit it alike.")] = True,
    details: Details = False,
    form: Format = "table",
) -> None:
    """Run a suite, or what is left of it, and print the leaderboard."""
    from fairbench import api
    from fairbench.cli.progress import progress

    if dry_run:
        from fairbench.cli.listing import describe_plan

        print_answer(describe_plan(api.plan(suite, seeds=seeds), form))
        return
    options: dict[str, Any] = {"jobs": jobs, "seeds": seeds, "fresh": fresh, "debug": debug, "wait": wait}
    options |= {"share": share, "timeout": timeout, "memory": memory, "scheduler": scheduler}
    with nullcontext() if debug else progress() as advance:  # a bar would draw over a debugger
        results = api.run(suite, out, progress=advance, **options)
    results_commands.print_results(results, form, details)
    log.info("Results are in %s", results.folder)
    raise typer.Exit(int(results.failed or not (results.cells.status == Status.OK).any()))


@app.command()
def fetch(suite: Suite) -> None:
    """Download all that a suite needs, for a machine that shares this cache and has no network."""
    from fairbench import api
    from fairbench.report.words.text import visible

    causes = api.fetch(suite)
    for label, cause in causes.items():
        print_answer(visible(f"{label}: {'ready' if cause is None else f'cannot be had: {cause}'}"))
    raise typer.Exit(int(any(cause is not None for cause in causes.values())))


@app.command("list")
def list_(
    what: Annotated[str | None, Argument(metavar="[KIND or NAME]", help="Such as learners, suites or faht.")] = None,
) -> None:
    """List what is installed, or show one entry's parameters and citation."""
    from fairbench.cli.listing import describe

    print_answer(describe(what))


for command in (*results_commands.COMMANDS, *sharing_commands.COMMANDS):
    app.command()(command)


@app.command()
def score(
    file: Annotated[Path, Argument(metavar="FILE", help="CSV, TSV, Excel, ARFF, parquet, feather or Stata.")],
    target: Column,
    prediction: Column,
    sensitive: Annotated[list[str], Option(metavar="COL...", help="One or more columns of groups.")],
    favorable: Annotated[
        list[str] | None, Option(metavar="V", help="The favourable one of two labels; repeat for several.")
    ] = None,
    target_kind: Annotated[Literal["binary", "classes", "number"], Option(help="What is predicted.")] = "binary",
    privileged: Annotated[list[str] | None, Option(metavar="V", help="Repeat for each sensitive column.")] = None,
    score: Annotated[str | None, Option(metavar="COL", help="Higher where favourable is likelier.")] = None,
    score_for: Annotated[
        Literal["favorable", "unfavorable"] | None, Option(help="The label that a high score means, as for a risk.")
    ] = None,
    others: Annotated[
        Literal["each", "pooled"], Option(help="Set the privileged against each large group too, or only the rest.")
    ] = "each",
    weight: Annotated[str | None, Option(metavar="COL")] = None,
    unit: Annotated[str | None, Option(metavar="COL", help="Names the person, if people appear many times.")] = None,
    metric: Annotated[list[str] | None, Option(metavar="M", help="Only this metric; may be repeated.")] = None,
    missing_group: Annotated[
        Literal["error", "drop", "keep"] | None, Option(help="For rows whose group is empty, NA or NULL.")
    ] = None,
    encoding: Annotated[str, Option(help="Of a text file, such as cp1252 or utf-16.")] = "utf-8-sig",
    separator: Annotated[str | None, Option(help="By default, the one in the header.")] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark, where it is ambiguous.")] = None,
    thousands: Annotated[str | None, Option(help="The mark between thousands.")] = None,
    sheet: Annotated[str | None, Option(help="Of an Excel file.")] = None,
    details: Details = False,
    form: Format = "table",
) -> None:
    """Score predictions that were made elsewhere, by group."""
    from fairbench.reading.reader import read_table
    from fairbench.report.formats.rendering import render
    from fairbench.report.tables.scorecard import scorecard_tables
    from fairbench.scoring.predictions import scorecard

    if target_kind == "binary" and not favorable:
        raise InputError("say which label is favourable with --favorable, or give --target-kind classes or number")
    columns = list(dict.fromkeys(name for name in (target, prediction, *sensitive, score, weight, unit) if name))
    marks = {
        "encoding": encoding,
        "separator": separator,
        "decimal": decimal,
        "thousands": thousands,
        "sheet": sheet,
    }
    frame = read_table(file, columns, only_expected=True, categorical=sensitive, **marks)  # type: ignore[arg-type]
    labels = favorable[0] if favorable and len(favorable) == 1 else favorable
    groups = frame[list(dict.fromkeys(sensitive))]
    card = scorecard(
        frame[target],
        frame[prediction],
        groups,
        labels,
        privileged,
        frame.get(score),
        frame.get(weight),
        metric,
        frame.get(unit),
        missing_group,
        others,
        score_for,
        target_kind,
    )
    print_answer(render(scorecard_tables(card.scores, card.groups, details), card.scores, form, details))


@app.command()
def check(
    names: Annotated[list[str] | None, Argument(metavar="[NAME...]", help="Names or module:Class.")] = None,
) -> None:
    """Run the conformance checks; by default, on every installed method and metric."""
    from fairbench.testing.isolated import check_all

    failed = False
    for name, verdicts in check_all(names):
        tally = Counter(verdict.status for verdict in verdicts)
        print_answer(f"{name}: {', '.join(f'{count} {status}' for status, count in tally.items())}")
        for verdict in verdicts:
            if verdict.status != "passed":
                print_answer(f"  {verdict.status} {verdict.check}: {verdict.reason}")
            failed |= verdict.status == "failed"
    raise typer.Exit(int(failed))


@app.command("new-plugin")
def new_plugin(
    name: Annotated[str, Argument(metavar="NAME", help="The new package, and its folder.")],
) -> None:
    """Write an installable plugin package with a working example and tests."""
    from fairbench.scaffold import write_plugin

    folder = write_plugin(name)
    print_answer(str(folder))
    log.info("Next:\n  pip install -e ./%s\n  fairbench run %s", folder, folder / "suite.toml")
