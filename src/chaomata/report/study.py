"""A study's report: one page, and its figures as files."""

import json
from pathlib import Path

import xarray as xr

from chaomata.files import PathLike, is_generated
from chaomata.report import figures
from chaomata.report.page import check_replaceable, render, save_pictures, write_generated
from chaomata.report.paper_figures import PAPER_NAMES, paper_pictures
from chaomata.report.runs import Runs, value_text
from chaomata.report.summary import Summary, summarize
from chaomata.studies.paper_design import find_design
from chaomata.studies.paper_details import with_details
from chaomata.studies.results import reporting

MOST_ROWS = 500  # in all the page's rankings together; results.csv has every run


def write_report(results: xr.Dataset, folder: PathLike) -> Summary:
    """Write report.html, and figures/ as PNG and SVG, for any study, finished or not.

    An earlier report is replaced, and a file that Chaomata did not write never is. A folder that holds
    another study is refused.
    """
    runs = Runs.of(results)
    with reporting(runs.results, folder):
        return _write(runs, Path(folder) / "report.html", Path(folder) / "figures")


def _write(runs: Runs, page: Path, drawn: Path) -> Summary:
    check_replaceable(page)
    if paper := find_design(runs.results):
        runs = Runs.of(with_details(runs.results))
    summary = summarize(runs.results, page)
    pictures = list(paper_pictures(runs) if paper else figures.study_pictures(runs))
    save_pictures(pictures, drawn)
    # A figure of an earlier study in this folder would pass for one of these.
    for name in {*figures.NAMES, *PAPER_NAMES} - {picture.name for picture in pictures}:
        for path in filter(is_generated, (drawn / f"{name}.png", drawn / f"{name}.svg")):
            path.unlink()
    attributes = runs.results.attrs
    content = render(
        "study.html",
        title="Chaos and the learning of state transitions: a reproduction" if paper else summary.name,
        summary=summary,
        pictures=pictures,
        most_rows=max(3, MOST_ROWS // max(1, len(summary.rankings))),
        settings=[(name, value_text(value)) for name, value in runs.fixed_settings.items()],
        varied=[(name, len(runs.groups(name))) for name in [*runs.varied, "seed"]],
        environment=(json.loads(attributes["versions"]) | json.loads(attributes["hardware"])).items(),
    )
    write_generated(page, content)
    return summary
