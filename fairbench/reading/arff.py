"""ARFF, dense or sparse, as Weka and MOA read it: commas and spaces both separate values, and % starts a comment."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairbench.core.errors import InputError, listing
from fairbench.reading import limits
from fairbench.reading.header import Wanted, key
from fairbench.reading.numbers import whole_if_possible
from fairbench.reading.raw_table import RawTable, Values

WEIGHT = "instance weight"
"""The name under which a row's weight, written as a closing {2.5}, can be asked for."""

_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}'"]|[^\x00-\x20,%'"{}]+""")
_IS_NOT_PLAIN = re.compile(r"""[%'"{}]|[^\t\n -~]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}
_DATE_FIELDS |= {"HH": "%H", "H": "%H", "mm": "%M", "ss": "%S", "SSS": "%f", "Z": "%z", "XXX": "%z"}
_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
_VALUES_IN_A_BATCH = 200_000

Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class _Attribute:
    """A declared column. `details` are a nominal one's values, or a date's format."""

    name: str
    kind: str
    details: Sequence[str] = ()

    @cached_property
    def declared(self) -> dict[str, None]:
        """A nominal one's values, unquoted and in order."""
        return dict.fromkeys(map(_unquoted, self.details))

    @property
    def omitted(self) -> str:
        """The value that this column has in a sparse row that leaves it out."""
        if self.kind == "nominal" and self.details:
            return self.details[0]
        return "0" if self.kind == "numeric" else "?"


def read_arff(content: bytearray, wanted: Wanted) -> RawTable:
    lines = enumerate(limits.lines_of(content), 1)
    attributes, n_header_lines = _header(lines)
    width = len(attributes)
    if WEIGHT in map(key, wanted.names):
        attributes.append(_Attribute(WEIGHT, "numeric"))
    kept = wanted.positions([attribute.name for attribute in attributes])
    limits.check_shape(content.count(b"\n") - n_header_lines, len(kept))

    omitted = [attributes[at].omitted if at < width else "1" for at in kept]
    slots = {at: slot for slot, at in enumerate(kept)}
    passed_over = set(range(width)) - kept.keys() - wanted.named_positions([a.name for a in attributes]).keys()
    unread = {at: attributes[at] for at in sorted(passed_over) if attributes[at].kind == "nominal"}
    numbers, batch, batches = array("q"), list[str](), []
    for number, line in lines:
        if not (tokens := _tokens(line, number)):
            continue
        weight = "1"
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            weight, tokens = tokens[-2], tokens[:-3]
        if len(attributes) == width and weight not in ("1", "1.0"):
            raise InputError(f"line {number:,} gives its row a weight; name {WEIGHT!r} as weight, or under drop")
        if tokens[0] == "{":
            batch += _sparse_row(tokens, number, width, slots, omitted, weight)
            _check_declared(zip(map(int, tokens[1:-1:2]), tokens[2:-1:2], strict=True), unread, number)
        else:
            values = [*_dense_row(tokens, line, number, width), weight]
            batch += [values[at] for at in kept]
            _check_declared(((at, values[at]) for at in unread), unread, number)
        numbers.append(number)
        if len(batch) > _VALUES_IN_A_BATCH:
            batches.append(pa.array(batch, pa.large_string()))
            batch.clear()
    by_row = pa.concat_arrays([*batches, pa.array(batch, pa.large_string())])
    places = pd.Index(np.asarray(numbers), name="line")
    columns = {
        at: (name, _column(by_row.take(np.arange(slots[at], len(by_row), len(kept))), attributes[at], places))
        for at, name in kept.items()
    }
    text = {name: attributes[at] for at, name in kept.items() if attributes[at].kind in ("nominal", "string")}
    return RawTable(columns, places, categories={name: list(a.declared) for name, a in text.items()})


def _tokens(line: str, number: int) -> list[str]:
    """Split a line into words and braces. A quoted word keeps its quotation marks."""
    if not _IS_NOT_PLAIN.search(line):
        return line.replace(",", " ").split()
    tokens = [token for token in _TOKEN.findall(line) if token[0] != "%"]
    if "'" in tokens or '"' in tokens:
        raise InputError(f"line {number:,} opens a quotation mark that is not closed")
    return tokens


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _header(lines: Lines) -> tuple[list[_Attribute], int]:
    """Return the declared columns, and the number of the @data line."""
    attributes: list[_Attribute] = []
    for number, line in lines:
        if line.lstrip().lower().startswith("@relation") or not (tokens := _tokens(line, number)):
            continue
        if tokens[0].lower() == "@data" and attributes:
            return attributes, number
        if tokens[0].lower() != "@attribute" or len(tokens) < 3:
            raise InputError(
                f"line {number:,} ({line.strip()[:60]!r}) is not ARFF, whose header has @attribute, "
                "a name and a type on each line, and then @data"
            )
        attributes.append(_attribute(_unquoted(tokens[1]), tokens[2:], number))
    raise InputError("this is not a sound ARFF file: it has no @data line")


def _attribute(name: str, declaration: list[str], number: int) -> _Attribute:
    kind, *details = declaration
    if kind == "{" and details[-1:] == ["}"]:
        return _Attribute(name, "nominal", details[:-1])
    if kind.lower() in ("numeric", "real", "integer"):
        return _Attribute(name, "numeric")
    if kind.lower() == "string":
        return _Attribute(name, "string")
    if kind.lower() == "date":
        return _Attribute(name, "date", details)
    raise InputError(
        f"line {number:,} declares {name!r} as {' '.join(declaration)[:60]!r}; the types read are numeric, string, "
        "date and {values in braces}, and a name with spaces needs quotation marks"
    )


def _dense_row(tokens: list[str], line: str, number: int, width: int) -> list[str]:
    if len(tokens) < width:  # some programs leave a missing value empty
        tokens = [next(iter(_tokens(field, number)), "?") for field in line.split(",")]
        tokens = tokens if len(tokens) == width and tokens[-1] != "?" else _tokens(line, number)
    if len(tokens) != width:
        raise InputError(
            f"line {number:,} has {len(tokens):,} values ({listing(tokens, most=6)}), and the header declares "
            f"{width:,}" + ("; quote values that hold a space or a comma" if len(tokens) > width else "")
        )
    return tokens


def _sparse_row(
    tokens: list[str], number: int, width: int, slots: dict[int, int], omitted: list[str], weight: str
) -> list[str]:
    """Return the values of the kept columns from a sparse row such as {0 1.5, 7 yes}."""
    positions, values = tokens[1:-1:2], tokens[2:-1:2]
    is_sound = tokens[-1] == "}" and len(positions) == len(values) and len(set(positions)) == len(positions)
    if not (is_sound and all(at.isdecimal() and len(at) < 10 and int(at) < width for at in positions)):
        raise InputError(f"line {number:,} should hold pairs of a column's number, from 0 to {width - 1}, and a value")
    row = omitted.copy()
    for at, value in zip([*map(int, positions), width], [*values, weight], strict=True):
        if at in slots:
            row[slots[at]] = value
    return row


def _check_declared(values: Iterable[tuple[int, str]], unread: dict[int, _Attribute], number: int) -> None:
    """Refuse an undeclared value even in a column that is not asked for, as Weka does: the row may be shifted."""
    for at, token in values:
        if at in unread and (value := _unquoted(token)) not in unread[at].declared and value != "?":
            raise InputError(
                f"line {number:,} has {value!r} in the column {unread[at].name!r}, "
                f"which declares only {listing(unread[at].declared)}"
            )


def _column(tokens: pa.Array, attribute: _Attribute, places: pd.Index) -> Values:
    """Convert the values to their declared type, and refuse any that is not of that type."""
    encoded = tokens.dictionary_encode()
    codes, distinct = np.asarray(encoded.indices), encoded.dictionary
    if pc.any(pc.match_substring_regex(distinct, "^['\"]")).as_py():
        joined = pa.array(map(_unquoted, distinct.to_pylist()), pa.large_string()).dictionary_encode()
        codes, distinct = np.asarray(joined.indices)[codes], joined.dictionary  # 'yes' and yes are one value
    is_missing = np.asarray(pc.equal(distinct, "?"))

    def refuse_unless(fits: object, expected: str) -> None:
        if (wrong := ~(np.asarray(fits) | is_missing)[codes]).any():
            row = int(wrong.argmax())
            found = distinct[codes[row]].as_py()
            raise InputError(f"line {places[row]:,} has {found!r} in the column {attribute.name!r}, {expected}")

    if attribute.kind == "numeric":
        is_number = pc.match_substring_regex(distinct, _NUMBER)
        refuse_unless(pc.or_(is_number, pc.equal(pc.utf8_lower(distinct), "nan")), "which is declared numeric")
        numbers = pc.if_else(is_number, pc.utf8_ltrim(distinct, "+"), None).cast(pa.float64())
        return pd.Series(whole_if_possible(numbers.to_numpy(zero_copy_only=False))[codes])
    if attribute.kind == "date":
        form = _unquoted(attribute.details[0]) if attribute.details else "yyyy-MM-dd'T'HH:mm:ss"
        dates = pd.to_datetime(distinct.to_pylist(), format=_as_strptime(form), errors="coerce", utc=True)
        refuse_unless(dates.notna(), f"which cannot be read as a date of the form {form}")
        return pd.Series(dates[codes])
    if attribute.kind == "nominal":
        declared = list(attribute.declared)
        refuse_unless(pc.is_in(distinct, pa.array(declared, distinct.type)), f"which declares only {listing(declared)}")
    return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, distinct)])


def _as_strptime(java_form: str) -> str:
    """Convert a Java date format to a `strptime` format. Quoted text in it is literal."""
    return re.sub(r"'([^']*)'|([A-Za-z])\2*", lambda part: part[1] or _DATE_FIELDS.get(part[0], part[0]), java_form)
