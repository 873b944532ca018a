"""Facts that end up as sentences. Each is a record with a kind and its fields, and `str` gives its words.

Code decides by a note's type and fields, and never by its text.

base: the type that they share.
cells: why a cell has no result, and what a reader must know about one that has.
refusals: the rules of the standard benchmark that a method can break.
procedure: what a protocol did.
figures: what stands beside a figure of the leaderboard.
storage: notes as JSON.
"""
