"""A study's report: one page, and its figures as files."""

import json
from pathlib import Path

from chaomata.files import is_generated
from chaomata.report.page import Picture, render, save_pictures, write_generated
from chaomata.report.runs import Runs, value_text
from chaomata.report.summary import Summary

MOST_ROWS = 500  # in all the page's rankings together; results.csv has every run


def write_study(
    runs: Runs,
    summary: Summary,
    pictures: list[Picture],
    page: Path,
    template: str | Path,
    title: str,
    stale: set[str],
) -> None:
    """`stale` names the figures that an earlier report may have left, which would pass for this one's."""
    save_pictures(pictures, drawn := page.parent / "figures")
    for name in stale - {picture.name for picture in pictures}:
        for path in filter(is_generated, (drawn / f"{name}.png", drawn / f"{name}.svg")):
            path.unlink()
    attributes = runs.results.attrs
    content = render(
        template,
        title=title,
        summary=summary,
        pictures=pictures,
        most_rows=max(3, MOST_ROWS // max(1, len(summary.rankings))),
        settings=[(name, value_text(value)) for name, value in runs.fixed_settings.items()],
        varied=[(name, len(runs.groups(name))) for name in [*runs.varied, "seed"]],
        environment=(json.loads(attributes["versions"]) | json.loads(attributes["hardware"])).items(),
    )
    write_generated(page, content)
