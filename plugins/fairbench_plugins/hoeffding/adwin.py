"""ADWIN (Bifet and Gavaldà, 2007), which keeps the longest recent window of errors whose rate looks constant.

It follows MOA's version. The window is held as buckets of 1, 2, 4, ... values. At every 32nd value, each boundary
between buckets parts it into n0 older values and n1 newer ones, of n in all, with variance v. The oldest bucket
goes while any two such parts have means that differ by more than

    sqrt(2 m v L) + 2/3 m L,    where m = 1 / (n0 - 4) + 1 / (n1 - 4) and L = ln(2 ln(n) / delta).

Departure: values are 0 or 1, so a bucket needs only its sum, and v is mean * (1 - mean).
"""

import math
from typing import Any

import numpy as np

from fairbench.kit.compiling import inlined

CLOCK = 32
MIN_PART = 7
N_SIZES, MAX_BUCKETS = 28, 5  # so a window holds at most 1.3 billion values

# A record of zeros is an empty window.
DETECTOR = np.dtype(
    [
        ("width", "i8"),
        ("errors", "i8"),
        ("recent", "i8"),  # a bit for each value since the last look, which is not yet in a bucket
        ("n_recent", "i4"),
        ("n_buckets", "u1", N_SIZES),  # of 2**size values each
        ("buckets", "i4", (N_SIZES, MAX_BUCKETS)),  # their sums, oldest first
    ]
)


@inlined
def reset(detector: Any) -> None:
    detector.width = detector.errors = detector.recent = detector.n_recent = 0
    for size in range(N_SIZES):
        detector.n_buckets[size] = 0


@inlined
def estimate(detector: Any) -> Any:
    """Return the window's mean, or 0 if it is empty."""
    return detector.errors / max(detector.width, 1)


@inlined
def _take_oldest(detector: Any, size: int) -> Any:
    """Remove the oldest bucket of a size. Returns its sum."""
    oldest = detector.buckets[size, 0]
    for at in range(MAX_BUCKETS - 1):
        detector.buckets[size, at] = detector.buckets[size, at + 1]
    detector.n_buckets[size] -= 1
    return oldest


@inlined
def _insert(detector: Any, errors: int) -> None:
    """Add a bucket of one value. Where a size would have too many, its two oldest merge and move up."""
    for size in range(N_SIZES):
        is_full = detector.n_buckets[size] == MAX_BUCKETS
        merged = _take_oldest(detector, size) + _take_oldest(detector, size) if is_full else 0
        detector.buckets[size, detector.n_buckets[size]] = errors
        detector.n_buckets[size] += 1
        if not is_full:
            return
        errors = merged
    detector.width -= 1 << N_SIZES
    detector.errors -= errors


@inlined
def _has_change(detector: Any, n_sizes: int, delta: float) -> bool:
    n, mean = float(detector.width), estimate(detector)
    log = math.log(2 * math.log(n) / delta)
    spread = 2 * mean * (1 - mean) * log
    n0 = errors = 0.0
    for size in range(n_sizes - 1, -1, -1):
        for at in range(np.int64(detector.n_buckets[size])):
            n0 += 1 << size
            errors += detector.buckets[size, at]
            n1, excess = n - n0, errors - n0 * mean
            # The means differ by excess * n / (n0 n1), and m > n / (n0 n1), so most boundaries need no division.
            if excess * excess * n > spread * n0 * n1 and min(n0, n1) >= MIN_PART:
                m = 1 / (n0 - 4) + 1 / (n1 - 4)
                if abs(excess) * n / (n0 * n1) > math.sqrt(m * spread) + 2 / 3 * m * log:
                    return True
    return False


@inlined
def _drop_outdated_buckets(detector: Any, delta: float) -> bool:
    for at in range(CLOCK):
        _insert(detector, detector.recent >> at & 1)
    detector.recent = detector.n_recent = 0
    n_sizes, has_changed = N_SIZES, False
    while True:
        while not detector.n_buckets[n_sizes - 1]:
            n_sizes -= 1
        if not _has_change(detector, n_sizes, delta):
            return has_changed
        detector.errors -= _take_oldest(detector, n_sizes - 1)
        detector.width -= 1 << (n_sizes - 1)
        has_changed = True


@inlined
def update(detector: Any, is_wrong: bool, delta: float) -> Any:
    """Add a value. Returns whether that showed a change, up or down."""
    detector.width += 1
    detector.errors += is_wrong
    detector.recent |= np.int64(is_wrong) << detector.n_recent
    detector.n_recent += 1
    return detector.n_recent == CLOCK and _drop_outdated_buckets(detector, delta)
