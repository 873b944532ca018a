"""Running cells: isolation, resume, and local or Dask workers."""

TASKS = f"{__name__}.tasks"
"""The module whose functions run in a worker. It is named, not imported, so that a worker can start on it first."""
