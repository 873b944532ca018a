"""CatBoost."""

from dataclasses import replace

from fairbench.adapters.boosting import Booster
from fairbench.adapters.description import Signature
from fairbench.core.parameters import named_parameters


class CatBoostPart(Booster):
    """`CatBoostClassifier`."""

    seed_names = ("random_state", "random_seed")
    thread_names = ("thread_count",)

    def parameters(self, deep: bool = False) -> dict[str, object]:
        """Return every parameter, with None for the unset ones, which CatBoost itself leaves out."""
        return dict.fromkeys(named_parameters(type(self.part))) | super().parameters(deep)  # type: ignore[arg-type]

    def configure(self, seed: int) -> None:
        super().configure(seed)
        self.set_unless_given(("allow_writing_files", "train_dir"), False)  # or workers would share catboost_info/
        self.set_unless_given(("verbose", "silent", "logging_level", "verbose_eval"), False)

    def read_signature(self, method: str) -> Signature:
        own = super().read_signature(method)
        if method not in ("predict", "predict_proba"):
            return own
        # These ignore the estimator's own setting, and use every core.
        return replace(own, fixed={"thread_count": self.parameters()["thread_count"] or -1})

    def measured_size(self) -> float | None:
        return float(sum(2 * int(leaves) - 1 for leaves in self.part.get_tree_leaf_counts()))
