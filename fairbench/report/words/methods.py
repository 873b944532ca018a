"""Methods, protocols and citations in words, from what a results folder recorded of them."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from fairbench.report.words import text
from fairbench.results.folder import Results

STATUSES = {
    "skipped": "the parts cannot work together, or not on this data",
    "error": "the method or a metric raised an exception",
    "timeout": "it passed the time limit",
    "crashed": "its process died, or passed the memory limit",
}
_SET_BY_THE_HARNESS = ("estimator", "random_state", "seed", "dataset_columns", "sensitive_columns")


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
    """The `summary` and `citation` of what a stored definition uses."""
    return dict(results.record["about"].get(_use(definition), {"summary": "", "citation": ""}))


def parts_of(results: Results, definition: str) -> list[Part]:
    """A method's parts, from the `definition` column of the cells table."""
    return [part for role, stated in json.loads(definition).items() for part in _parts(results, role, stated)]


def _parts(results: Results, role: str, definition: Mapping[str, Any]) -> Iterator[Part]:
    about, params = described(results, definition), definition.get("params", {})
    stated = {name: _shown(value) for name, value in params.items()}
    if tune := definition.get("tune"):
        stated |= {name: f"tuned over {_shown(values)}" for name, values in tune["over"].items()}
    usual = results.record["defaults"].get(_use(definition), {}).items()
    left = {name: value for name, value in usual if name not in stated and name not in _SET_BY_THE_HARNESS}
    cited = [in_words(entry) for entry in bibtex_entries(about["citation"])]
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
            return _use(value).removeprefix("fairbench-harness/")
        case {"object": name, "digest": _} | {"target": name}:
            return str(name)
        case dict():
            return f"({text.settings({name: _shown(inner) for name, inner in value.items()})})"
        case list():
            return f"[{', '.join(map(_shown, value))}]"
    return str(value)


def bibtex_entries(citation: str) -> list[str]:
    return re.split(r"\n\s*(?=@)", citation) if citation else []


def in_words(entry: str) -> str:
    """A BibTeX entry as a line of a reference list."""
    found = re.findall(r"(\w+)\s*=\s*[{\"](.*?)[}\"]\s*(?=,\s*\w+\s*=|,?\s*}\s*$)", entry, re.DOTALL)
    fields = {name.lower(): " ".join(re.sub(r"\\\W|[{}]", "", value).split()) for name, value in found}
    if "title" not in fields:
        return entry
    authors = text.joined(name.partition(",")[0] for name in fields.get("author", "").split(" and "))
    where = fields.get("journal") or fields.get("booktitle") or fields.get("howpublished")
    said = [f"{authors} ({fields.get('year', 'no date')})".strip(), fields["title"], where]
    return ". ".join(filter(None, [*said, fields.get("doi") and f"doi:{fields['doi']}"])) + "."


def protocol_in_words(stored_settings: str) -> str:
    """A protocol in words that can follow "under", from the `settings` column of the cells table."""
    settings = json.loads(stored_settings)
    said = [_testing(settings)]
    if size := settings.get("train_size"):
        said.append(f"training on {size:,} rows" if isinstance(size, int) else f"training on {size:.0%} of the rest")
    if noise := settings.get("label_noise"):
        by_group = noise if isinstance(noise, dict) else {"the rows": noise}
        shares = text.joined(f"{_percent(chance)} of {group}" for group, chance in by_group.items())
        said.append(f"with the labels of {shares} flipped for learning")
    if noise := settings.get("group_noise"):
        said.append(f"with {_percent(noise)} of the groups redrawn for the methods")
    return ", ".join(said)


def _testing(settings: Mapping[str, Any]) -> str:
    split = f"{settings.get('folds') or 5}-fold cross-validation"
    if share := settings.get("test_size"):
        split = f"holdout of {'the last' if settings.get('by') == 'time' else 'a random'} {_percent(share)} of the rows"
    match settings["use"]:
        case "Prequential" | "StandardStream":
            late = f", with labels {text.counted(settings['delay'], 'row')} late" if settings.get("delay") else ""
            return f"prequential evaluation (each row is predicted, then learned){late}"
        case "FeatureStream" | "StandardFeatures":
            return f"{split}, with the features arriving one at a time"
        case "Transfer":
            train, test = (_shown(settings[side]).strip("[]") for side in ("train", "test"))
            return f"transfer (training on {train}, testing on {test})"
    return split


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
