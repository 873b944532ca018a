"""A Dask worker's side of a run. Each of its threads owns a sandbox, as each local thread does."""

import pickle
import tempfile
import threading
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fairbench.cache.code import Code, harness_digest
from fairbench.core.notes.cells import Failure
from fairbench.core.status import Status
from fairbench.execution import tasks
from fairbench.execution.steps import SETUP_SECONDS, FrozenDataset, run_job
from fairbench.isolation.reply import Reply
from fairbench.isolation.sandbox import Limits, Sandbox, Stopped
from fairbench.methods.specs import Method, contents

IDLE_SECONDS = 30


@dataclass(frozen=True)
class Setup:
    """What a worker needs before any cell: the suite's own modules, and the code that it should find."""

    run: str
    files: dict[str, bytes]
    methods: bytes
    expected: Code
    harness: str
    limits: Limits


class _ThreadSandbox:
    """One worker thread's sandbox for one run. It closes when left idle, in case the client has died."""

    def __init__(self, setup: Setup) -> None:
        self.lock = threading.Lock()
        self._folder = tempfile.TemporaryDirectory(prefix="fairbench-")
        for name, content in setup.files.items():
            path = Path(self._folder.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        self.sandbox = Sandbox(Path(self._folder.name), tasks.__name__)
        self.timer = threading.Timer(0, lambda: None)  # never started; `_close_when_idle` replaces it
        # Checked here, and not only at the start, because workers may join later.
        reply = self.sandbox.call(_differences, setup, limits=Limits(SETUP_SECONDS))
        self.differences: list[str] = reply.value if reply.ok else [str(reply.note)]

    def close(self) -> None:
        self.timer.cancel()
        with self.lock:
            self.sandbox.close()


_by_thread: dict[tuple[str, int], _ThreadSandbox] = {}


def _own_sandbox(setup: Setup) -> _ThreadSandbox:
    key = setup.run, threading.get_ident()
    if key not in _by_thread:
        _by_thread[key] = _ThreadSandbox(setup)
    _by_thread[key].timer.cancel()
    return _by_thread[key]


def _close_when_idle(own: _ThreadSandbox) -> None:
    own.timer = threading.Timer(IDLE_SECONDS, own.close)
    own.timer.daemon = True
    own.timer.start()


def leave(run: str) -> None:
    for key in [key for key in _by_thread if key[0] == run]:
        threading.Thread(target=_by_thread.pop(key).close).start()  # not on the worker's event loop


def differences_here(setup: Setup) -> list[str]:
    own = _own_sandbox(setup)
    _close_when_idle(own)
    return own.differences


def _differences(setup: Setup) -> list[str]:
    """List how this worker's code differs from the client's. This runs in a sandbox."""
    problems = [] if harness_digest() == setup.harness else ["it has another version of fairbench, or of Python"]
    methods: list[Method] = pickle.loads(setup.methods)
    named = {
        item.target.partition(":")[0] for item in contents(methods) if isinstance(getattr(item, "target", None), str)
    }
    problems += [f"it lacks {module}" for module in sorted(named) if not find_spec(module.partition(".")[0])]
    if problems:
        return problems
    found = tasks.import_parts(methods)
    problems = [
        f"it has {name} {found.versions[name]}, not {version}"
        for name, version in setup.expected.versions.items()
        if found.versions.get(name, version) != version
    ]
    differing = (name for name, digest in setup.expected.modules.items() if found.modules.get(name, digest) != digest)
    return problems + [f"it has another version of {name}" for name in differing]


def run_here(setup: Setup, job: bytes, token: str, frozen: bytes) -> Reply | None:
    """Run a cell on this worker and return its reply, or None if the client has cancelled it."""
    from distributed import get_worker

    own, worker = _own_sandbox(setup), get_worker()
    key: Any = worker.get_current_task()

    def is_abandoned() -> bool:
        return getattr(worker.state.tasks.get(key), "state", "cancelled") == "cancelled"

    try:
        if own.differences:
            return Reply(
                Status.ERROR, note=Failure(f"the worker {worker.address} differs: {'; '.join(own.differences)}")
            )
        with own.lock:
            dataset = FrozenDataset(token, lambda: frozen)
            return run_job(own.sandbox, pickle.loads(job), dataset, setup.limits, is_abandoned)
    except Stopped:
        return None
    finally:
        _close_when_idle(own)
