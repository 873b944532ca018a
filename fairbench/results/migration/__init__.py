"""Bringing results of an earlier format up to this one as they are read. Nothing else knows those formats."""
