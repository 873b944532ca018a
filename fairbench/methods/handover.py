"""A wrapper's input, kept while the wrapper runs so that the learners inside it can use it.

A wrapper is a part that holds other learners. It gets its rows in its own form, and may resample or rewrite them before
it passes them on. A learner that wants another form finds the original values here, so that nothing is encoded twice
and no missing value is lost. It finds the groups here too.
"""

import os
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self
from weakref import WeakValueDictionary

from fairbench.methods.wrapper_input import WrapperInput
from fairbench.methods.wrapper_row import WrapperRow


class Handover:
    """The place where a wrapper's input is kept while it runs. All copies of a learner inside it share this object."""

    _in_this_process: ClassVar[WeakValueDictionary[str, "Handover"]] = WeakValueDictionary()

    def __init__(self, outer: "Handover | None" = None, rows_are_linked: bool = False) -> None:
        self.outer = outer
        self.rows_are_linked = rows_are_linked
        """Whether the method's training rows are dated, or come in units."""
        self.is_read = False
        """Whether the part has a learner inside it that will look here for the original values."""
        self.has_two_groups = False
        """Whether the part gets the groups as privileged (1) or not (0), although the dataset codes them otherwise."""
        self.is_two_sided = False
        """Whether the part, or any part inside it, learns from or decides by groups that were reduced to two."""
        self._by_thread: dict[int, WrapperInput | WrapperRow] = {}
        self._name = f"{os.getpid()}-{uuid.uuid4().hex}"
        self._in_this_process[self._name] = self

    @property
    def given(self) -> WrapperInput | WrapperRow | None:
        """The input of the nearest enclosing part that has an encoding.

        That part may be in the thread that started this one.
        """
        if kept := self._by_thread.copy():
            return kept.get(threading.get_ident()) or next(iter(kept.values()))
        return self.outer.given if self.outer else None

    def mark_as_read(self) -> None:
        self.is_read = True
        if self.outer:
            self.outer.mark_as_read()

    def mark_as_two_sided(self) -> None:
        self.is_two_sided = True
        if self.outer:
            self.outer.mark_as_two_sided()

    @property
    def is_inside_two_groups(self) -> bool:
        return self.outer is not None and (self.outer.has_two_groups or self.outer.is_inside_two_groups)

    @contextmanager
    def providing(self, given: WrapperInput | WrapperRow | None) -> Iterator[None]:
        """Make `given` available to the learners inside the wrapper, for the length of a `with` block."""
        thread = threading.get_ident()
        before = self._by_thread.get(thread)
        if given is not None:
            self._by_thread[thread] = given
        try:
            yield
        finally:
            self._by_thread.pop(thread, None)
            if before is not None:
                self._by_thread[thread] = before

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # A wrapper may fit its learners in other processes. They come back attached to this object again.
        return _reattached, (self._name, vars(self))


def _reattached(name: str, state: dict[str, Any]) -> Handover:
    if name.startswith(f"{os.getpid()}-") and (own := Handover._in_this_process.get(name)):
        return own
    copy = Handover.__new__(Handover)
    vars(copy).update(state)
    return copy
