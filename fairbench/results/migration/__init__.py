"""Bringing results of an earlier format up to this one as they are read.

Only this package knows how those formats were laid out. A value that cannot be recovered stays null, and the code that
reads it allows for that.
"""
