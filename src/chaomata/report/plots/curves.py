"""One curve a run. Thin lines are runs, and thick ones a series' mean; `by` names its settings."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import NDArray

from chaomata.report.plots.layout import (
    Results,
    Series,
    add_legend,
    curve_settings,
    key_mark,
    prepare,
    share_axis,
    split,
)
from chaomata.report.plots.outcomes import LYAPUNOV_LABEL
from chaomata.report.runs import Names, Runs
from chaomata.report.style import GREY, INK, short_ticks

MOST_THIN_LINES = 80
MOST_POINTS = 1000
Array = NDArray[np.float64]


def column_means(rows: Array) -> Array:
    """The mean of the finite values in each column, and NaN where there is none."""
    known = np.isfinite(rows)
    return np.where(known, rows, 0).sum(0, dtype=float) / np.where(known.any(0), known.sum(0), np.nan)


def _known(along: Array, values: Array) -> Array:
    """[point, 2] without gaps, which settings that differ between runs leave, and thinned if very long."""
    points = np.column_stack([along, values])[np.isfinite(values)]
    return points[:: max(1, len(points) // MOST_POINTS)]


def draw_curves(
    ax: Axes, along: Array, rows: Array, color: str, *, thin: bool = True, hold: bool = False, **style: Any
) -> None:
    """`rows` [run, point] and their mean. With `hold`, a run that ends early counts on at its last value."""
    if thin:
        lines = [points for row in rows if len(points := _known(along, row))]
        ax.add_collection(LineCollection(lines, colors=color, linewidths=0.5, alpha=0.3, zorder=2))
    held = pd.DataFrame(rows.T).ffill().to_numpy().T if hold else rows
    points = _known(along, np.where(np.isfinite(rows).any(0), column_means(held), np.nan))
    style.setdefault("marker", "o" if len(points) < 3 else "")
    ax.plot(*points.T, color=color, zorder=3, **style)


def _curves(
    runs: Runs, ax: Axes, by: Names | None, variable: str, along: str, shown: Any = np.asarray, **style: Any
) -> tuple[list[Series], Names]:
    series = split(runs, by := curve_settings(runs) if by is None else by)
    for item in series:
        rows, thin = shown(item.runs.finished[variable]), len(runs) <= MOST_THIN_LINES
        draw_curves(ax, runs.results[along].values, rows, item.color, thin=thin, label=item.label, **style)
    short_ticks(ax.xaxis)
    return series, by


def learning_curves(results: Results, ax: Axes | None = None, *, by: Names | None = None) -> Axes:
    """The accuracy on the training trials. A run that stopped early counts on with its last value."""
    runs, ax = prepare(results, ax)
    series, by = _curves(runs, ax, by, "curve_accuracy", "trial", hold=True)
    add_legend(ax, series, by, markers=False)
    share_axis(ax, "Training accuracy")
    ax.set(xlabel="Trials", xlim=(0, None))
    return ax


def accuracy_by_length(results: Results, ax: Axes | None = None, *, by: Names | None = None) -> Axes:
    """The test accuracy at each word length, beside that of the best constant answer."""
    runs, ax = prepare(results, ax)
    lengths = runs.results["length"].values
    ax.set_xscale("log")
    if len(lengths):
        ax.set_xlim(lengths.min() / 1.2, lengths.max() * 1.2)
    series, by = _curves(runs, ax, by, "accuracy_by_length", "length", marker="o", markersize=2.5)
    # Each machine has a baseline of its own; many of them are shown as their mean.
    machines = list(runs.finished.groups([name for name in runs.varied if name == "machine"]).values())
    for group in machines if len(machines) <= 6 else [runs.finished]:
        points = _known(lengths, column_means(group["baseline_by_length"]))
        ax.plot(*points.T, color=INK, linestyle=":", linewidth=1.1, zorder=4, label="best constant")
    add_legend(ax, series, by, [key_mark("best constant", INK, line=":")], markers=False)
    share_axis(ax, "Test accuracy")
    ax.set_xlabel("Word length")
    return ax


def lyapunov_along_training(results: Results, ax: Axes | None = None, *, by: Names | None = None) -> Axes:
    """The largest Lyapunov exponent as training goes on. Needs the measured `lyapunov_along`."""
    runs, ax = prepare(results, ax)
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    series, by = _curves(runs, ax, by, "lyapunov_along", "lyapunov_trial", hold=True)
    add_legend(ax, series, by, markers=False)
    ax.set(xlabel="Trials", ylabel=LYAPUNOV_LABEL)
    return ax


def log_error(sizes: Array) -> Array:
    """log₁₀ of the relative size of the error, kept finite even where it vanished or overflowed."""
    return np.log10(np.clip(sizes.astype(float), 1e-300, 1e300))


def error_flow(
    results: Results, ax: Axes | None = None, *, by: Names | None = None, variable: str = "gradient_before"
) -> Axes:
    """The backpropagated error against steps back, with geometric means. Needs `gradient_flow` measured."""
    runs, ax = prepare(results, ax)
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    series, by = _curves(runs, ax, by, variable, "steps_back", log_error)
    ax.set(xlabel="Steps back", ylabel="log₁₀ relative size of the error")
    ax.margins(x=0)
    add_legend(ax, series, by, markers=False)
    return ax
