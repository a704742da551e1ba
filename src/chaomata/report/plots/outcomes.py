"""One number a run, against a setting.

`x` names the setting along the horizontal axis and `by` those that make series. Both are chosen if left out.
Runs that differ in other settings are pooled.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from chaomata.report.plots.layout import (
    CENSORED_MARKER,
    Results,
    Scale,
    Series,
    add_legend,
    draw_dots,
    draw_estimates,
    key_mark,
    prepare,
    series_settings,
    share_axis,
    split,
)
from chaomata.report.runs import Names, Runs
from chaomata.report.style import GREY, short_ticks

LYAPUNOV_LABEL = "Lyapunov exponent (nats a step)"
HOLLOW: dict[str, Any] = {"markerfacecolor": "none", "markeredgewidth": 0.7, "markersize": 4, "alpha": 0.8}


def _arrange(
    results: Results, ax: Axes | None, x: Names | None, by: Names | None
) -> tuple[Runs, Axes, Scale, list[Series], Names]:
    runs, ax = prepare(results, ax)
    scale = Scale.along(ax, runs, x)
    by = series_settings(runs, scale.names) if by is None else by
    return runs, ax, scale, split(runs, by), by


def success_rate(
    results: Results, ax: Axes | None = None, *, x: Names | None = None, by: Names | None = None
) -> Axes:
    """The share of finished runs that solved the task, with 95% Wilson intervals."""
    _, ax, scale, series, by = _arrange(results, ax, x, by)
    _draw_shares(ax, scale, series, "status", "solved")
    share_axis(ax, "Share solved")
    add_legend(ax, series, by)
    return ax


def verdict_rate(
    results: Results, ax: Axes | None = None, *, x: Names | None = None, by: Names | None = None
) -> Axes:
    """The shares proved right on all non-empty words, and refuted. Needs the measured `verdict`."""
    _, ax, scale, series, by = _arrange(results, ax, x, by)
    _draw_shares(ax, scale, series, "verdict", "proved")
    for item, groups, centers, _ in scale.place(series):
        shares = [group.share("verdict", "refuted").value for group in groups]
        ax.plot(centers, shares, color=item.color, marker="x", linestyle=":" * scale.numeric, linewidth=1)
    share_axis(ax, "Share of networks")
    color = series[0].color if len(series) == 1 else GREY
    add_legend(ax, series, by, [key_mark("proved", color, "o", "-"), key_mark("refuted", color, "x", ":")])
    return ax


def _draw_shares(ax: Axes, scale: Scale, series: list[Series], variable: str, value: str) -> None:
    for item, groups, centers, _ in scale.place(series):
        draw_estimates(ax, centers, [group.share(variable, value) for group in groups], item, scale.numeric)


def draw_values(
    ax: Axes, scale: Scale, series: list[Series], variable: str, bounds: Sequence[float] = (-np.inf, np.inf)
) -> None:
    """A dot for each run, a cross for one that diverged, and the means with their intervals."""
    for item, groups, centers, across in scale.place(series):
        runs = item.runs.union(groups)
        values, diverged = runs[variable], runs["status"] == "diverged"
        draw_dots(ax, across[~diverged], values[~diverged], item.color, item.marker)
        if diverged.any():
            draw_dots(ax, across[diverged], values[diverged], item.color, "x", markeredgewidth=1, alpha=1)
        means = [group.mean(variable).clipped(*bounds) for group in groups]
        draw_estimates(ax, centers, means, item, scale.numeric)


def diverged_key(runs: Runs) -> list[Any]:
    return [key_mark("diverged", marker="x")] if runs.counts()["diverged"] else []


def score(
    results: Results, ax: Axes | None = None, *, x: Names | None = None, by: Names | None = None
) -> Axes:
    """Each run's score, and the means with 95% Student intervals, cut at 0 and 1."""
    runs, ax, scale, series, by = _arrange(results, ax, x, by)
    draw_values(ax, scale, series, "score", (0, 1))
    share_axis(ax, "Score")
    add_legend(ax, series, by, diverged_key(runs))
    return ax


def lyapunov_exponent(
    results: Results,
    ax: Axes | None = None,
    *,
    x: Names | None = None,
    by: Names | None = None,
    variable: str = "lyapunov_before",
) -> Axes:
    """Each run's largest Lyapunov exponent, and the means with 95% Student intervals."""
    runs, ax, scale, series, by = _arrange(results, ax, x, by)
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    draw_values(ax, scale, series, variable)
    ax.set_ylabel(LYAPUNOV_LABEL)
    add_legend(ax, series, by, diverged_key(runs))
    return ax


