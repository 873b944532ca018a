"""The report's page and the leaderboard's, with the files beside them."""
