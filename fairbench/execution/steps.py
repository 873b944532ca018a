"""The steps that take one cell through a sandbox. Local threads and Dask workers share them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from fairbench.core.notes.cells import Failure, Quotation
from fairbench.core.status import Status
from fairbench.execution import tasks
from fairbench.execution.messages import MessageFilter
from fairbench.isolation.reply import Reply
from fairbench.isolation.sandbox import Limits, Sandbox

SETUP_SECONDS = 600


@dataclass(frozen=True)
class FrozenDataset:
    """A pickled dataset, read only for a sandbox that does not hold it yet."""

    token: str
    read: Callable[[], bytes]


@dataclass
class _ChildState:
    token: str
    prepared: set[str] = field(default_factory=set)


def off_the_clock(limits: Limits) -> Limits:
    """Return the limits for loading, compiling and scoring, which get longer since they are not the method's time."""
    return replace(limits, seconds=limits.seconds and max(limits.seconds, SETUP_SECONDS))


def send_dataset(sandbox: Sandbox, dataset: FrozenDataset, limits: Limits, stop: Callable[[], bool]) -> Reply | None:
    """Send the dataset to the sandbox, unless it has it already. Return the failure, if any."""
    sandbox.start()
    held = sandbox.child_state if isinstance(sandbox.child_state, _ChildState) else None
    if held is None or held.token != dataset.token:
        frozen = dataset.read()
        sandbox.child_state = None
        reply = sandbox.call(tasks.hold_dataset, frozen, limits=off_the_clock(limits), stop=stop)
        if not reply.ok:
            return reply
        sandbox.child_state = _ChildState(dataset.token)
    return None


def run_job(
    sandbox: Sandbox, job: tasks.Job, dataset: FrozenDataset, limits: Limits, stop: Callable[[], bool]
) -> Reply:
    """Run a cell. The reply's value is a `tasks.Finished`."""
    was_used = sandbox.child_state is not None
    reply = send_dataset(sandbox, dataset, limits, stop) or _prepare_and_run(sandbox, job, limits, stop)
    if reply.out_of_memory and (was_used or job.sharing):  # that memory may have been held for other cells
        return run_job(sandbox, replace(job, sharing=None), dataset, limits, stop)
    if reply.ok and limits.seconds and reply.value.seconds > limits.seconds:  # shared fits count towards the limit
        reply = Reply(Status.TIMEOUT, note=Failure(limits.time_is_up), output=reply.output)
    if not reply.ok:
        reply = with_shareable_message(reply, sandbox, job.messages, stop)
    elif reply.value.code.edited:  # so that the next cell gets the code as it is now
        sandbox.close()
    sandbox.close_if_spoiled()
    return reply


def with_shareable_message(failure: Reply, sandbox: Sandbox, hiding: MessageFilter, stop: Callable[[], bool]) -> Reply:
    """Filter a failure's message, in the sandbox if that still holds the data. The log gets the whole message."""
    note = hiding.shareable(failure.note, None)
    if sandbox.child_state is not None:
        filtered = sandbox.call(tasks.shareable_note, failure.note, hiding, limits=Limits(SETUP_SECONDS), stop=stop)
        note = filtered.value if filtered.ok else note
    is_lost = note != failure.note and isinstance(failure.note, Quotation) and failure.note.text not in failure.output
    return replace(failure, note=note, output=f"{failure.output}{failure.note}\n" if is_lost else failure.output)


def _prepare_and_run(sandbox: Sandbox, job: tasks.Job, limits: Limits, stop: Callable[[], bool]) -> Reply:
    held = sandbox.child_state
    assert isinstance(held, _ChildState)
    if job.setup not in held.prepared:
        reply = sandbox.call(tasks.prepare_for_the_dataset, job.method, limits=off_the_clock(limits), stop=stop)
        if not reply.ok:
            return reply
        held.prepared.add(job.setup)
    return sandbox.call(tasks.run_cell, job, limits=limits, stop=stop)
