"""Plots of one network's dynamics. Each takes a result and Matplotlib axes, and returns the axes."""

from collections.abc import Mapping, Sequence
from typing import Final

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from chaomata.arrays import Doubles
from chaomata.dynamics.lengths import AccuracyByLength
from chaomata.dynamics.lyapunov import Spectrum
from chaomata.dynamics.orbits import Orbit
from chaomata.dynamics.pca import StatePCA
from chaomata.report.style import BLUE, COLORS, GREY, INK, RED, literal, short_ticks

MOST_NAMES, MOST_ARROWS, MOST_POINTS = 24, 120, 3000
LINE_STYLES: Final = ("-", "--", ":", "-.")
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def spectra(found: Mapping[str, Spectrum], ax: Axes) -> Axes:
    """Named spectra, each with a band of two standard errors. Exponents of −∞ are left out."""
    ax.axhline(0, color=GREY, linewidth=0.7)
    for name, spectrum in found.items():
        ranks, values = np.arange(1, len(spectrum) + 1), np.where(np.isfinite(spectrum), spectrum, np.nan)
        (line,) = ax.plot(ranks, values, "o-", markersize=3, linewidth=1, label=literal(name))
        band = values - 2 * spectrum.error, values + 2 * spectrum.error
        ax.fill_between(ranks, *band, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Rank", ylabel="Lyapunov exponent (nats per step)")
    ax.legend()
    return ax


def gradient(logs: Doubles, ax: Axes) -> Axes:
    """The result of `gradient_flow(..., log=True)`, whose range a logarithmic axis could not hold."""
    ax.axhline(0, color=GREY, linewidth=0.7)
    ax.plot(logs / np.log(10))
    ax.set_ylim(min(ax.get_ylim()[0], -1), max(ax.get_ylim()[1], 1))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(
        FuncFormatter(lambda power, _: f"10{str(round(power)).translate(SUPERSCRIPTS)}")
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel="Steps back", ylabel="Relative size of the gradient")
    return ax


def _shown(pca: StatePCA) -> np.ndarray:
    """Indices of the points to draw, shuffled so that no group covers the others."""
    return np.random.default_rng(0).permutation(len(pca.points))[:MOST_POINTS]


def states(pca: StatePCA, ax: Axes) -> Axes:
    """The points by group, with each group's name at its mean and an arrow for each transition."""
    groups, places = np.unique(pca.states, return_inverse=True)
    # Hues, not a ramp, since states have no order.
    colors = np.array(COLORS if len(groups) <= len(COLORS) else colormaps["tab20"](np.arange(20)))
    shown = _shown(pca)
    x, y = pca.points[shown].T
    ax.scatter(x, y, s=7, c=colors[places[shown] % len(colors)], alpha=0.5, linewidths=0)
    if len(groups) <= MOST_NAMES:
        centres = {group: pca.points[pca.states == group].mean(axis=0) for group in groups}
        for place, (group, (x, y)) in enumerate(centres.items()):
            box = {"boxstyle": "round", "fc": "white", "ec": colors[place % len(colors)], "lw": 1.5}
            ax.text(x, y, literal(pca.names[group], 12), ha="center", va="center", size=8, bbox=box, zorder=4)
        if len(pca.transitions):
            _arrows(pca, centres, ax)
    ax.set(
        xlabel=f"First component ({pca.explained[0]:.0%} of the variance)",
        ylabel=f"Second component ({pca.explained[1]:.0%})",
    )
    return ax


def _arrows(pca: StatePCA, centres: Mapping[int, Doubles], ax: Axes) -> None:
    """A line style for each symbol where there are few. A transition that stays in its state is not drawn."""
    styled = len(pca.symbols) <= len(LINE_STYLES)
    if len(arrows := np.unique(pca.transitions * [1, styled, 1], axis=0)) > MOST_ARROWS:
        return
    for source, symbol, target in arrows:
        if source != target:
            arrow = FancyArrowPatch(
                tuple(centres[source]),
                tuple(centres[target]),
                arrowstyle="-|>",
                connectionstyle=f"arc3,rad={0.1 + 0.1 * symbol}",
                linestyle=LINE_STYLES[symbol],
                mutation_scale=9,
                shrinkA=9,
                shrinkB=9,
                linewidth=0.8,
                color=INK,
                alpha=0.7 if styled else 0.35,
                zorder=3,
            )
            ax.add_artist(arrow)
    if styled:
        lines = [Line2D([], [], color=INK, linewidth=0.8, linestyle=style) for style in LINE_STYLES]
        labels = [literal(symbol, 16) for symbol in pca.symbols]
        ax.legend(lines[: len(labels)], labels, title="Symbol", loc="upper left", bbox_to_anchor=(1, 1))


def orbits(found: Sequence[Orbit], pca: StatePCA, ax: Axes) -> Axes:
    """Orbits over the points of `pca`: crosses if unstable, otherwise dots, with lines along cycles."""
    x, y = pca.points[_shown(pca)].T
    ax.scatter(x, y, s=3, color=GREY, alpha=0.2, linewidths=0)
    for orbit in found:
        path = pca.project(np.vstack([orbit.states, orbit.states[:1]])).T
        if orbit.stability == "unstable":
            ax.plot(*path, "x:", color=RED, linewidth=0.6)
        else:
            ax.plot(*path, "o-", color=BLUE, linewidth=0.9, zorder=3)
    ax.set(xticks=[], yticks=[])
    return ax


def accuracy(found: AccuracyByLength, ax: Axes) -> Axes:
    """Accuracy with its 95% interval, beside that of the best constant answer."""
    ax.fill_between(found.lengths, *found.interval, color=BLUE, alpha=0.2, linewidth=0)
    ax.plot(found.lengths, found.accuracy, "o-", color=BLUE, markersize=3, label="Network")
    ax.plot(found.lengths, found.baseline, "--", color=GREY, linewidth=1, label="Best constant answer")
    if found.lengths[-1] > 100 * found.lengths[0] > 0:
        ax.set_xscale("log")
    short_ticks(ax.xaxis)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="Length of the word", ylabel="Accuracy", ylim=(-0.02, 1.03))
    ax.legend()
    return ax
