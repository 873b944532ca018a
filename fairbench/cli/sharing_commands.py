"""The commands that pass results between people."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fairbench.cli.options import Folder, Jobs
from fairbench.cli.printing import print_answer
from fairbench.cli.results_commands import print_results


def merge(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Results folders.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the joined results.")],
) -> None:
    """Join results folders, and print their common leaderboard."""
    from fairbench import api

    print_results(api.merge(*folders, out=out), "table", details=False)


def bundle(
    folder: Folder,
    out: Annotated[Path, Option(metavar="FILE.zip", help="Where to write it.")],
    with_data: Annotated[bool, Option("--with-data", help="Add the files that the suite names.")] = False,
    with_outcomes: Annotated[bool, Option("--with-outcomes", help="Add each test row's prediction.")] = False,
    with_logs: Annotated[bool, Option("--with-logs", help="Add what each cell printed.")] = False,
    with_secrets: Annotated[bool, Option("--with-secrets", help="Allow code that seems to hold a key.")] = False,
    add: Annotated[list[Path] | None, Option(metavar="FILE", help="Add this file too; may be repeated.")] = None,
) -> None:
    """Write one zip from which someone else can check a study and run it again."""
    from fairbench.analysis.loading import loaded
    from fairbench.bundling.writing import Asked, write_bundle
    from fairbench.report.formats.terminal import as_terminal
    from fairbench.report.tables.table import Table

    written = write_bundle(loaded(folder), out, Asked(with_data, with_outcomes, with_logs, with_secrets, add or ()))
    lists = {
        f"{out} ({out.stat().st_size / 1e6:.1f} MB) holds": [": ".join(item) for item in sorted(written.held.items())],
        "It leaves out": written.left_out,
    }
    tables = (Table(title, [], [], [f"- {item}" for item in items]) for title, items in lists.items() if items)
    print_answer("\n\n".join(map(as_terminal, tables)))


def rerun(
    folder: Annotated[Path, Argument(metavar="DIR", help="An unpacked bundle.")],
    jobs: Jobs = None,
) -> None:
    """Run a bundle's study again, with its code, and say whether the scores agree."""
    from fairbench.bundling import rerunning
    from fairbench.cli.progress import progress
    from fairbench.report.formats.terminal import as_terminal

    with progress() as advance:
        verdict = rerunning.rerun(folder, jobs, advance)
    print_answer("\n\n".join(map(as_terminal, verdict.tables)))
    raise typer.Exit(int(not verdict.agrees))


COMMANDS = (merge, bundle, rerun)
