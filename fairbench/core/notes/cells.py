"""Notes on one cell: why it has no result, or what a reader must know about its result."""

from dataclasses import dataclass
from typing import Literal

from fairbench.core.errors import InputError, Refused, Unsupported, listing, text_of
from fairbench.core.notes.base import Note


@dataclass(frozen=True)
class Quotation(Note):
    """A note whose `text` may come from someone else's code, and so may hold private values."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class NotRun(Note):
    def __str__(self) -> str:
        return "not run: the run was stopped first"


@dataclass(frozen=True)
class Skipped(Quotation):
    """The parts cannot work together, or not on this data."""


@dataclass(frozen=True)
class Failure(Quotation):
    """An exception, a crash, or a limit that was passed."""

    exception: str = ""
    """The exception's type. It is empty for fairbench's own messages, which explain themselves."""
    stage: Literal["importing", "loading", "running", "scoring"] = "running"
    module: str = ""
    """The one that was being imported."""
    is_withheld: bool = False
    """Whether the text was left out, since it could not be checked for values of the user's data."""

    def __str__(self) -> str:
        opening = {
            "importing": f"{self.module} could not be imported: ",
            "loading": "the dataset could not be loaded: ",
            "running": "",
            "scoring": "while scoring: ",
        }[self.stage]
        if self.is_withheld:
            return f"{opening}{self.exception}, whose text is left out since it may quote the data"
        return opening + (f"{self.exception}: {self.text}" if self.exception else self.text)


def note_of(error: BaseException) -> Note:
    """Turn an exception into the note that its cell gets."""
    if isinstance(error, Refused):
        return error.note
    if isinstance(error, Unsupported):
        return Skipped(text_of(error))
    return Failure(text_of(error), "" if isinstance(error, InputError) else type(error).__name__)


@dataclass(frozen=True)
class Warned(Quotation):
    """A warning that was raised while the cell ran."""

    category: str = ""

    def __str__(self) -> str:
        return f"{self.category}: {self.text}" if self.category else self.text


@dataclass(frozen=True)
class EmptySelection(Note):
    def __str__(self) -> str:
        return "the selection is empty, so the majority class is predicted"


@dataclass(frozen=True)
class TrainsOnLaterRows(Note):
    """The suite has asked for dated rows to be split or shuffled at random."""

    def __str__(self) -> str:
        return "the rows are dated, and training includes later rows than those tested"


@dataclass(frozen=True)
class Debugged(Note):
    def __str__(self) -> str:
        return "run with --debug, so its time is not comparable"


@dataclass(frozen=True)
class EditedWhileRunning(Note):
    files: tuple[str, ...]

    def __str__(self) -> str:
        return f"{', '.join(self.files)} was edited during the run, so either version may have run"


@dataclass(frozen=True)
class StartedProcess(Note):
    module: str
    program: str | None
    """None for a child process that runs Python."""

    def __str__(self) -> str:
        what = f"the program {self.program}" if self.program else "a child process"
        return f"it will run again every time: {self.module} started {what}, and fairbench cannot see what that reads"


@dataclass(frozen=True)
class FolderTooLarge(Note):
    name: str
    limit: int

    def __str__(self) -> str:
        return f"it will run again every time: {self.name} holds over {self.limit:,} files, which are too many to check"


@dataclass(frozen=True)
class Caveat(Note):
    """What a reader must know about a method, so as not to misread its result."""


@dataclass(frozen=True)
class StatedCaveat(Quotation, Caveat):
    """A part's own `caveat`."""


@dataclass(frozen=True)
class FeaturesFromGroup(Caveat):
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return f"the selector builds features from {listing(self.columns)}, so the learner may not be blind to it"


@dataclass(frozen=True)
class ShownTwoGroups(Caveat):
    """A method that handles two groups was told only who is `privileged` in `column`, but is scored on more groups."""

    column: str
    privileged: str
    attribute: str
    n_groups: int

    def __str__(self) -> str:
        return (
            f"knows two groups, and was shown only privileged-or-not (whether {self.column} is {self.privileged}), "
            f"not the {self.n_groups} groups of {self.attribute}"
        )
