"""Merged cells, and formulas with no saved value. openpyxl's quick reader shows both as empty cells."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

from fairbench.core.errors import InputError, listing
from fairbench.reading.header import Row, is_blank

_MAY_HAVE_EITHER = re.compile(rb"<(\w+:)?(f[ >]|mergeCell )")


@dataclass
class HiddenStructure:
    """What a sheet holds beside its values. Rows count from 1, and columns from 0."""

    merged: list[tuple[range, range]] = field(default_factory=list)
    """The rows and the columns of each merged cell."""
    unsaved: list[tuple[int, int]] = field(default_factory=list)
    """The row and the column of each formula that has no value."""

    def require_saved_values(self, header_row: int, read: Mapping[int, str]) -> None:
        """Refuse a formula with no value in any of the columns that are `read`."""
        if found := [(row, read[column]) for row, column in self.unsaved if row > header_row and column in read]:
            raise InputError(
                f"there are formulas with no saved value in {listing(dict.fromkeys(name for _, name in found))}, first "
                f"in row {found[0][0]:,}; open the workbook in a spreadsheet and save it, or list them under drop"
            )

    def unmerged(self, body: list[Row], read: Mapping[int, str]) -> list[Row]:
        """Repeat a merged cell's value in each row that it covers. Refuse one that covers several columns of data."""
        by_number = dict(body)
        for rows, columns in self.merged:
            first = by_number.get(rows[0], [])
            value, covered = first[columns[0] : columns[0] + 1], [name for at, name in read.items() if at in columns]
            if is_blank(value) or not covered:
                continue
            is_data = (
                not (is_blank(first[columns[0] + 1 :]) and is_blank(first[: columns[0]])) and rows[0] != body[-1][0]
            )
            if len(columns) > 1 and is_data:
                raise InputError(f"row {rows[0]:,} has one cell merged across {listing(covered)}; unmerge it")
            for values in filter(None, map(by_number.get, rows[1 : body[-1][0] - rows[0] + 1])):
                values.extend([""] * (columns[0] + 1 - len(values)))
                values[columns[0]] = value[0]
        return body


def hidden_structure(path: Path, sheet: str) -> HiddenStructure:
    from openpyxl.utils import coordinate_to_tuple, range_boundaries

    with ZipFile(path) as archive:
        content = archive.read(_part_of(archive, sheet))
    found = HiddenStructure()
    if not _MAY_HAVE_EITHER.search(content):
        return found
    for _, element in ElementTree.iterparse(BytesIO(content)):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            left, top, right, bottom = range_boundaries(element.attrib["ref"])
            found.merged.append((range(top, bottom + 1), range(left - 1, right)))
        elif tag == "c" and element.find("{*}f") is not None:
            is_empty_text = element.get("t") == "str" and element.find("{*}v") is not None
            if not (element.findtext("{*}v") or is_empty_text):
                row, column = coordinate_to_tuple(element.attrib["r"])
                found.unsaved.append((row, column - 1))
        elif tag == "row":
            element.clear()
    return found


def _part_of(archive: ZipFile, sheet: str) -> str:
    """Find the name of the file inside a workbook that holds this sheet."""
    book, links = (
        ElementTree.fromstring(archive.read(f"xl/{part}")) for part in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    entry = {one.get("name"): one for one in book.iterfind(".//{*}sheet")}[sheet]
    link = next(value for key, value in entry.attrib.items() if key.endswith("}id"))
    target = {one.get("Id"): one.attrib["Target"] for one in links}[link]
    return target[1:] if target.startswith("/") else f"xl/{target}"
