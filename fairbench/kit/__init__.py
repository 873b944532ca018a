"""Tools for writing plugins, which the built-in plugins use too."""
