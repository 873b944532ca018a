"""A report on 30 methods and 10 datasets, beside the first release's."""

import tempfile
from pathlib import Path

from released import COMMIT, command, commands_in_turns

DATASETS = [f'{{ use = "proxy-synthetic", n_rows = {600 + 50 * at}, label = "table-{at}" }}' for at in range(10)]
LEARNERS = [f'{{ use = "cart", max_depth = {1 + at}, label = "method-{at}" }}' for at in range(30)]
SUITE = f"seeds = 5\ndatasets = [{', '.join(DATASETS)}]\nlearners = [{', '.join(LEARNERS)}]"


def measure():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "suite.toml").write_text(SUITE)
        for out in "ours", "theirs":
            command(folder, "run", "suite.toml", "--out", out, released=out == "theirs")
        turns = commands_in_turns(folder, ["report", "ours"], ["report", "theirs"], rounds=5)
        assert all(len(list(Path(folder, out).glob("report/figures/*.pdf"))) >= 30 for out in ("ours", "theirs"))
    yield turns.share_of_the_time("a report on 30 methods and 10 datasets", COMMIT, at_most=1 / 3)
