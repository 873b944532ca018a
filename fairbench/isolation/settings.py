"""The environment variables that every worker is given."""

# Use one thread, so that times are comparable and sums do not depend on the number of cores.
# Fix the hash seed too, so that results do not depend on the order of hashes.
FIXED = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "MPLBACKEND": "Agg",
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # Arrow's own keeps what a finished cell has freed
}
SCRATCH = "FAIRBENCH_SCRATCH"
"""It names a worker's own temporary folder. Processes inherit it, so it also marks all that the worker has started."""
SET_FOR_WORKERS = frozenset({*FIXED, SCRATCH, "TMPDIR"})
