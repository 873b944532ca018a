"""Conformance checks for plugins: what `fairbench check` runs, for use in a test suite.

With pytest, give `checks("my-learner")` to `pytest.mark.parametrize`, and call each check in the test.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fairbench.adapters.description import SEED_NAMES
from fairbench.core.errors import message_of
from fairbench.core.parameters import named_parameters
from fairbench.core.registry import Registry
from fairbench.suite.entries import EntryReader
from fairbench.suite.source import Source
from fairbench.testing.conformance import checks_for
from fairbench.testing.subject import Subject

__all__ = ["Check", "assert_conforms", "checks"]


@dataclass(frozen=True)
class Check:
    """One conformance check. When called, it raises AssertionError or the plugin's own exception if the plugin fails.

    name: what it checks.
    run: the check itself.

    >>> fairbench.testing.checks("majority")[0]()
    """

    name: str
    run: Callable[[], None]

    def __call__(self) -> None:
        self.run()

    def __str__(self) -> str:
        return self.name


def checks(use: Any, /, **params: Any) -> list[Check]:
    """List the conformance checks that suit a dataset, a part of a method, or a metric.

    use: a registered name, `module:Class`, a class or an estimator.
    params: its parameters.

    >>> for check in fairbench.testing.checks("cart", max_depth=2):
    ...     check()
    """
    registry = Registry()
    kind = registry.find(use).kind if isinstance(use, str) and ":" not in use else None
    reader = EntryReader(registry, Source(params, Path.cwd()))
    kind = kind or _kind_of(registry.load(use) if isinstance(use, str) else use, params)
    subject = Subject(reader.specs({"use": use, "params": params}, kind)[0], kind)
    return [Check(name, partial(check, form)) for name, check, form in checks_for(subject)]


def assert_conforms(use: Any, /, **params: Any) -> None:
    """Run every check, and raise one AssertionError that names all the failures.

    use, params: as for `checks`.

    >>> fairbench.testing.assert_conforms("accuracy")
    """
    failures = []
    for check in checks(use, **params):
        try:
            check()
        except Exception as error:
            failures.append(f"{check}: {message_of(error)}")
    if failures:
        raise AssertionError("\n".join(failures))


def _kind_of(target: Any, params: dict[str, Any]) -> str:
    if hasattr(target, "predict") or hasattr(target, "predict_one"):
        wraps = isinstance(target, type) and "estimator" in named_parameters(target).keys() - params
        return "mitigation" if wraps else "learner"
    if hasattr(target, "get_feature_names_out"):
        return "selector"
    if isinstance(target, type):
        return "metric" if hasattr(target, "ideal") else "learner"
    named = named_parameters(target) if callable(target) else {}
    required = {name for name, parameter in named.items() if parameter.default is parameter.empty}
    return "metric" if required - {*params, *SEED_NAMES} else "dataset"
