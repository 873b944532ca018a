"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fairbench.report import formats

Suite = Annotated[str, Argument(metavar="SUITE", help="A suite file, or the name of a shipped suite.")]
Folder = Annotated[Path, Argument(metavar="DIR", help="A results folder.")]
Format = Annotated[formats.Format, Option("--format", help="How to print.")]
Baseline = Annotated[str | None, Option(metavar="METHOD", help="The method to compare the others with.")]
Column = Annotated[str, Option(metavar="COL")]
Methods = Annotated[list[str] | None, Option("--method", metavar="M", help="Only this method; may be repeated.")]
Datasets = Annotated[list[str] | None, Option("--dataset", metavar="D", help="Only this dataset; may be repeated.")]
Gaps = Annotated[
    list[float] | None, Option(metavar="G", min=0, help="Give each sweep's accuracy at this gap; may be repeated.")
]
Reference = Annotated[
    str | None,
    Option(metavar="METHOD", help="What areas are measured by. By default, the most accurate plain learner."),
]
Details = Annotated[bool, Option("--details", help="Add all that the short output leaves out.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Workers; by default, one for each core.")]
