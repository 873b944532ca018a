"""Getting a suite's datasets ahead of a run."""

import logging

from fairbench.core.errors import message_of
from fairbench.execution.tasks import make_dataset
from fairbench.suite.cell import Cell
from fairbench.suite.plan import Plan

log = logging.getLogger("fairbench")


def fetch_datasets(plan: Plan) -> dict[str, str | None]:
    """Load each dataset in this process, where a download shows its progress.

    Return, for each dataset's label, why it failed, or None.
    """
    first_cells: dict[str, Cell] = {}
    for cell in plan.cells:
        first_cells.setdefault(cell.dataset.label, cell)
    causes: dict[str, str | None] = {}
    for number, (label, cell) in enumerate(first_cells.items(), 1):
        log.info("[%d/%d] %s", number, len(first_cells), label)
        try:
            make_dataset(cell.dataset, cell.data_seed)
            causes[label] = None
        except Exception as error:
            causes[label] = plan.source.stand_ins.redactor.without_secrets(message_of(error))
    return causes
