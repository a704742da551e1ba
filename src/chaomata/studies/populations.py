"""Run jobs on this machine's GPU, many at a time. Threads start them, measure them and store them."""

import time
from collections.abc import Callable, Iterator
from itertools import islice

from chaomata.studies.attempt import Attempt, failure
from chaomata.studies.points import Job
from chaomata.studies.store import Outcome, Store
from chaomata.studies.threads import Interrupted, Progress, on_threads
from chaomata.training.trainer import advance_together

POPULATION = 2048  # several networks for each multiprocessor of a large GPU, even when half are done


class _Population:
    def __init__(self, store: Store, workers: int, report: Progress) -> None:
        self.store, self.workers, self.report = store, workers, report
        self.attempts: dict[str, Attempt] = {}
        self.ended: list[str] = []

    @property
    def running(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts.values() if not attempt.trainer.done]

    def each(self, step: Callable[[Job], Outcome | None], jobs: list[Job]) -> None:
        """Take a step for each job and store what it gives. A run whose step raises has failed."""
        done = len(self.ended) + sum(attempt.share for attempt in self.attempts.values())

        def work(job: Job, interrupted: Interrupted) -> None:
            try:
                outcome = step(job)
            except Exception as error:
                outcome = failure(job.key, error)
            if outcome is not None:
                self.store.save(outcome)
                if outcome.kind != "checkpoint":
                    self.attempts.pop(job.key, None)
                    self.ended.append(job.key)

        on_threads(work, jobs, min(self.workers, len(jobs)), lambda _: None)
        self.report(done)

    def start(self, job: Job) -> None:
        self.attempts[job.key] = Attempt(job, self.store.content(job.key, "checkpoint"))

    def observe(self, job: Job) -> None:
        self.attempts[job.key].observe()

    def save(self, job: Job) -> Outcome:
        attempt = self.attempts[job.key]
        return attempt.finish() if attempt.trainer.done else attempt.checkpoint()

    def advance(self) -> None:
        running = self.running
        until = min((attempt.pause for attempt in running if attempt.pause is not None), default=None)
        advance_together([attempt.trainer for attempt in running], until)
        self.each(self.observe, [attempt.job for attempt in running if attempt.is_due])


def run_in_populations(
    jobs: Iterator[Job], store: Store, workers: int, seconds: float, report: Progress
) -> None:
    """Run and store every job, with a checkpoint every `seconds`.

    Ctrl-C saves nothing more: it can fall between a launch and the check that the launch asks for, and a
    checkpoint from there would not give the results of an undisturbed run.
    """
    population, saved = _Population(store, workers, report), time.monotonic()
    while True:
        # Newcomers make the device's batch anew, so they wait until half of the places are free.
        free = POPULATION - len(population.attempts)
        newcomers = list(islice(jobs, free)) if 2 * free >= POPULATION else []
        if not newcomers and not population.attempts:
            return
        population.each(population.start, newcomers)
        fewest = len(population.attempts) // 2
        while len(population.running) > fewest:
            population.advance()
            if time.monotonic() - saved >= seconds:
                break
        due = time.monotonic() - saved >= seconds
        population.each(
            population.save,
            [attempt.job for attempt in population.attempts.values() if due or attempt.trainer.done],
        )
        if due:
            saved = time.monotonic()
