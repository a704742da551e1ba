"""Two studies side by side: what was changed, and what came of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from chaomata import limits
from chaomata.errors import LimitError, SettingError
from chaomata.report import figures
from chaomata.report.page import Picture, check_replaceable, render, save_pictures, single, write_generated
from chaomata.report.plots.layout import main_setting, series_settings
from chaomata.report.ranking import Standing, interval_text
from chaomata.report.runs import Runs, value_text
from chaomata.report.statistics import Estimate, mean
from chaomata.report.study import MOST_ROWS
from chaomata.report.verdicts import Finding
from chaomata.studies.index import coordinate_text

OUTCOMES = ("status", "score", "trials_to_solve", "lyapunov_before")


@dataclass(frozen=True)
class Pair:
    """One combination of settings in both studies."""

    first: Standing
    second: Standing
    score_change: Estimate
    """The second's score less the first's, over the seeds that both finished, with Student's interval."""

    def cells(self) -> dict[str, str]:
        def both(text: Any) -> str:
            return f"{text(self.first)} → {text(self.second)}"

        return {
            **{name: value_text(value) for name, value in self.first.settings.items()},
            "Solved": both(lambda side: side.cells()["Solved"]),
            "Median trials": both(
                lambda side: interval_text(side.trials_to_solve.alone, ",.0f", "not reached")
            ),
            "Score": both(lambda side: interval_text(side.score.alone, ".2f")),
            "Change (95% interval)": interval_text(self.score_change.clipped(-1, 1), "+z.2f"),
        }


@dataclass(frozen=True)
class Comparison:
    page: Path
    labels: tuple[str, str]
    differences: list[tuple[str, str, str]]
    """(setting, in the first, in the second)"""
    pairs: list[Pair]
    unmatched: int
    """Combinations that only one of the studies has."""
    claims: list[tuple[Finding, Finding]]
    """Empty unless both were run to test the same claims."""


def _differences(sides: list[Runs]) -> list[tuple[str, str, str]]:
    def texts(runs: Runs) -> dict[str, str]:
        varied = {name: runs.results[name].values.tolist() for name in runs.dimensions}
        values = runs.fixed_settings | varied | {"test": runs.description["test"]}
        return {name: value_text(value) for name, value in values.items()}

    def digests(runs: Runs) -> dict[str, str]:
        """An edited file or class keeps its name."""
        machines, cells = runs.description["machines"].items(), runs.description["cells"].items()
        found = {f"content of {label}": task["fingerprint"] for label, task in machines}
        return found | {
            f"graph of {label} at {size}": x for label, graphs in cells for size, x in graphs.items()
        }

    first, second = map(texts, sides)
    rows = [(name, first.get(name, "unset"), second.get(name, "unset")) for name in first | second]
    first, second = map(digests, sides)
    rows += [(name, first[name][:12], second[name][:12]) for name in sorted(first.keys() & second.keys())]
    return [row for row in rows if row[1] != row[2]]


def _combine(sides: list[Runs], labels: tuple[str, str]) -> Runs:
    """Both on one grid with the dimension `study`. What only one of them varies, the other fixes."""
    names = list(dict.fromkeys(name for runs in sides for name in runs.dimensions))
    parts = []
    for runs in sides:
        part = runs.results[list(OUTCOMES)].assign(trials_seen=runs.results[runs.trials_variable])
        fixed = {name: runs.fixed_settings[name] for name in names if name not in runs.dimensions}
        coordinates = {
            name: [value if isinstance(value, int | float) else coordinate_text(value)]
            for name, value in fixed.items()
        }
        parts.append(part.reset_coords(drop=True).expand_dims(coordinates).transpose(*names))
    for name in names:
        if len({part[name].dtype.kind in "fiu" for part in parts}) > 1:
            parts = [part.assign_coords({name: part[name].values.astype(str)}) for part in parts]
    if (cells := prod(len({*parts[0][n].values, *parts[1][n].values}) for n in names)) > limits.STUDY_CELLS:
        raise LimitError(f"Together the studies span {cells:,} cells; the limit is {limits.STUDY_CELLS:,}.")
    joined = xr.concat(parts, "study", join="outer", fill_value={"status": ""})
    return Runs.of(joined.assign_coords(study=list(labels)))


def _pairs(both: Runs) -> Iterator[Pair | None]:
    names = [name for name in both.varied if name != "study"]
    for key, group in both.groups(names).items():
        sides = list(group.groups("study").values())
        if len(sides) < 2:
            yield None
            continue
        first, second = (side.finished for side in sides)
        _, left, right = np.intersect1d(first["seed"], second["seed"], return_indices=True)
        one, other = (Standing.of(dict(zip(names, key, strict=True)), side) for side in sides)
        yield Pair(one, other, mean(second["score"][right] - first["score"][left]))


def _pictures(both: Runs) -> Iterator[Picture]:
    across = main_setting(both.at(study=both["study"][0])) or main_setting(both)
    by = [
        name for name in ["study", *series_settings(both, [*across, "study"], most=3)] if name not in across
    ]
    for name in ("score", "success_rate", "trials_to_solve"):
        plot, title, caption, _ = figures.OUTCOMES[name]
        caption += figures.pooled(both, across + by)
        yield single(f"comparison_{name}", title, caption, plot, both, x=across, by=by)


def compare(
    results: list[xr.Dataset],
    folder: Path,
    labels: tuple[str, str],
    claims: list[tuple[Finding, Finding]],
    template: str | Path,
) -> Comparison:
    """Write comparison.html and figures/comparison_* for two studies."""
    if labels[0] == labels[1]:
        raise SettingError(f"Both results are called {labels[0]!r}; compare two different ones.")
    check_replaceable(page := folder / "comparison.html")
    sides = list(map(Runs.of, results))
    both = _combine(sides, labels)
    found = list(_pairs(both))
    pairs = [pair for pair in found if pair is not None]
    comparison = Comparison(page, labels, _differences(sides), pairs, len(found) - len(pairs), claims)
    pictures = list(_pictures(both))
    save_pictures(pictures, folder / "figures")
    context = {"comparison": comparison, "pictures": pictures, "most_rows": MOST_ROWS}
    write_generated(page, render(template, title=" and ".join(labels) + ", compared", **context))
    return comparison
