"""What a call in a sandbox comes to."""

from dataclasses import dataclass
from typing import Any

from fairbench.core.status import Status


@dataclass(frozen=True)
class Reply:
    """A call's result if `status` is ok, and otherwise its message."""

    status: Status
    value: Any
    output: str = ""
    is_bad_input: bool = False
    """Whether the error is a mistake of the user's."""
    is_missing_file: bool = False
    out_of_memory: bool = False

    @property
    def ok(self) -> bool:
        return self.status is Status.OK
