"""Run jobs on this machine's cores: threads over kernels that release the interpreter's lock."""

import threading
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from numba import config

from chaomata.studies.attempt import outcomes
from chaomata.studies.points import Job
from chaomata.studies.store import Store

Item = TypeVar("Item")

Progress = Callable[[float], None]
"""Takes the number of runs done, in which a run under way counts by its share of trials."""
Interrupted = Callable[[float], bool]
"""Takes the share of an item that is done, and answers whether to stop."""

GRACE_SECONDS = 0.4  # for the workers to save their checkpoints after Ctrl-C


def usable_cores() -> int:
    """The cores that this process may run on, which `taskset` and SLURM restrict."""
    return config.NUMBA_DEFAULT_NUM_THREADS  # type: ignore[attr-defined]


def on_threads(
    work: Callable[[Item, Interrupted], None], items: Iterable[Item], workers: int, report: Progress
) -> None:
    """Call `work` on each item. An error stops all the threads and is raised."""
    remaining, lock, stop = iter(items), threading.Lock(), threading.Event()
    finished, shares = [0] * workers, [0.0] * workers
    errors: list[BaseException] = []
    ended = [threading.Event() for _ in range(workers)]

    def serve(worker: int) -> None:
        def interrupted(share: float) -> bool:
            shares[worker] = share
            return stop.is_set()

        try:
            while not stop.is_set():
                with lock:
                    item = next(remaining, None)
                if item is None:
                    break
                work(item, interrupted)
                finished[worker], shares[worker] = finished[worker] + 1, 0.0
        except BaseException as error:
            errors.append(error)
            stop.set()
        finally:
            ended[worker].set()

    try:
        # Not a ThreadPoolExecutor: it is joined at exit, so Ctrl-C would wait for a compile or a proof.
        for worker in range(workers):
            threading.Thread(target=serve, args=(worker,), daemon=True).start()
        for end in ended:
            while not end.wait(0.2) and not errors:
                report(sum(finished) + sum(shares))
    finally:
        stop.set()
        deadline = time.monotonic() + GRACE_SECONDS
        for end in ended:
            end.wait(max(0, deadline - time.monotonic()))
    if errors:
        raise errors[0]


def run_on_threads(jobs: Iterable[Job], store: Store, workers: int, seconds: float, report: Progress) -> None:
    """Run and store every job, with a checkpoint every `seconds`. A failed write is raised."""

    def run(job: Job, interrupted: Interrupted) -> None:
        for outcome in outcomes(job, store.content(job.key, "checkpoint"), seconds, interrupted):
            store.save(outcome)

    on_threads(run, jobs, workers, report)
