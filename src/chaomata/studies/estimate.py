"""A dry run: how many runs a study has, and what time and disk the missing ones will take."""

import time
from collections import Counter
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np
from rich import filesize

from chaomata.errors import ChaomataError
from chaomata.files import PathLike
from chaomata.resources import single_threaded_blas
from chaomata.studies.attempt import Attempt
from chaomata.studies.points import Job, Point, make_job, settings_at
from chaomata.studies.study import Study
from chaomata.studies.sweep import plan

SAMPLES = 6  # points that are timed
TIMED_SECONDS = 0.03  # of training at each
UNTIMED = ("extracted_states", "verdict")  # they cost nothing like the same on an untrained network
BLOCK_BYTES = 4096
CURVE_POINT_BYTES = 32


def duration_text(seconds: float) -> str:
    units = (86_400, "days"), (3600, "hours"), (60, "minutes")
    size, unit = next(((size, unit) for size, unit in units if seconds >= 2 * size), (1, "seconds"))
    return f"{seconds / size:,.{int(seconds < 10 * size)}f} {unit}"


@dataclass(frozen=True, repr=False)
class Estimate:
    name: str
    runs: int
    to_run: int
    """Those that the folder lacks. The time and the disk are theirs."""
    core_seconds: float
    """On one of this machine's cores, if every run takes all its trials at its longest length."""
    workers: int
    seconds: float
    """The same, shared among the workers."""
    disk_bytes: int
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        lines = [f"{self.name}: {self.runs:,} runs, of which {self.to_run:,} are still to do."]
        if self.to_run:
            lines += [
                f"Time: up to about {duration_text(self.seconds)} on {self.workers} of this machine's cores. "
                "Runs that stop early or stay at short lengths take less.",
                f"Disk: about {filesize.decimal(self.disk_bytes)}.",
            ]
        return "\n".join([*lines, *self.notes])


def _training_seconds(job: Job) -> float:
    """For all the job's trials at its longest length, from a moment of training."""
    settings = job.settings
    steady = replace(settings, lengths=settings.lengths[-1:], stop_when_solved=False, check_trials=0)
    steady = replace(steady, patience=1, verification="none")
    trainer = Attempt(job._replace(settings=steady), None).trainer
    trainer.advance(1)  # This compiles.
    first, start = trainer.trial, time.thread_time()
    while not trainer.done and time.thread_time() - start < TIMED_SECONDS:
        trainer.advance(2 * trainer.trial + 16)
    return (time.thread_time() - start) * settings.trials / max(1, trainer.trial - first)


def _fixed_costs(job: Job) -> tuple[float, int]:
    """The seconds to start and measure a run, and the bytes that it takes."""
    for _ in range(2):  # The first time compiles.
        start = time.thread_time()
        content = Attempt(job, None).finish().content
    size = len(content) + CURVE_POINT_BYTES * ceil(job.settings.trials / job.settings.record_every)
    return time.thread_time() - start, BLOCK_BYTES * ceil(size / BLOCK_BYTES)


def _timed_job(study: Study, point: Point) -> Job:
    job = make_job(study, point, study.seeds[0])
    extras = tuple(name for name in job.probes.extras if name not in UNTIMED)
    return job._replace(
        settings=replace(job.settings, device="cpu"), probes=job.probes._replace(extras=extras)
    )


def _sample(points: list[Point], weights: list[float]) -> Counter[int]:
    """How often evenly spaced quantiles of the weights meet each point, taken in order of size."""
    order = np.argsort([point.work for point in points], kind="stable")
    edges = np.cumsum(np.array(weights, float)[order])
    return Counter(order[np.searchsorted(edges, edges[-1] * (np.arange(SAMPLES) + 0.5) / SAMPLES)].tolist())


def _costs(study: Study, pending: list[tuple[Point, int]]) -> tuple[float, float]:
    """(seconds, bytes). Training is timed where most of the work is, and the rest where most runs are."""
    counts = Counter(point.digest for point, _ in pending)
    points = list({point.digest: point for point, _ in pending}.values())
    work = [counts[point.digest] * point.work for point in points]
    seconds = size = 0.0
    for place, times in _sample(points, list(counts.values())).items():
        fixed, stored = _fixed_costs(_timed_job(study, points[place]))
        seconds += fixed * len(pending) * times / SAMPLES
        size += stored * len(pending) * times / SAMPLES
    for place, times in _sample(points, list(map(float, work))).items():
        pace = _training_seconds(_timed_job(study, points[place])) / max(1, points[place].work)
        seconds += pace * sum(work) * times / SAMPLES
    return seconds, size


def estimate(
    study: Study | PathLike | None = None,
    out: PathLike | None = None,
    *,
    workers: int | None = None,
    **keys: Any,
) -> Estimate:
    """Check a study as `sweep` would, and time a moment of a few of its runs. Nothing is written."""
    study, index, _, pending, threads = plan(study, keys, out, workers)
    try:
        with single_threaded_blas():
            seconds, size = _costs(study, pending) if pending else (0.0, 0.0)
    except ChaomataError as error:
        raise type(error)(f"A run that was tried for the estimate failed: {error}") from error
    notes = [f"The time leaves out the measure {name}." for name in UNTIMED if name in study.measures.measure]
    if any(
        settings_at(study, point.chosen).verification != "none" for point, _ in pending[:: len(study.seeds)]
    ):
        notes.append("The time leaves out the refuter and the prover, which take up to some seconds a run.")
    if any(point.device == "cuda" for point, _ in pending):
        notes.append("Runs with device='cuda' were timed on the CPU.")
    runs = len({digest for _, digest, _ in index["points"]}) * len(study.seeds)
    threads = min(threads, len(pending)) or 1
    return Estimate(
        study.name, runs, len(pending), seconds, threads, seconds / threads, round(size), tuple(notes)
    )
