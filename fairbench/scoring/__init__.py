"""Scoring one cell: each metric's value, interval and curve, from a stored outcome or predictions made elsewhere."""
