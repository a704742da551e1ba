"""`chaomata reproduce`."""

from pathlib import Path
from typing import Any

import chaomata as cm
from chaomata.cli.options import StartOption, with_settings
from chaomata.cli.output import JsonFlag
from chaomata.paper.study import MACHINE, SEEDS, VARIED

DEFAULT_PARENT = Path("runs")


@with_settings(leave_out=VARIED)
def reproduce(
    *,
    out: Path | None = None,
    seeds: int = SEEDS,
    machine: str = MACHINE,
    start: StartOption = None,
    workers: int | None = None,
    json: JsonFlag = False,
    **settings: Any,
) -> int:
    """Reproduce the paper, and write its figures and a report.

    A setting given as a flag changes an assumption in every run. The exit status is 1 if a run failed.

    Parameters
    ----------
    out
        The results folder; runs that it holds are kept. By default runs/paper, or a name beside it that
        says which assumptions you changed.
    seeds
        Networks trained at each scale. A verdict needs at least 3.
    machine
        A catalog name or a machine's file, in place of the paper's unknown one.
    workers
        Threads to train on. By default, one for each core.
    """
    from chaomata.cli.findings import run_study
    from chaomata.paper.design import PaperDesign
    from chaomata.report.page import check_replaceable

    study = cm.paper_study(seeds, machine=machine, start=start, **settings)
    design = PaperDesign.planned(study)
    folder = DEFAULT_PARENT / design.folder_name if out is None else out
    check_replaceable(folder / "report.html")
    design.claim_folder(folder)
    return run_study(study, folder, True, json, workers=workers, progress=True)
