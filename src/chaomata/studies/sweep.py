"""Run a study into a folder, doing only what the folder lacks."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from tempfile import TemporaryDirectory, mkdtemp
from typing import TYPE_CHECKING, Any

import xarray as xr

from chaomata.errors import SettingError
from chaomata.files import PathLike
from chaomata.progress import progress_bar
from chaomata.resources import single_threaded_blas
from chaomata.studies.assemble import assemble
from chaomata.studies.index import make_index
from chaomata.studies.points import Job, Point, expand, make_job, run_key
from chaomata.studies.results import publish
from chaomata.studies.store import Store
from chaomata.studies.study import Study, make_study
from chaomata.studies.threads import run_on_threads, usable_cores
from chaomata.validation import number, whole_number

if TYPE_CHECKING:
    from distributed import Client

CHECKPOINT_SECONDS = 30.0
MOST_WORKERS = 4096


@cache
def _scratch() -> TemporaryDirectory[str]:
    """Where sweeps without a folder keep their networks, until the process ends."""
    return TemporaryDirectory(prefix="chaomata-", ignore_cleanup_errors=True)


def as_study(study: Study | PathLike | None, keys: dict[str, Any]) -> Study:
    if not isinstance(study, Study):
        return make_study(study, **keys)
    if keys:
        raise SettingError(f"A Study is frozen. Give {', '.join(keys)} to make_study instead.")
    return study


def worker_count(workers: int | None) -> int:
    return usable_cores() if workers is None else whole_number("workers", workers, 1, MOST_WORKERS)


def pending_runs(study: Study, points: list[Point], store: Store | None) -> list[tuple[Point, int]]:
    """The (point, seed) that the store lacks. Points that are the same run under two names count once."""
    distinct = {point.digest: point for point in points}.values()
    # Seed by seed, so that a study that is stopped early covers all its points.
    return [
        (point, seed)
        for seed in study.seeds
        for point in distinct
        if store is None or store.content(run_key(point.digest, seed)) is None
    ]


def sweep(
    study: Study | PathLike | None = None,
    out: PathLike | None = None,
    *,
    workers: int | None = None,
    client: Client | None = None,
    scheduler: str | None = None,
    checkpoint_every: float = CHECKPOINT_SECONDS,
    progress: bool | None = None,
    **keys: Any,
) -> xr.Dataset:
    """Run a study, given as a TOML file, a `Study` or keywords, and return its results.

    Runs that `out` already holds are kept, and results.nc and results.csv are written there. `workers` is the
    number of threads, by default one a core. A Dask `client`, or a `scheduler`'s address, runs the study on a
    cluster instead. A run under way is saved every `checkpoint_every` seconds.
    """
    study = as_study(study, keys)
    threads, seconds = worker_count(workers), number("checkpoint_every", checkpoint_every, 0)
    points = expand(study)
    index = make_index(study, points)
    store = Store(mkdtemp(dir=_scratch().name) if out is None else out)
    store.refuse_foreign()
    store.read_index()  # Raises for a folder from a later release.
    pending = pending_runs(study, points, store)
    on_cpu = [run for run in pending if run[0].device == "cpu"]

    def jobs(runs: list[tuple[Point, int]]) -> Iterator[Job]:
        return (make_job(study, point, seed) for point, seed in runs)

    store.write_index(index)
    store.remove_abandoned_writes()
    with single_threaded_blas(), progress_bar(study.name, len(pending), progress) as bar:

        def report(done: float) -> None:
            bar(done, f"{int(done):,} of {len(pending):,} runs")

        run_on_threads(jobs(on_cpu), store, min(threads, len(on_cpu)), seconds, report)
    results = assemble(index, store)
    if out is not None:
        publish(index, results, store)
    return results
