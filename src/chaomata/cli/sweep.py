"""`chaomata sweep`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import chaomata as cm
from chaomata.cli.options import with_settings
from chaomata.cli.output import Flag, JsonFlag, say, say_json
from chaomata.errors import SettingError


@with_settings(leave_out=["seed"])
def sweep(
    study: Path,
    /,
    *,
    out: Path | None = None,
    seeds: int | None = None,
    dry_run: Flag = False,
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint_every: float = 30.0,
    report: bool = True,
    json: JsonFlag = False,
    **settings: Any,
) -> int:
    """Run a study over settings, machines and seeds. The same command goes on with one that was stopped.

    A setting given as a flag replaces the file's. The exit status is 1 if a run failed with an error.

    Parameters
    ----------
    study
        A TOML file: settings at the top, a number of seeds, and a table named vary of lists to cross.
    out
        The folder for the runs, results.nc, results.csv and report.html.
    seeds
        The number of seeds, in place of the file's.
    dry_run
        Only count the runs, and estimate their time and disk.
    workers
        Threads on this machine. By default, one a core.
    scheduler
        The address of a Dask scheduler whose workers run the study.
    checkpoint_every
        Seconds between saves of a run that is under way.
    report
        Write report.html and its figures at the end.
    """
    from chaomata.cli.findings import run_study

    made = cm.make_study(study, **settings | ({} if seeds is None else {"seeds": seeds}))
    if dry_run:
        found = cm.estimate(made, out, workers=workers)
        if json:
            say_json(asdict(found))
        else:
            say(found)
        return 0
    if out is None:
        raise SettingError("Give --out FOLDER for the results, or --dry-run.")
    return run_study(
        made, out, report, json, workers=workers, scheduler=scheduler, checkpoint_every=checkpoint_every
    )
