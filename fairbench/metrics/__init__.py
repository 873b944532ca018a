"""What a metric is given (`outcome`, with its `facts`), and how one is declared and evaluated (`declaring`).

The built-in metrics are a plugin, in `fairbench_plugins.metrics`.
"""
