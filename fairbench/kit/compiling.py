"""Compiling a plugin's inner loops."""

import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def compiled(*, calls_into: Sequence[str] = (), **options: Any) -> Callable[[Any], Any]:
    """A decorator that is numba's `njit`, with its cache wherever one can be written.

    `njit(cache=True)` fails on import in a read-only install with no writable home, as on many clusters.

    calls_into: the modules beside its own whose compiled functions it calls. numba's cache watches only one file.
    options: those of `numba.njit`.

    >>> @fairbench.compiled(error_model="numpy")
    ... def share(part, whole):
    ...     return part / whole
    """
    from numba import njit

    def compile_lazily(function: Any) -> Any:
        if calls_into:  # the cache is named after the function
            own = Path(function.__code__.co_filename)
            sources = b"".join(own.with_name(f"{name}.py").read_bytes() for name in calls_into)
            function.__qualname__ += f"_{zlib.crc32(sources):08x}"
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # it found nowhere to keep the cache
            return njit(**options)(function)

    return compile_lazily
