"""A suite's published figures, checked against its cells."""

from collections.abc import Iterator
from typing import Any

from fairbench.core.errors import InputError, unknown
from fairbench.suite.cell import Cell
from fairbench.suite.schema import Published, PublishedRow, place


def published_figures(block: Any, number: int, cells: list[Cell]) -> Iterator[dict[str, Any]]:
    """Yield the figures of the suite's `[[published]]` block with this number."""
    with place(f"published {number}"):
        table = Published.read(block)
    for position, raw in enumerate(table.values, 1):
        with place(f"published {number}, values, entry {position}"):
            row, matching = PublishedRow.read(raw), cells
            for key in ("dataset", "protocol", "method"):
                if (label := getattr(row, key)) is not None:
                    choices = dict.fromkeys(cell.names[key] for cell in matching)
                    if label not in choices:
                        raise InputError(unknown(key, label, choices))
                    matching = [cell for cell in matching if cell.names[key] == label]
            if len({cell.protocol_label for cell in matching}) > 1:
                raise InputError("this method runs under several protocols; say which with `protocol`")
            names = {key: matching[0].names[key] for key in ("dataset", "protocol", "method")}
            for metric, stated in (row.model_extra or {}).items():
                if metric not in (labels := [part.label for part in matching[0].metrics]):
                    raise InputError(unknown("metric", metric, labels))
                numbers = stated if isinstance(stated, list) else [stated]
                if len(numbers) not in (1, 2) or not all(type(number) in (int, float) for number in numbers):
                    raise InputError(f"{metric} should be a value or [value, standard deviation], not {stated!r}")
                value, sd = numbers[0], numbers[1] if len(numbers) == 2 else None
                tolerance = table.tolerance.get(metric)
                yield names | {
                    "metric": metric,
                    "value": value,
                    "sd": sd,
                    "tolerance": tolerance,
                    "source": table.source,
                }
