"""The public writers of pages. Each takes the measurements that `report` then draws."""

from dataclasses import replace
from pathlib import Path

import xarray as xr

from chaomata import files
from chaomata.dynamics.survey import Survey, survey
from chaomata.files import PathLike
from chaomata.models.load import ModelLike, load_model
from chaomata.paper.assumptions import assumptions, caveat
from chaomata.paper.claims import judge_claims
from chaomata.paper.design import find_design
from chaomata.paper.details import with_details
from chaomata.paper.figures import PAPER_NAMES, paper_pictures
from chaomata.report.comparison import Comparison, compare
from chaomata.report.figures import NAMES, study_pictures
from chaomata.report.inspection import inspection_page
from chaomata.report.page import check_replaceable, write_generated
from chaomata.report.runs import Runs
from chaomata.report.study import write_study
from chaomata.report.summary import Summary
from chaomata.studies.results import reporting
from chaomata.tasks.load import TaskLike, load_task

TEMPLATES = Path(__file__).parent / "templates"


def summarize(results: xr.Dataset, page: Path | None = None) -> Summary:
    """What a study found, with the verdicts on the paper's claims if it is a reproduction."""
    summary = Summary.of(runs := Runs.of(results), page)
    if (design := find_design(runs.results)) is None:
        return summary
    return replace(
        summary, claims=judge_claims(results), assumptions=assumptions(design), caveat=caveat(design)
    )


def write_report(results: xr.Dataset, folder: PathLike) -> Summary:
    """Write report.html, and figures/ as PNG and SVG, for any study, finished or not.

    An earlier report is replaced, and a file that Chaomata did not write never is. A folder that holds
    another study is refused.
    """
    results, page = Runs.of(results).results, Path(folder) / "report.html"
    with reporting(results, folder):
        check_replaceable(page)
        paper = find_design(results)
        runs = Runs.of(with_details(results) if paper else results)
        summary = summarize(runs.results, page)
        pictures = list((paper_pictures if paper else study_pictures)(runs))
        template = TEMPLATES / "reproduction.html" if paper else "study.html"
        title = "Chaos and the learning of state transitions: a reproduction" if paper else summary.name
        write_study(runs, summary, pictures, page, template, title, stale={*NAMES, *PAPER_NAMES})
    return summary


def write_comparison(
    first: xr.Dataset, second: xr.Dataset, folder: PathLike, labels: tuple[str, str] = ("first", "second")
) -> Comparison:
    """Write comparison.html and figures/comparison_*, and return what they show."""
    one, other = (find_design(Runs.of(results).results) for results in (first, second))
    if one is None or other is None:
        return compare([first, second], Path(folder), labels, [], "comparison.html")
    # Two reproductions are compared on their own machines, without the contrast.
    sides = [first.sel(machine=one.machine), second.sel(machine=other.machine)]
    claims = list(zip(judge_claims(first), judge_claims(second), strict=True))
    return compare(sides, Path(folder), labels, claims, TEMPLATES / "reproductions.html")


def write_inspection(
    network: ModelLike,
    task: TaskLike | None = None,
    *,
    out: PathLike = "inspection.html",
    overwrite: bool = False,
    exponents: int | None = None,
    steps: int = 1000,
    longest: int | None = None,
    count: int | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Survey:
    """Measure a network's dynamics, write them to `out` as a self-contained HTML page, and return them.

    `exponents` is how many to measure over `steps` steps; by default 16, or more if the Kaplan–Yorke
    dimension needs them. Accuracy is measured up to the length `longest` (by default as in
    `accuracy_by_length`), on `count` words a length (by default 1,000, and fewer where they are long).
    `overwrite` replaces an earlier page, but never a file that Chaomata did not write.
    """
    network, task = load_model(network), None if task is None else load_task(task)
    if not overwrite:
        files.refuse_existing(out)
    check_replaceable(Path(out))
    found = survey(
        network,
        task,
        exponents=exponents,
        steps=steps,
        longest=longest,
        count=count,
        seed=seed,
        progress=progress,
    )
    (write_generated if overwrite else files.write)(Path(out), inspection_page(found, steps))
    return found
