"""What the results came from: the datasets, the versions and machines, and the suites."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from fairbench.report.tables.table import Table, table_of
from fairbench.report.words import text
from fairbench.report.words.methods import described
from fairbench.report.words.protocols import protocol_in_words
from fairbench.results.folder import Results

_LABELS = {
    "classes": " The label is whether a row is of the commonest class.",
    "number": " The label is whether a row's number is above the median.",
}


def runs_table(results: Results) -> Table:
    rows = [
        (dataset, protocol, protocol_in_words(cells) or None, _seeds(cells), cells.method.nunique())
        for (dataset, protocol), cells in results.cells.groupby(["dataset", "protocol"], sort=False)
    ]
    frame = pd.DataFrame(rows, columns=["dataset", "protocol", "which is", "seeds", "methods"])
    return replace(table_of(frame, "What ran"), for_a_paper=False)


def _seeds(cells: pd.DataFrame) -> str:
    seeds = sorted(cells.seed.unique())
    is_a_range = len(seeds) > 2 and seeds[-1] - seeds[0] == len(seeds) - 1
    return f"{seeds[0]} to {seeds[-1]}" if is_a_range else text.few(map(str, seeds), 20)


def versions_table(results: Results) -> Table:
    record = results.record
    facts = [("written", record["written"]), ("results format", str(record["format"]))]
    facts += [("machine", machine) for machine in results.cells.machine.dropna().unique()]
    facts += [("merged from", f"{part['name']}, {part['written']}") for part in record.get("merged", ())]
    facts += [("when merging", note) for note in record.get("notes", ())]
    facts += record["versions"].items()
    facts += [(f"hash of {name}", dataset["hash"]) for name, dataset in record["datasets"].items()]
    table = table_of(pd.DataFrame(facts, columns=["what", "value"]), "Versions, machines and data")
    return replace(table, for_a_paper=False)


def dataset_in_words(results: Results, label: str) -> str:
    entry = results.record["datasets"].get(label, {}).get("entry", {})
    sources = [value for value in entry.get("params", {}).values() if isinstance(value, dict) and "use" in value]
    return " ".join(described(results, one)["summary"] for one in (*sources, entry)).strip()


def groups_table(results: Results, label: str) -> Table:
    dataset = results.record["datasets"][label]
    size = f"{dataset['rows']:,} rows, {dataset['columns']:,} columns."
    if dataset["ordered"]:
        size += " In time order."
    if dataset["seeded"]:
        size += " Of the first draw."
    dropped = dataset["facts"].get("dropped") or {}
    notes = [f"Rows left out: {', '.join(text.sized(*group) for group in dropped.items())}."] if dropped else []
    groups = pd.DataFrame(dataset["groups"]).rename(columns={"favorable": "share favourable"})
    return table_of(groups, f"{label} · groups", notes, size)


def correlation_tables(results: Results, label: str) -> Iterator[Table]:
    if correlations := results.record["datasets"][label]["correlations"]:
        columns = pd.DataFrame(correlations).astype({"group": float, "label": float})
        columns = columns.sort_values("group", key=abs, ascending=False)
        note = "Pearson's r for numbers; Cramér's V, which has no sign, for categories. The group is the first "
        note += "attribute's privileged one, or else its largest."
        note += _LABELS.get(results.target_of(label).kind, "")
        columns = columns.rename(columns={"group": "with the group", "label": "with the label"})
        yield table_of(columns, f"{label} · correlations", [note])
