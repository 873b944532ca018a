"""Printing a command's answer."""

import sys


def print_answer(text: str) -> None:
    """Print to standard output. On a terminal, which would obey them, control characters are spelt out."""
    print(spelt_out(text) if sys.stdout.isatty() else text, flush=True)


def spelt_out(text: str) -> str:
    """Escape every control character except the line feed."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
