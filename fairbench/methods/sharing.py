"""Fitting a learner once for all the cells that would fit it alike, such as those of a mitigation's sweep.

A worker keeps fitted learners as pickles, each under a hash of the unfitted learner and of all that it was given. A
later cell gets a copy of its own, so it cannot change another's. It is charged the time that the fit took, and gets
the fit's warnings and its effect on the global random generators. Predictions are kept likewise.

These are not shared: a learner that cannot be pickled, starts a process, uses a GPU, is given a random generator
(which its wrapper may draw from too), or declares `fairbench_shareable = False`; and one whose copy answers some
training rows otherwise than when it was kept, as it would if part of the model lived in a file or a global variable.
"""

import hashlib
import io
import pickle
import random
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar, cast

import cloudpickle
import numpy as np

from fairbench.adapters.randomness import global_state, restore_global_state, seed_globals
from fairbench.isolation.reads import READS
from fairbench.methods.cost import Clock, Cost

MOST_BYTES = 500_000_000
Value = TypeVar("Value")
Key = tuple[Any, ...]


class Sharing(NamedTuple):
    """Which cells a cell may share with, and how much a worker may keep for them."""

    batch: int
    most_bytes: int = MOST_BYTES


class Receipt(NamedTuple):
    """What a learner was fitted from, and a hash of its state right afterwards."""

    fit: Key
    state: bytes | None


@dataclass(frozen=True)
class _Effects:
    """What a call did beside giving its result."""

    cost: Cost
    warned: list[warnings.WarningMessage]
    generators: tuple[bytes, bytes] | None
    """The global generators before and after, if it drew from them."""

    @property
    def would_recur(self) -> bool:
        return self.generators is None or self.generators[0] == global_state()

    def repeat(self) -> None:
        Clock.charge(self.cost)
        if self.generators:
            restore_global_state(self.generators[1])
        _warn_again(self.warned)


class _Kept(NamedTuple):
    pickled: bytes
    effects: _Effects
    sample: bytes | None = None
    """For a fit, a hash of the fitted learner's answers for some rows."""


@dataclass
class _Shelf:
    """This worker's cache of fits and predictions, for one batch of cells. Once it is full, nothing more is added."""

    sharing: Sharing | None = None
    kept: dict[Key, _Kept] = field(default_factory=dict)
    asked: Counter[Key] = field(default_factory=Counter)
    room: int = 0
    thread: int | None = None
    """The id of the only thread that may use the cache now. Threads that a wrapper starts may not."""
    is_distrusted: bool = False

    @property
    def is_open(self) -> bool:
        return self.thread == threading.get_ident() and not self.is_distrusted

    def key(self, of_learner: Any, given: Any) -> Key:
        """Make the cache key of a call, from the learner and from what it is given.

        If one method makes the same call several times, each gets a key of its own, since an unseeded learner must
        give a different result each time.
        """
        call = of_learner, _state_of(given, by_value=True) or object()
        self.asked[call] += 1
        return *call, self.asked[call]

    def find(self, key: Key | None) -> _Kept | None:
        kept = self.kept.get(key) if key else None
        return kept if kept and kept.effects.would_recur else None

    def keep(self, key: Key, kept: _Kept) -> None:
        self.room -= len(kept.pickled) - (len(self.kept[key].pickled) if key in self.kept else 0)
        self.kept[key] = kept


_shelf = _Shelf()


@contextmanager
def shared_within(sharing: Sharing | None) -> Iterator[None]:
    """Let the fits inside use those of earlier cells of the same batch. What was kept for another batch is dropped."""
    global _shelf
    if sharing != _shelf.sharing:
        _shelf = _Shelf(sharing, room=sharing.most_bytes if sharing else 0)
    _shelf.thread = threading.get_ident() if sharing else None
    try:
        yield
    finally:
        _shelf.thread = None


def start_a_method() -> None:
    _shelf.asked.clear()


