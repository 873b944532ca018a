"""`make test-newest` fails on a deprecated call of ours, and on no one else's."""

import os
import warnings

import pytest

pytestmark = [
    pytest.mark.skipif(not os.environ.get("FAIRBENCH_TEST_NEWEST"), reason="only for `make test-newest`"),
    pytest.mark.filterwarnings("ignore"),  # which must not hide them
]


def warn_from(module, category):
    warnings.warn_explicit("going away", category, "somewhere.py", 1, module=module)


@pytest.mark.parametrize("category", [DeprecationWarning, FutureWarning])
@pytest.mark.parametrize("module", ["fairbench.calls", "fairbench_plugins.cart.base", __name__, "toys"])
def test_a_deprecated_call_of_ours_is_an_error(module, category):
    with pytest.raises(category):
        warn_from(module, category)


def test_a_deprecated_argument_to_scikit_learn_is_an_error():
    with pytest.raises(FutureWarning):
        warn_from("sklearn.linear_model._logistic", FutureWarning)


def test_a_deprecated_call_of_another_library_is_not():
    with warnings.catch_warnings(record=True) as caught:
        warn_from("fairlearn.reductions", FutureWarning)
    assert caught == []
