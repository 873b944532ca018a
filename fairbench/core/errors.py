"""The exceptions that the harness handles specially, and helpers for writing their messages."""

from collections.abc import Iterable
from difflib import get_close_matches

from fairbench.core.notes.base import Note


class InputError(ValueError):
    """An error in the user's suite, file or argument. The command prints its message and exits with 2.

    >>> fairbench.create("fhat")
    Traceback (most recent call last):
    fairbench.core.errors.InputError: unknown name 'fhat'; did you mean 'faht'?
    """


class MissingFile(InputError):
    """A file that the user named does not exist.

    Unlike a mistake inside a file, this may be temporary, as when a disk is not mounted.
    """


class MissingParameter(InputError):
    """A parameter that has no default was not given."""


class Unsupported(ValueError):
    """An error that says that parts cannot work together, or on this data. The cell is `skipped`, with its message.

    >>> raise fairbench.Unsupported("this method needs at least 100 rows")
    Traceback (most recent call last):
    fairbench.core.errors.Unsupported: this method needs at least 100 rows
    """


class Refused(Unsupported):
    """A method has broken a rule of the standard benchmark."""

    def __init__(self, note: Note) -> None:
        super().__init__(note)
        self.note = note


STOPPED = "fairbench stopped"
"""How the note begins that `--debug` adds to an exception."""


def is_from_debugging(error: BaseException) -> bool:
    """Tell whether an exception is one that `--debug` lets through, with its whole traceback."""
    return any(note.startswith(STOPPED) for note in getattr(error, "__notes__", ()))


def listing(values: Iterable[object], most: int = 12) -> str:
    """Quote the first few values, and count the rest."""
    quoted = [repr(value) for value in values]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def unknown(what: str, given: object, choices: Iterable[object]) -> str:
    """Say that `given` is not a valid `what`, and suggest the nearest valid choice."""
    by_folded = {str(choice).casefold(): choice for choice in choices}
    if not by_folded:
        return f"unknown {what} {given!r}; there are none to choose from"
    nearest = get_close_matches(str(given).casefold(), by_folded, n=1, cutoff=0.5)
    if nearest:
        return f"unknown {what} {given!r}; did you mean {by_folded[nearest[0]]!r}?"
    return f"unknown {what} {given!r}; choose from {listing(by_folded.values(), most=20)}"


def message_of(error: BaseException) -> str:
    """Turn an exception into one message. Include its type, unless it is one of ours, which explain themselves."""
    return (
        text_of(error) if isinstance(error, InputError | Unsupported) else f"{type(error).__name__}: {text_of(error)}"
    )


def text_of(error: BaseException) -> str:
    try:
        return storable(str(error))
    except Exception:  # its own __str__ is at fault
        return ""


def storable(text: str) -> str:
    """Escape text so that it can be written as UTF-8. An undecodable file name, for example, needs this."""
    return text.encode(errors="backslashreplace").decode()
