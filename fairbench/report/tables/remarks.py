"""Footnotes that several tables may share, and gathering them so that each is printed once."""

from collections.abc import Sequence
from dataclasses import replace

from fairbench.report.tables.table import Remark, Table


def with_each_note_once(tables: Sequence[Table], details: bool) -> list[Table]:
    """Move the notes that several tables share to one list after them. Headings are defined only for `details`."""
    own = [_remarks_of(table, details) for table in tables]
    found: dict[tuple[str, str], list[tuple[Table, Remark]]] = {}
    for table, remarks in zip(tables, own, strict=True):
        for remark in remarks if table.rows else ():
            found.setdefault(remark.key, []).append((table, remark))
    shared = {key: uses for key, uses in found.items() if len(uses) > 1}
    shown = [
        replace(table, notes=[remark for remark in remarks if remark.key not in shared], advice=[], terms=[])
        for table, remarks in zip(tables, own, strict=True)
    ]
    if shared:
        n_tables = sum(bool(table.rows) for table in tables)
        last = max(at for at, table in enumerate(tables) if table.rows)
        shown.insert(last + 1, Table("Notes", [], [], [_joined(uses, n_tables, details) for uses in shared.values()]))
    return shown


def _remarks_of(table: Table, details: bool) -> list[Remark]:
    remarks = [
        note if isinstance(note, Remark) else Remark(note, is_local=True) for note in (*table.notes, *table.advice)
    ]
    return list(dict.fromkeys([*remarks, *map(Remark, table.terms if details else ())]))


def _joined(uses: list[tuple[Table, Remark]], n_tables: int, details: bool) -> str:
    """Write one note for all its uses. If it holds for only some of the tables, name them."""
    remark = replace(uses[0][1], about=tuple(name for _, one in uses for name in one.about))
    if not remark.is_local or len(uses) == n_tables:
        return str(remark)
    is_long = remark.about and len(uses) > 2 and not details
    where = f"{len(uses)} of the {n_tables} tables" if is_long else "; ".join(table.title for table, _ in uses)
    return f"{str(remark).rstrip('.')} (in {where})."
