"""Deciding whether a stored outcome can be reused: only if nothing that could change it has changed.

code: the record of all that a method used.
dependencies: making that record in a worker.
places: naming and hashing the files in it.
store: finding the outcomes whose record still holds.
"""
