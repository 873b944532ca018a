"""Printing a `Table`, one module for each format. `rendering` chooses among them."""

from typing import Literal

Format = Literal["table", "markdown", "latex", "csv", "json"]
