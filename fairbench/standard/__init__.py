"""The standard benchmark. In reading order:

editions: each edition's tasks and tracks, which are data files under `frozen/`.
sampling, protocols, fair_play: how a task is sampled, run and checked.
runs, area, entrants, board: how results are scored and set in order.
"""