def fit_once(
    learner: Any, given: Any, fit: Callable[[], object], sample: Callable[[Any], Any]
) -> tuple[Any, Receipt | None]:
    """Fit a learner, or copy one that was fitted alike. Return it, with a receipt for `answer_once`.

    given: all that `fit` gives it.
    sample: asks a fitted learner about some rows.
    """
    key, declared = None, getattr(learner, "fairbench_shareable", None)
    check = (lambda _: b"promised") if declared else partial(_sample_of, sample=sample)
    if _shelf.is_open and declared is not False:
        with Clock.all_stopped():
            key = _shelf.key(state, given) if (state := _state_of(learner, pickler=_WithoutGenerators)) else None
            if key and (kept := _shelf.find(key)):
                if check(kept.pickled) == kept.sample:
                    kept.effects.repeat()
                    return (copy := pickle.loads(kept.pickled)), Receipt(key, _state_of(copy))
                _shelf.is_distrusted, key = True, None
    if key is None:
        fit()
        return learner, None
    _, effects = _watched(fit)
    with Clock.all_stopped():
        if not (effects and (pickled := _pickled(learner)) and (answers := check(pickled))):
            return learner, None
        _shelf.keep(key, _Kept(pickled, effects, answers))
        return learner, Receipt(key, _state_of(learner))


def answer_once(learner: Any, receipt: Receipt | None, given: Any, ask: Callable[[], Value]) -> Value:
    """Ask a fitted learner, or repeat the answer of one that was fitted alike. Neither may have changed since."""
    if not (receipt and receipt.state and _shelf.is_open):
        return ask()
    with Clock.all_stopped():
        key = _shelf.key(receipt.fit, given) if _state_of(learner) == receipt.state else None
        if kept := _shelf.find(key):
            kept.effects.repeat()
            return cast(Value, pickle.loads(kept.pickled))
    if key is None:
        return ask()
    answer, effects = _watched(ask)
    with Clock.all_stopped():
        if effects and _state_of(learner) == receipt.state and (pickled := _pickled(answer)):
            _shelf.keep(key, _Kept(pickled, effects))
    return answer


def _watched(work: Callable[[], Value]) -> tuple[Value, _Effects | None]:
    """Do some work, and return its result with its effects. Those are None if they could not be repeated."""
    clock, before, processes = Clock(), global_state(), READS.processes_started
    try:
        with warnings.catch_warnings(record=True, action="always") as warned, clock.running():
            result = work()
    finally:
        _warn_again(warned)
    after = global_state()
    if before is None or after is None or READS.processes_started > processes:
        return result, None
    return result, _Effects(clock.cost, warned, None if before == after else (before, after))


def _warn_again(warned: list[warnings.WarningMessage]) -> None:
    for one in warned:
        warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)


class _WithoutGenerators(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, random.Random | np.random.RandomState | np.random.BitGenerator | np.random.SeedSequence):
            raise pickle.PicklingError
        return super().reducer_override(value)


def _state_of(value: Any, by_value: bool = False, pickler: Any = cloudpickle.Pickler) -> bytes | None:
    """Hash an object's pickle, or return None if it has none.

    by_value: hash equal values alike, whether they are one shared object or copies. This turns off pickle's memo, so
        the object must have no reference cycle.
    """
    digest = hashlib.sha256()
    file = SimpleNamespace(write=lambda piece: digest.update(pickle.PickleBuffer(piece).raw()))
    pickler = pickler(file)
    pickler.fast = by_value
    try:
        pickler.dump(value)
    except Exception:
        return None
    return digest.digest()


class _LimitedFile(io.BytesIO):
    def write(self, piece: Any) -> int:
        piece = pickle.PickleBuffer(piece).raw()
        if self.tell() + piece.nbytes > _shelf.room:
            raise MemoryError
        return super().write(piece)


def _pickled(value: Any) -> bytes | None:
    """Pickle a value, or return None if it cannot be, or the shelf has no room for it."""
    try:
        cloudpickle.dump(value, file := _LimitedFile())
    except Exception:
        return None
    return file.getvalue()


def _sample_of(pickled: bytes, sample: Callable[[Any], Any]) -> bytes | None:
    """Hash a copy's answers for some rows, and leave no trace of having asked. Return None if it fails."""
    if (state := global_state()) is None:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            seed_globals(0)
            return _state_of(sample(pickle.loads(pickled)), by_value=True)
    except Exception:
        return None
    finally:
        restore_global_state(state)
