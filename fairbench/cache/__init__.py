"""Deciding whether a stored outcome can be reused: only if nothing that could change it has changed.

code: the record of all that a method used.
dependencies: making that record in a worker.
inputs: the part of that record that lists the files, variables and programs that were used.
places: naming and hashing the files in it.
store: finding the outcomes whose record still holds.
datasets: a separate cache, which keeps loaded datasets on disk.
"""