def extracted_states(
    results: Results, ax: Axes | None = None, *, x: Names | None = None, by: Names | None = None
) -> Axes:
    """The size of the machine that each network seems to run. Needs the measured `extracted_states`."""
    _, ax, scale, series, by = _arrange(results, ax, x, by)
    draw_values(ax, scale, series, "extracted_states", (1, np.inf))
    ax.set(ylabel="Extracted states", ylim=(0, 1.08 * max(1, ax.dataLim.y1)))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    add_legend(ax, series, by)
    return ax


def draw_times(ax: Axes, scale: Scale, series: list[Series], variable: str) -> list[Any]:
    """Trials to an event with the censored runs, the medians and the quartiles. Returns legend entries."""
    censored = 0
    for item, groups, centers, across in scale.place(series):
        runs = item.runs.union(groups)
        times, ends = runs[variable], runs.trials_run
        diverged = (runs["status"] == "diverged") & np.isnan(times)
        stopped = np.isnan(times) & ~diverged
        censored += stopped.sum()
        draw_dots(ax, across, times, item.color, "o")
        draw_dots(ax, across[stopped], ends[stopped], item.color, CENSORED_MARKER, **HOLLOW)
        draw_dots(ax, across[diverged], ends[diverged], item.color, "x", **HOLLOW)
        draw_estimates(ax, centers, [group.quartiles(variable) for group in groups], item, scale.numeric)
    ax.set_ylim(0, 1.08 * max(1, ax.dataLim.y1))
    ax.grid(axis="y", alpha=0.8)
    short_ticks(ax.yaxis)
    return [key_mark("not yet\n(censored)", marker=CENSORED_MARKER, filled=False)] if censored else []


def trials_to_solve(
    results: Results, ax: Axes | None = None, *, x: Names | None = None, by: Names | None = None
) -> Axes:
    """Each run's trials, with Kaplan–Meier medians and quartiles. Unsolved runs are censored."""
    return _times(results, ax, x, by, "trials_to_solve", "Trials to solve")


def trials_to_last_length(
    results: Results, ax: Axes | None = None, *, x: Names | None = None, by: Names | None = None
) -> Axes:
    """Like `trials_to_solve`, for the trial at which the curriculum's last length began."""
    return _times(results, ax, x, by, "trials_to_last_length", "Trials to reach the last length")


def _times(
    results: Results, ax: Axes | None, x: Names | None, by: Names | None, name: str, label: str
) -> Axes:
    runs, ax, scale, series, by = _arrange(results, ax, x, by)
    add_legend(ax, series, by, draw_times(ax, scale, series, name) + diverged_key(runs))
    ax.set_ylabel(label)
    return ax


def success_against_lyapunov(
    results: Results, ax: Axes | None = None, *, by: Names | None = None, variable: str = "lyapunov_before"
) -> Axes:
    """The share solved against the initial Lyapunov exponent, in bins of about equal numbers of runs."""
    return _binned(results, ax, by, variable, "status", "solved")


def proved_against_lyapunov(
    results: Results, ax: Axes | None = None, *, by: Names | None = None, variable: str = "lyapunov_before"
) -> Axes:
    """Likewise, the share of networks proved right on all non-empty words. Needs the measured `verdict`."""
    return _binned(results, ax, by, variable, "verdict", "proved")


def _binned(
    results: Results, ax: Axes | None, by: Names | None, variable: str, outcome: str, good: str
) -> Axes:
    runs, ax = prepare(results, ax)
    by = series_settings(runs, list(filter(runs.is_numeric, runs.varied)), most=4) if by is None else by
    series = split(runs, by)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    for index, item in enumerate(series):
        known = item.runs.finished
        known = known.where(np.isfinite(known[variable]))
        if not len(known):
            continue
        exponents, inward = known[variable], 0.018 * index
        heights = np.where(known[outcome] == good, 1.075 + inward, -0.075 - inward)
        draw_dots(ax, exponents, heights, item.color, "|", markeredgewidth=0.8, markersize=5)
        # Rounding keeps runs of one exponent, such as ln(scale), in one bin.
        rounded = np.round(exponents, 2)
        count = int(np.clip(np.sqrt(len(known) / 2), 1, 12))
        bins = np.searchsorted(np.quantile(rounded, np.arange(1, count) / count), rounded)
        groups = [known.where(bins == number) for number in np.unique(bins)]
        centers = [float(np.median(group[variable])) for group in groups]
        draw_estimates(ax, centers, [group.share(outcome, good) for group in groups], item, True)
    share_axis(ax, f"Share {good}")
    margin = 0.11 + 0.018 * len(series)
    ax.set(ylim=(-margin, 1 + margin), xlabel=f"Initial {LYAPUNOV_LABEL}")
    add_legend(ax, series, by)
    return ax
