"""The wall-clock time and processor time that a method takes."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from fairbench.adapters.randomness import pytorch_adapter
from fairbench.isolation.reads import READS


@dataclass(frozen=True)
class Cost:
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    """Of every thread and child process."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.cpu_seconds + other.cpu_seconds)

    def __sub__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds - other.seconds, self.cpu_seconds - other.cpu_seconds)


class Clock:
    """A timer that adds up the cost of everything done inside `with clock.running():`."""

    cost = Cost()
    _ahead = Cost()
    """An offset that all clocks of this process add to the real time. `charge` raises it; `all_stopped` lowers it."""

    @contextmanager
    def running(self) -> Iterator[None]:
        start = _now() + Clock._ahead
        yield
        self.cost += _now() + Clock._ahead - start

    @staticmethod
    def charge(cost: Cost) -> None:
        """Add a cost to every clock that is running, for work that was done earlier."""
        Clock._ahead += cost

    @staticmethod
    @contextmanager
    def all_stopped() -> Iterator[None]:
        """Leave what is done inside out of every clock that is running."""
        start = _now()
        try:
            yield
        finally:
            Clock._ahead -= _now() - start


def _now() -> Cost:
    if pytorch := pytorch_adapter():
        pytorch.wait_for_devices()
    times = os.times()
    of_children = times.children_user + times.children_system + _seconds_of_live_children()
    return Cost(time.perf_counter(), time.process_time() + of_children)


def _seconds_of_live_children() -> float:
    """Add up the processor time of the descendants that have not ended, such as joblib's, which stay for reuse."""
    if not READS.processes_started:  # the search takes milliseconds
        return 0.0
    import psutil

    seconds = 0.0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:4])  # its own, and those of its children that have ended
    return seconds
