"""Escaping users' text so that pdflatex prints it as written, with no package but booktabs."""

import re
from functools import cache

from fairbench.core.errors import InputError
from fairbench.report.words.text import visible

_PLAIN = re.compile("[A-Za-z0-9 .,]*")
_OWN_RULES = {
    "[": "{[}",  # after \\ it would start an optional argument
    "*": "{*}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "–": "--",
    "−": "$-$",
    "◦": r"$\circ$",
    "•": r"$\bullet$",
}
_SYMBOLS = "±×≤≥·†‡↑↓"
_NOT_IN_THE_DEFAULT_FONTS = "ÐðÞþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲųſ"


def as_latex_text(text: str) -> str:
    """Escape text. A character that pdflatex has no glyph for is shown by its number."""
    if _PLAIN.fullmatch(text):
        return text
    characters = re.sub("(?<=[-–])(?=[-–])", "\0", visible(text))  # two hyphens would be set as one dash
    return "".join("{}" if character == "\0" else _escaped(character) for character in characters)


def can_be_set(character: str) -> bool:
    is_latin = character.isascii() or ("À" <= character < "ƀ" and character not in _NOT_IN_THE_DEFAULT_FONTS)
    is_greek = "α" <= character <= "ω" or character in "ΓΔΘΛΞΠΣΦΨΩ"  # noqa: RUF001
    return is_latin or is_greek or character in _OWN_RULES or character in _SYMBOLS


@cache
def _escaped(character: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex  # slow to import

    if not can_be_set(character):
        return f"{{[}}U+{ord(character):04X}]"
    return _OWN_RULES.get(character) or str(unicode_to_latex(character))


def check_columns(columns: int | None) -> None:
    """Check how many of an article's columns a table or a figure is asked to span."""
    if columns not in (None, 1, 2):
        raise InputError(f"columns should be 1 or 2, not {columns!r}")
