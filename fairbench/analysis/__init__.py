"""Statistics across cells: the leaderboard, ranks, tests and trade-offs. Nothing here fits a model or prints."""
