"""Cells on a dask.distributed cluster, whose workers may come late, be busy with other work, or vanish.

No disk is shared: datasets and the modules beside the suite travel to the workers, and outcomes travel back.
"""

import logging
import math
import pickle
import re
import threading
import time
import uuid
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from weakref import WeakValueDictionary

from fairbench.cache.code import Code, harness_digest
from fairbench.cache.places import SUITE, reaches_outside
from fairbench.core.errors import InputError, message_of
from fairbench.core.notes.cells import Failure
from fairbench.core.status import Status
from fairbench.execution import cluster_worker, tasks
from fairbench.execution.steps import SETUP_SECONDS, FrozenDataset
from fairbench.isolation.pool import Pool
from fairbench.isolation.reply import Reply
from fairbench.isolation.sandbox import Limits, Stopped
from fairbench.methods.specs import modules_of
from fairbench.suite.plan import Plan

try:
    import distributed
except ImportError as error:
    raise InputError('--scheduler needs Dask: in the fairbench checkout, run pip install ".[dask]"') from error

log = logging.getLogger("fairbench")
CONNECT_SECONDS, WAIT_FOR_WORKERS_SECONDS, WAIT_AFTER_LOSS_SECONDS = 10, 600, 60
SECONDS_BETWEEN_LOOKS, SECONDS_FOR_SLOWER_CHECKS = 2, 30
FEWEST_CELLS_IN_FLIGHT = 256  # an adaptive cluster grows only as far as the work that it sees
TRIES_FOR_A_CELL = 3


