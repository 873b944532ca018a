"""The suite behind the `study` fixture."""

STUDY = """
name = "study"
seeds = 6
metrics = ["accuracy", "statistical_parity", "equalized_odds", "n_selected", "runtime"]
datasets = [
  "toys:table",
  { use = "toys:table", n = 900, label = "large" },
  { use = "toys:table", n = 300, label = "a_b & 50%" },
]

[[cross]]
learners = [
  "majority",
  { use = "toys:Cut", label = "plain" },
  { use = "toys:Cut", label = "cut", grid = { cut = [-1.0, 0.5, 1.5] } },
  { use = "toys:Coin", label = "=1+1 <b>$x^2$ \\\\ ~#{é} 公平\\u001b[31m" },
  "toys:Raises",
  { use = "toys:Aware", cut = 0.4, label = "blind" },
]

[[cross]]
selectors = "drop-sensitive"
learners = { use = "toys:Cut", label = "plain" }

[[cross]]
datasets = { use = "toys:table", n = 900, label = "large" }
protocol = [{ use = "prequential", window = 100 }, { use = "prequential", shuffle = false, label = "in order" }]
learners = ["majority", "no-change"]

[[published]]
source = "A paper"
values = [{ dataset = "table", method = "plain", accuracy = [0.2, 0.01], n_selected = 2, runtime = 9 }]
"""
