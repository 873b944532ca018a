"""What a metric is given (`outcome`, with its `facts`), and how one is declared (`declaring`) and
evaluated (`declaration`).

The built-in metrics are a plugin, in `fairbench_plugins.metrics`.
"""
