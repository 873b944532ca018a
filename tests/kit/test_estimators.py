"""scikit-learn's estimators, as the kit makes them."""

import numpy as np
import pytest

from fairbench import InputError
from fairbench.kit.estimators import logistic_regression


@pytest.mark.parametrize("C", [0.01, 1, 50])
def test_scikit_learns_logistic_regression_gets_the_penalty_that_c_stands_for(C):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = (rng.logistic(size=500) < X @ [1, -2, 0]).astype(int)
    model = logistic_regression(C=C, solver="newton-cholesky", tol=1e-12).fit(X, y)
    errors = y - model.predict_proba(X)[:, 1]
    # At the optimum, the gradient of C * (the summed log loss) + |coefficients|^2 / 2 is zero.
    np.testing.assert_allclose(model.coef_[0], C * errors @ X, atol=1e-6)
    assert errors.sum() == pytest.approx(0, abs=1e-6)


def test_scikit_learns_logistic_regression_needs_a_positive_c():
    with pytest.raises(InputError, match="C should be greater than 0"):
        logistic_regression(C=0)
