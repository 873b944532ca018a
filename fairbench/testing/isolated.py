"""Running the checks in a sandbox, so that a plugin that crashes or hangs is one more failure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fairbench.core.errors import MissingParameter, message_of
from fairbench.core.registry import DISTRIBUTION, Registry, import_object
from fairbench.execution import TASKS
from fairbench.execution.trial_imports import import_failure
from fairbench.isolation.pool import Pool
from fairbench.isolation.sandbox import Limits
from fairbench.suite.source import modules_beside
from fairbench.testing import checks

SECONDS_FOR_ONE_NAME = 600


@dataclass(frozen=True)
class Verdict:
    check: str
    status: str
    reason: str = ""


def check_all(names: Sequence[str] | None) -> Iterator[tuple[str, list[Verdict]]]:
    """Check each name, and yield it with its verdicts.

    By default, check everything installed except the built-in datasets, which may need a download.
    """
    with Pool(1, Path.cwd(), TASKS) as pool:
        yield from _check_each(names, pool)


def _check_each(names: Sequence[str] | None, pool: Pool) -> Iterator[tuple[str, list[Verdict]]]:
    trial_import = partial(import_failure, pool, Limits())
    registry = Registry(lambda module: getattr(trial_import(module), "note", None))
    with modules_beside(Path.cwd()):
        for name in names or ():
            if ":" not in name:
                registry.find(name)
            elif not trial_import(name.partition(":")[0]):
                import_object(name)
    if not names:
        yield from ((plugin, [Verdict("loading", "failed", cause)]) for plugin, cause in registry.broken.items())
        chosen = [entry for entry in registry.entries if (entry.kind, entry.package) != ("dataset", DISTRIBUTION)]
        every = [entry.name for entry in registry.entries]
        names = [entry.name if every.count(entry.name) == 1 else entry.full_name for entry in chosen]
    for name in names:
        with pool.sandbox() as sandbox:
            reply = sandbox.call(_verdicts, name, limits=Limits(SECONDS_FOR_ONE_NAME))
        status = "skipped" if reply.input_error is MissingParameter else "failed"
        yield name, reply.value if reply.ok else [Verdict("building", status, str(reply.note))]


def _verdicts(name: str) -> list[Verdict]:
    verdicts = []
    for check in checks(name):
        try:
            check()
            verdicts.append(Verdict(check.name, "passed"))
        except Exception as error:
            verdicts.append(
                Verdict(check.name, "failed", str(error) if type(error) is AssertionError else message_of(error))
            )
    return verdicts
