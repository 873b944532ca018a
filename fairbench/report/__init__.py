"""Turning results into output. Each package below uses only those before it.

words: numbers, methods and metrics as text.
tables: what to show, as a `Table`.
formats: a `Table` for the terminal, or as Markdown, LaTeX, HTML, CSV or JSON.
figures: what to draw, as a `Chart`, and drawing it.
page, paper: the report and the leaderboard's page; and a paper's main table and figures.
"""
