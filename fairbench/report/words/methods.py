"""Methods in words, from what a results folder recorded of them."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from fairbench.core.defaults import FILLED_BY_THE_HARNESS
from fairbench.core.registry import DISTRIBUTION
from fairbench.report.words import text
from fairbench.report.words.citations import bibtex_entries, reference_line
from fairbench.results.folder import Results

STATUSES = {
    "skipped": "the parts cannot work together, or not on this data",
    "error": "the method or a metric raised an exception",
    "timeout": "it passed the time limit",
    "crashed": "its process died, or passed the memory limit",
}


@dataclass(frozen=True)
class Part:
    """A selector, mitigation or learner, or one nested in these."""

    role: str
    name: str
    summary: str
    settings: str
    defaults: str
    citations: list[str]


def described(results: Results, definition: Mapping[str, Any]) -> dict[str, str]:
    """Look up the `summary` and `citation` of the plugin that a stored definition uses."""
    return dict(results.record["about"].get(_use(definition), {"summary": "", "citation": ""}))


def parts_of(results: Results, definition: str) -> list[Part]:
    """List a method's parts, from the `definition` column of the cells table."""
    return [part for role, stated in json.loads(definition).items() for part in _parts(results, role, stated)]


def _parts(results: Results, role: str, definition: Mapping[str, Any]) -> Iterator[Part]:
    about, params = described(results, definition), definition.get("params", {})
    stated = {name: _shown(value) for name, value in params.items()}
    if tune := definition.get("tune"):
        stated |= {name: f"tuned over {_shown(values)}" for name, values in tune["over"].items()}
    usual = results.record["defaults"].get(_use(definition), {}).items()
    left = {name: value for name, value in usual if name not in (*stated, *FILLED_BY_THE_HARNESS, "estimator")}
    cited = [reference_line(entry) for entry in bibtex_entries(about["citation"])]
    yield Part(role, _shown(definition), about["summary"], text.settings(stated), text.settings(left), cited)
    for name, value in params.items():
        if isinstance(value, dict) and "use" in value:
            yield from _parts(results, f"{role}'s {name}", value)


def _use(definition: Mapping[str, Any]) -> str:
    use = definition.get("use", "")
    return str(use["object"] if isinstance(use, dict) else use)


def _shown(value: Any) -> str:
    match value:
        case {"use": _}:
            return _use(value).removeprefix(f"{DISTRIBUTION}/")
        case {"object": name, "digest": _} | {"target": name}:
            return str(name)
        case dict():
            return f"({text.settings({name: _shown(inner) for name, inner in value.items()})})"
        case list():
            return f"[{', '.join(map(_shown, value))}]"
    return str(value)
