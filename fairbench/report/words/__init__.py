"""Numbers, methods, metrics and citations as text."""
