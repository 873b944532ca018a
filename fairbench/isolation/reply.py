"""The result of a call in a sandbox."""

from dataclasses import dataclass
from typing import Any, Self

from fairbench.core.errors import InputError, MissingFile, MissingParameter, Unsupported
from fairbench.core.notes.base import Note
from fairbench.core.notes.cells import NotRun, note_of
from fairbench.core.status import Status


@dataclass(frozen=True)
class Reply:
    """A call's `value` if `status` is ok, and otherwise the `note` that says why it has none."""

    status: Status
    value: Any = None
    note: Note = NotRun()  # noqa: RUF009 - it is frozen
    output: str = ""
    """What the call printed."""
    input_error: type[InputError] | None = None
    """The kind of mistake, if the user made one."""
    out_of_memory: bool = False

    @classmethod
    def of_error(cls, error: BaseException) -> Self:
        """Describe an exception in plain values, since the exception itself may be impossible to pickle."""
        status = Status.CRASHED if isinstance(error, SystemExit) else Status.ERROR
        kinds = (kind for kind in (MissingFile, MissingParameter, InputError) if isinstance(error, kind))
        return cls(
            Status.SKIPPED if isinstance(error, Unsupported) else status,
            note=note_of(error),
            input_error=next(kinds, None),
        )

    @property
    def ok(self) -> bool:
        return self.status is Status.OK
