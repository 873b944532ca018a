"""The environment variables that every worker is given."""

# Use one thread, so that times are comparable and sums do not depend on the number of cores.
# Fix the hash seed too, so that results do not depend on the order of hashes.
FIXED = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "MPLBACKEND": "Agg",
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # Arrow's own keeps what a finished cell has freed
    "JE_ARROW_MALLOC_CONF": "background_thread:false",  # that unused pool would still start a thread
}
MARK = "FAIRBENCH_WORKER"
"""The name of a worker's temporary folder. Processes inherit it, so it marks all that the worker has started."""
NO_WORKER_YET = "fairbench-........"
"""The value of MARK in a process that may fork workers. It has the length of a real worker's value, so that a forked
worker can overwrite it in place (see `forking`)."""
SET_FOR_WORKERS = frozenset({*FIXED, MARK, "TMPDIR"})
