"""`chaomata report`."""

import os
from pathlib import Path

import chaomata as cm
from chaomata.cli.output import JsonFlag


def report(
    results: Path, /, *, compare: Path | None = None, out: Path | None = None, json: JsonFlag = False
) -> None:
    """Draw a study, finished or not, and rank its settings by the trials that they need.

    Parameters
    ----------
    results
        The folder of a sweep or of a reproduction, or a results.nc.
    compare
        Other results to set beside them. This writes comparison.html and leaves report.html as it is.
    out
        The folder for the page and figures/. By default, that of the results.
    """
    from chaomata.cli.findings import show

    loaded = cm.load_results(results)
    folder = out or (results.parent if results.is_file() else results)
    if compare is None:
        show(cm.write_report(loaded, folder), json)
    else:
        show(cm.write_comparison(loaded, cm.load_results(compare), folder, _labels(results, compare)), json)


def _labels(first: Path, second: Path) -> tuple[str, str]:
    """Each path without the folders that both share."""
    paths = [path.resolve() for path in (first, second)]
    shared = os.path.commonpath([path.parent for path in paths])
    return str(paths[0].relative_to(shared)), str(paths[1].relative_to(shared))
