"""Printing a `Table`, one module for each format. `rendering` chooses among them."""
