"""What the plots share: which setting goes where, positions along a setting, legends and notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator
from numpy.typing import NDArray

from chaomata.report.runs import Key, Names, Runs, key_text
from chaomata.report.statistics import Estimate
from chaomata.report.style import COLORS, GREY, MARKERS, RED, literal, palette, short_ticks

Results = xr.Dataset | Runs
CENSORED_MARKER = "^"
MOST_SERIES = 7
MOST_LEGEND_ROWS = 14
MANY_POINTS = 2000  # Past this, an SVG holds a layer as pixels, so that its size does not grow with the runs.


def prepare(results: Results, ax: Axes | None) -> tuple[Runs, Axes]:
    """The runs, and the axes to draw on, with a note of the runs that have no result."""
    runs = Runs.of(results)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    if missing := runs.left_out():
        style: dict[str, Any] = {"ha": "right", "va": "top", "fontsize": 7, "color": RED, "in_layout": False}
        ax.text(1, 1, f"{missing} left out", transform=ax.transAxes, zorder=6, **style)
    return runs, ax


def main_setting(runs: Runs) -> list[str]:
    """The setting for the horizontal axis, if any varies: a number if possible, with the most values."""
    ranked = sorted(
        runs.varied, key=lambda name: (name == "machine", not runs.is_numeric(name), -len(runs.groups(name)))
    )
    return ranked[:1]


def series_settings(runs: Runs, taken: Sequence[str] = (), most: int = MOST_SERIES) -> list[str]:
    """As many of the other settings as `most` series can tell apart, text first. The rest are pooled."""
    chosen: list[str] = []
    for name in sorted(runs.varied, key=lambda name: (runs.is_numeric(name), len(runs.groups(name)))):
        if name not in taken and len(runs.groups([*chosen, name])) <= most:
            chosen.append(name)
    return chosen


def curve_settings(runs: Runs) -> list[str]:
    """The settings that tell curves apart. A ramp of colours can serve more of them than markers can."""
    return series_settings(runs, most=MOST_LEGEND_ROWS) or main_setting(runs)


def setting_title(names: Sequence[str]) -> str:
    return ", ".join(names).replace("_", " ").capitalize()


class Series(NamedTuple):
    runs: Runs
    label: str
    color: str
    marker: str


def _shades(runs: Runs, names: list[str], keys: list[Key]) -> list[str]:
    """A hue for each value of the first setting, from pale to dark along the second."""
    hues, levels = ([key[0] for key in runs.groups(name)] for name in names)
    ramps = [LinearSegmentedColormap.from_list("", ["white", color, "black"]) for color in COLORS]
    depths = np.linspace(0.22, 0.72, len(levels))
    return [to_hex(ramps[hues.index(hue)](depths[levels.index(level)])) for hue, level in keys]


def split(runs: Runs, by: Names) -> list[Series]:
    """One series for each combination of the settings `by`."""
    names, groups = runs.names(by), runs.groups(by)
    if len(names) == 2 and len(groups) > len(COLORS) >= len(runs.groups(names[0])):
        colors = _shades(runs, names, list(groups))
    else:
        colors = palette(len(groups), ordered=len(groups) > 3 and all(map(runs.is_numeric, names)))
    return [
        Series(group, literal(key_text(key)), color, marker)
        for (key, group), color, marker in zip(
            groups.items(), colors, cycle(MARKERS.replace(CENSORED_MARKER, ""))
        )
    ]


def key_mark(label: str, color: str = GREY, marker: str = "", line: Any = "", filled: bool = True) -> Line2D:
    """An entry for a legend."""
    face = color if filled else "none"
    return Line2D([], [], label=label, color=color, marker=marker, linestyle=line, markerfacecolor=face)


def add_legend(
    ax: Axes, series: Sequence[Series], by: Names, extra: Sequence[Artist] = (), markers: bool = True
) -> None:
    """A legend beside the axes. Of many series along a ramp, it names evenly spaced ones."""
    shown = series[:: -(-len(series) // MOST_LEGEND_ROWS)] if len(series) > 1 else []
    handles = [*(key_mark(item.label, item.color, item.marker * markers, "-") for item in shown), *extra]
    if handles:
        title = setting_title([by] if isinstance(by, str) else by).replace(", ", ",\n") if shown else None
        labels = [str(handle.get_label()) for handle in handles]
        ax.legend(handles, labels, title=title, loc="upper left", bbox_to_anchor=(1.01, 1), alignment="left")


def share_axis(ax: Axes, label: str) -> None:
    ax.set(ylim=(-0.05, 1.07), yticks=[0, 0.25, 0.5, 0.75, 1], ylabel=label)
    ax.grid(axis="y", alpha=0.8)


def label_categories(ax: Axes, keys: Sequence[Key]) -> None:
    """Name the positions 0, 1, ... of the horizontal axis; of very many, every few."""
    step = max(1, -(-len(keys) // 40))
    labels = [literal(key_text(key), 28) for key in keys[::step]]
    crowded = len(labels) * (2 + max(map(len, labels), default=0)) > 48
    style: dict[str, Any] = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(range(0, len(keys), step), labels, **style)
    if len(labels) > 16:
        ax.tick_params(axis="x", labelsize=7)


@dataclass(frozen=True)
class Scale:
    """Positions along the horizontal axis for the values of a setting."""

    names: list[str]
    positions: dict[Key, float]
    """Their logarithms, on a log axis."""
    numeric: bool
    logarithmic: bool
    gap: float
    """The distance between near neighbours."""

    @classmethod
    def along(cls, ax: Axes, runs: Runs, x: Names | None) -> "Scale":
        """Choose linear, log or categorical positions, and set the axis up."""
        names = main_setting(runs) if x is None else runs.names(x)
        keys = list(runs.groups(names))
        numeric = len(names) == 1 and len(keys) > 1 and runs.is_numeric(names[0])
        values = np.array([key[0] for key in keys] if numeric else range(len(keys)), float)
        logarithmic = bool(numeric and values[0] > 0 and _spread(np.log(values)) < _spread(values) / 2)
        if logarithmic:
            ax.set_xscale("log")
            ax.xaxis.set_minor_locator(NullLocator())
        if numeric:
            if len(keys) <= 6 and (logarithmic or _spread(values) < 4):
                ax.set_xticks(values)
            short_ticks(ax.xaxis)
        else:
            label_categories(ax, keys)
        ax.set_xlabel(setting_title(names))
        positions = np.log(values) if logarithmic else values
        gap = float(np.quantile(np.diff(positions), 0.25)) if len(keys) > 1 else 1.0
        if keys:
            ends = positions[[0, -1]] + np.array([-0.6, 0.6]) * gap
            ax.set_xlim(*(np.exp(ends) if logarithmic else ends))
        return cls(names, dict(zip(keys, positions.tolist(), strict=True)), numeric, logarithmic, gap)

    def place(self, series: list[Series]) -> Iterator[tuple[Series, list[Runs], list[float], NDArray[Any]]]:
        """Each series with runs, its finished runs at each value, their centres, and all their places."""
        width = self.gap * (0.5 if self.numeric else 0.7) / max(len(series), 1)
        to_axis: Any = np.exp if self.logarithmic else np.asarray
        for index, item in enumerate(series):
            if groups := {key: group.finished for key, group in item.runs.groups(self.names).items()}:
                centers = [self.positions[key] + width * (index - (len(series) - 1) / 2) for key in groups]
                offsets = [(np.arange(len(runs)) + 0.5) / max(len(runs), 1) - 0.5 for runs in groups.values()]
                places = np.repeat(centers, list(map(len, offsets))) + width * np.concatenate(offsets)
                yield item, list(groups.values()), to_axis(centers).tolist(), to_axis(places)


def _spread(values: NDArray[np.float64]) -> float:
    return float(np.diff(values).max() / np.diff(values).min())


def draw_dots(ax: Axes, x: Any, y: Any, color: str, marker: str = "o", **style: Any) -> None:
    """One small mark a run."""
    style = {"markersize": 3.2, "alpha": 0.5, "markeredgewidth": 0, "zorder": 2} | style
    ax.plot(x, y, linestyle="", marker=marker, color=color, rasterized=len(x) > MANY_POINTS, **style)


def draw_estimates(
    ax: Axes, centers: Sequence[float], estimates: Sequence[Estimate], series: Series, joined: bool
) -> None:
    value, low, high = np.array(estimates).reshape(-1, 3).T
    ax.vlines(centers, low, high, color=series.color, linewidth=1, alpha=0.8, zorder=3)
    style: dict[str, Any] = {"linestyle": "-" if joined else "", "marker": series.marker, "zorder": 4}
    ax.plot(centers, value, color=series.color, label=series.label, **style)
