"""The table of the methods' mean ranks over several datasets."""

import math

import pandas as pd

from fairbench.analysis.across_datasets import Ranking
from fairbench.report.tables.marks import marked
from fairbench.report.tables.table import Table, table_of
from fairbench.report.words import text
from fairbench.scoring.rates import ALPHA


def ranking_table(ranking: Ranking) -> Table:
    differing = ranking.pairs[ranking.pairs.p_adjusted < ALPHA]
    beats = [", ".join(differing.other[differing.method == method]) or None for method in ranking.mean_ranks.index]
    frame = pd.DataFrame(
        {"method": ranking.mean_ranks.index, "mean_rank": ranking.mean_ranks.to_numpy(), "beats": beats}
    )
    friedman = "" if math.isnan(ranking.friedman_p) else f"Friedman's p = {text.p_value(ranking.friedman_p)}. "
    subtitle = (
        f"{friedman}Nemenyi's critical difference is {ranking.critical_difference:.2f}. "
        f"{len(differing)} of {len(ranking.pairs)} pairs differ by Wilcoxon's test, Holm-adjusted."
    )
    title = f"{ranking.protocol} · {text.words(ranking.metric)} · ranks over {ranking.n_datasets} datasets"
    return marked(table_of(frame, title, ranking.notes, subtitle), ranking.marks)
