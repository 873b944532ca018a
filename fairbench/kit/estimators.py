"""scikit-learn's estimators, made in a way that gives the same model on every version."""

import re
from typing import Any

from fairbench.core.errors import InputError

__all__ = ["logistic_regression"]


def logistic_regression(
    *, C: float = 1.0, solver: str = "lbfgs", tol: float = 1e-4, max_iter: int = 100, random_state: int | None = None
) -> Any:
    """Make scikit-learn's LogisticRegression with an L2 penalty and an intercept, the same on every version.

    scikit-learn 1.8 replaced its `penalty` by `l1_ratio`, and 1.10 replaced its `C` by `alpha` and changed its solver.

    C: the inverse of the penalty's strength.
    solver, tol, max_iter, random_state: scikit-learn's parameters.

    >>> logistic_regression(C=0.5).fit(X, y).predict(X).tolist()
    [0, 1]
    """
    import sklearn  # slow to import
    from sklearn.linear_model import LogisticRegression

    if not C > 0:
        raise InputError(f"C should be greater than 0, and it is {C!r}")
    version = tuple(int(number) for number in re.findall(r"\d+", sklearn.__version__)[:2])
    strength = {"alpha": 1 / C} if version >= (1, 10) else {"C": C}
    l2_penalty = {"l1_ratio": 0.0} if version >= (1, 8) else {"penalty": "l2"}
    return LogisticRegression(
        **strength,
        **l2_penalty,
        fit_intercept=True,
        class_weight=None,
        solver=solver,
        tol=tol,
        max_iter=max_iter,
        random_state=random_state,
    )
