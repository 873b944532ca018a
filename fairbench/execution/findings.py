"""From a stored outcome to its columns of the cells table."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from fairbench.core.notes.base import Note
from fairbench.core.notes.cells import EmptySelection, TrainsOnLaterRows
from fairbench.core.notes.storage import as_text
from fairbench.metrics.outcome import Outcome
from fairbench.results.format import Findings
from fairbench.results.identity import answers_digest, array_digest
from fairbench.results.outcomes import Origin
from fairbench.results.storing import to_json
from fairbench.scoring import jackknife
from fairbench.scoring.cell import is_constant


def findings_of(outcome: Outcome, origin: Origin) -> Findings:
    method, protocol = outcome.method_facts, outcome.protocol_facts
    kept_everything = outcome.selected is None or len(outcome.selected) == outcome.n_columns
    is_binary = outcome.target.kind == "binary"
    shares = jackknife.as_text(jackknife.favourable_share_without_each_block(outcome)) if is_binary else None
    return Findings(
        constant=is_constant(outcome),
        empty_selection=method.empty_selection,
        fairness_aware=method.fairness_aware,
        reads_group=method.reads_group,
        selected=None if kept_everything else to_json(outcome.selected),
        tuned=None if method.tuned is None else to_json(method.tuned),
        trials=len(method.trials) or None,
        details=to_json(dict(_details(outcome))),
        n_train=protocol.n_train,
        n_available=protocol.n_available,
        n_test=len(outcome.y_true),
        shuffled=protocol.shuffled,
        trains_on_later_rows=protocol.trains_on_later_rows,
        code=origin.provenance.name,
        split=array_digest(outcome.rows),
        predictions=array_digest(
            outcome.y_pred == 1 if is_binary else outcome.y_pred, outcome.y_score, np.array(outcome.selected)
        ),
        answers=answers_digest(outcome.y_pred),
        machine=origin.machine,
        target_kind=outcome.target.kind,
        procedure=as_text(protocol.procedure),
        seconds=outcome.seconds,
        cpu_seconds=outcome.cpu_seconds,
        reads_group_checked=protocol.reads_group_checked,
        fifths=None if protocol.fifths is None else to_json(protocol.fifths),
        label_jackknife=shares,
    )


def _details(outcome: Outcome) -> Iterator[tuple[str, Any]]:
    yield from outcome.details.items()
    if outcome.method_facts.trials:
        yield "trials", list(map(asdict, outcome.method_facts.trials))
    if outcome.protocol_facts.checkpoint_seconds is not None:
        yield "checkpoint_seconds", outcome.protocol_facts.checkpoint_seconds


def notes_of(outcome: Outcome, origin: Origin) -> list[Note]:
    notes: list[Note] = [EmptySelection()] if outcome.method_facts.empty_selection else []
    if outcome.protocol_facts.trains_on_later_rows:
        notes.append(TrainsOnLaterRows())
    return [*notes, *origin.warnings, *outcome.method_facts.caveats]