class Cluster:
    """The client's side of a cluster. `scheduler` is an address, a cluster object, or a client, which stays open."""

    def __init__(self, scheduler: Any, wait: float | None, plan: Plan, pool: Pool, limits: Limits) -> None:
        self.scheduler, self.wait, self.stop = scheduler, wait, pool.stopping.is_set
        usable = [cell.method for cell in plan.cells if not plan.import_failure(cell)]
        methods = list({modules_of(method): method for method in usable}.values())
        with pool.sandbox() as sandbox:
            reply = sandbox.call(tasks.import_parts, methods, limits=Limits(SETUP_SECONDS))
        if not reply.ok:
            raise InputError(f"the methods cannot be imported in a worker: {reply.note}")
        beside = _files_beside(plan.source.folder, modules_of(usable), reply.value)
        expected = pickle.dumps(methods), reply.value, harness_digest()
        self.setup = cluster_worker.Setup(uuid.uuid4().hex, beside, *expected, limits)
        self._datasets: WeakValueDictionary[str, Any] = WeakValueDictionary()
        self._sending, self._looking = threading.Lock(), threading.Lock()
        self._last_sign, self._last_worker = -math.inf, time.monotonic()
        self._has_had_workers, self._said = False, ""

    def __enter__(self) -> Self:
        self.client = self.scheduler
        if not isinstance(self.scheduler, distributed.Client):
            try:
                self.client = distributed.Client(self.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                advice = "; for a secured cluster, pass a Client" if str(self.scheduler).startswith("tls") else ""
                raise InputError(f"cannot reach a Dask scheduler at {self.scheduler}: {error}{advice}") from error
        elif self.client.scheduler is None or self.client.asynchronous:
            raise InputError("the Dask client should be open, and not asynchronous")
        self.address = self.client.scheduler.address
        try:
            self._check_workers()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        with suppress(Exception):  # the cluster may be what failed; idle sandboxes close themselves anyway
            self.client.run(cluster_worker.leave, self.setup.run, on_error="ignore")
        if self.client is not self.scheduler:
            self.client.close()

    def _check_workers(self) -> None:
        """Compare the free workers' code with ours.

        If no worker is free, one check is submitted anyway. As a pending task, it makes an adaptive cluster grow.
        """
        threads, assigned = self.client.nthreads(), self.client.processing()
        self.cells_in_flight = max(FEWEST_CELLS_IN_FLIGHT, 2 * sum(threads.values()))
        free = [worker for worker, count in threads.items() if len(assigned.get(worker, ())) < count]

        # Sent by value with its arguments frozen, so that a worker without fairbench can still answer.
        def check(frozen: bytes) -> list[str]:
            import pickle

            from distributed import get_worker

            try:
                function, setup = pickle.loads(frozen)
            except Exception as error:
                return [f"{get_worker().address}: it lacks fairbench, or has another version ({error})"]
            return [f"{get_worker().address}: {problem}" for problem in function(setup)]

        frozen = pickle.dumps((cluster_worker.differences_here, self.setup))
        places = [{"workers": [worker], "allow_other_workers": True} for worker in free] or [{}]
        checks = [self._submit("check", check, frozen, **place) for place in places]
        self._wait_for_any(checks)
        deadline = time.monotonic() + SECONDS_FOR_SLOWER_CHECKS  # one that misses it is checked before its first cell
        while time.monotonic() < deadline and not all(future.done() for future in checks):
            time.sleep(0.05)
        problems = [problem for future in checks if future.status == "finished" for problem in future.result()]
        if problems:
            raise InputError("the cluster's workers differ from this machine:\n  " + "\n  ".join(problems))

    def run_job(self, job: tasks.Job, dataset: FrozenDataset) -> Reply:
        with self._sending:  # as a task's result, which Dask moves to each worker once, and can make again
            warnings.filterwarnings("ignore", "Sending large graph", UserWarning)
            if (data := self._datasets.get(dataset.token)) is None:
                data = self._datasets[dataset.token] = self._submit("data", bytes, dataset.read())
        for _ in range(TRIES_FOR_A_CELL):
            # The job is frozen, so that Dask neither looks inside it nor imports its plugins.
            future = self._submit("cell", cluster_worker.run_here, self.setup, pickle.dumps(job), dataset.token, data)
            self._wait_for_any([future])
            try:
                reply: Reply | None = future.result()
            except distributed.KilledWorker as error:  # Dask blames all that a lost worker had waiting, too
                reply, lost = None, f": {message_of(error)}"
            except Exception as error:
                raise ConnectionError(f"the cluster at {self.address} failed: {message_of(error)}") from error
            else:
                lost = ""
            if reply is not None:
                return reply
        return Reply(Status.CRASHED, note=Failure(f"every worker that tried this cell was lost{lost}"))

    def _submit(self, kind: str, function: Any, *arguments: Any, **place: Any) -> Any:
        return self.client.submit(function, *arguments, key=f"fairbench_{kind}-{uuid.uuid4().hex}", **place)

    def _wait_for_any(self, futures: list[Any]) -> None:
        finished = threading.Event()
        for future in futures:
            future.add_done_callback(lambda _: finished.set())
        try:
            while not finished.wait(0.25):
                if self.stop():
                    raise Stopped
                if time.monotonic() > self._last_sign + SECONDS_BETWEEN_LOOKS and self._looking.acquire(blocking=False):
                    try:
                        self._log_wait_or_give_up()
                    finally:
                        self._looking.release()
        except BaseException:
            with suppress(Exception):
                self.client.cancel(futures)
            raise
        self._last_sign = self._last_worker = time.monotonic()
        self._has_had_workers = True

    def _log_wait_or_give_up(self) -> None:
        """Log what the run is waiting for, and give up once the cluster has had no worker for too long."""
        try:
            workers = self.client.nthreads()
            running = self.client.run(
                lambda dask_worker: [str(task.key) for task in dask_worker.state.executing], on_error="ignore"
            )
        except Exception as error:
            raise ConnectionError(f"the cluster at {self.address} failed: {message_of(error)}") from error
        self._last_sign, message = time.monotonic(), ""
        if workers:
            self._last_worker, self._has_had_workers = self._last_sign, True
            keys = [key for some in running.values() for key in some]
            if keys and not any(key.startswith("fairbench_") for key in keys):
                message = f"Waiting for a free thread at {self.address}, whose workers are busy with other work"
        else:
            is_lost = self._has_had_workers and self.client.cluster is None  # a cluster object may start new ones
            usual = WAIT_AFTER_LOSS_SECONDS if is_lost else WAIT_FOR_WORKERS_SECONDS
            patience = usual if self.wait is None else self.wait
            if self._last_sign > self._last_worker + patience:
                if not self._has_had_workers:
                    raise InputError(f"no worker joined {self.address} within {patience:g} s; --wait allows longer")
                raise ConnectionError(f"every worker has left {self.address}, and none has joined for {patience:g} s")
            message = "Every worker has left. " if self._has_had_workers else ""
            message += f"Waiting up to {patience:g} s for a worker to join {self.address}"
        if message not in ("", self._said):
            log.warning(message)
        self._said = message


def _files_beside(folder: Path, modules: Iterable[str], imported: Code) -> dict[str, bytes]:
    """Read the files beside the suite that its methods have used, and the modules there that they may import later."""
    read = [name.removeprefix(SUITE) for name in imported.files if name.startswith(SUITE)]
    paths = [folder / name for name in (*imported.modules, *read) if not reaches_outside(name)]
    waiting, seen = {module.partition(".")[0] for module in modules}, set[str]()
    names = {path.stem: path for path in folder.iterdir() if path.suffix == ".py" or path.is_dir()}
    while waiting := (waiting & names.keys()) - seen:  # follow every word on a line that has "import" in it
        seen |= waiting
        found = [file for name in waiting for file in (folder / f"{name}.py", *(folder / name).rglob("*.py"))]
        paths += found
        texts = (file.read_text(errors="replace") for file in found if file.is_file())
        waiting = {
            word
            for text in texts
            for line in text.splitlines()
            if "import" in line
            for word in re.findall(r"\w+", line)
        }
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths if path.is_file()}
