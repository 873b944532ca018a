"""Notes as JSON: a list of objects, each with a `kind` and that kind's fields."""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, TypeVar

from fairbench.core.notes import cells, figures, procedure, refusals
from fairbench.core.notes.base import Note

Wanted = TypeVar("Wanted", bound=Note)
_KINDS = {
    kind.kind(): kind
    for module in (cells, figures, procedure, refusals)
    for kind in vars(module).values()
    if isinstance(kind, type) and issubclass(kind, Note)
}


def as_values(notes: Iterable[Note]) -> list[dict[str, Any]]:
    return [{"kind": note.kind(), **vars(note)} for note in notes]


def from_values(values: Iterable[Mapping[str, Any]]) -> tuple[Any, ...]:
    notes = []
    for stated in values:
        fields = {name: tuple(item) if isinstance(item, list) else item for name, item in stated.items()}
        notes.append(_KINDS[str(fields.pop("kind"))](**fields))
    return tuple(notes)


def as_text(notes: Iterable[Note]) -> str | None:
    """Write notes for a column of a table. Return None if there are none."""
    values = as_values(notes)
    return json.dumps(values) if values else None


def notes_in(text: object, kind: type[Wanted]) -> list[Wanted]:
    """Read the notes of one kind, or of its subclasses, from a value of such a column."""
    return [note for note in _parsed(text) if isinstance(note, kind)] if isinstance(text, str) else []


@lru_cache(maxsize=4096)
def _parsed(text: str) -> tuple[Note, ...]:
    return from_values(json.loads(text))
