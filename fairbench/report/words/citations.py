"""Citations, from the BibTeX that parts and datasets give."""

import re

from fairbench.report.words import text


def bibtex_entries(citation: str) -> list[str]:
    return re.split(r"\n\s*(?=@)", citation) if citation else []


def reference_line(entry: str) -> str:
    """Write a BibTeX entry as a line of a reference list. Text that is no such entry stays as it is."""
    from pybtex.database import parse_string  # slow to import
    from pybtex.exceptions import PybtexError

    try:
        (parsed,) = parse_string(entry, "bibtex").entries.values()
    except (PybtexError, ValueError):
        return entry
    fields = parsed.fields
    if "title" not in fields:
        return entry
    surnames = [_plain(" ".join(one.prelast_names + one.last_names)) for one in parsed.persons.get("author", ())]
    where = fields.get("journal") or fields.get("booktitle") or fields.get("howpublished") or ""
    said = [
        f"{text.joined(surnames or [''])} ({fields.get('year', 'no date')})".strip(),
        _plain(fields["title"]),
        _plain(where),
    ]
    return ". ".join(filter(None, [*said, fields.get("doi") and f"doi:{fields['doi']}"])) + "."


def _plain(latex: str) -> str:
    from pylatexenc.latex2text import LatexNodes2Text

    return " ".join(LatexNodes2Text(keep_comments=True).latex_to_text(latex).split())
