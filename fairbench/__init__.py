"""Benchmark fairness-aware machine learning.

The public names are listed in `__init__.pyi`. Each is imported on first use, so that registering a plugin or printing
help imports nothing heavy.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
