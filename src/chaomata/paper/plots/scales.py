"""A reproduction's outcomes against the feedback scale.

`series` chooses among "random" and "self" feedback on the machine under study, and the "contrast" machine.
"""

from collections.abc import Sequence
from dataclasses import replace

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MultipleLocator

from chaomata.paper.design import paper_design
from chaomata.paper.study import BEST_SCALES
from chaomata.report.plots.layout import Results, Scale, Series, prepare, share_axis
from chaomata.report.plots.outcomes import LYAPUNOV_LABEL, diverged_key, draw_times, draw_values
from chaomata.report.runs import Runs
from chaomata.report.style import BLUE, GREEN, GREY, PALE, RED, literal
from chaomata.validation import choice

SEED_SPREAD = 0.26  # a little over the step between scales, so that seeds show beside their mean
ALL = ("random", "self", "contrast")


def _arrange(
    results: Results, ax: Axes | None, names: Sequence[str]
) -> tuple[Runs, Axes, Scale, list[Series]]:
    runs = Runs.of(results)
    design = paper_design(runs.results)
    kinds = {
        "random": (design.machine, "random", "random feedback", BLUE, "o"),
        "self": (design.machine, "self", "self-feedback", RED, "s"),
        "contrast": (design.contrast, "random", "random feedback", GREEN, "D"),
    }
    series = [
        Series(
            runs.at(machine=machine, feedback_init=feedback),
            f"{literal(machine, 16)}, {words}",
            color,
            marker,
        )
        for machine, feedback, words, color, marker in (kinds[choice("series", name, ALL)] for name in names)
        if machine is not None
    ]
    runs, ax = prepare(runs.union(item.runs for item in series), ax)
    scale = Scale.along(ax, runs, "feedback_scale")
    if "random" in names:
        ax.axvspan(*BEST_SCALES, color=PALE, alpha=0.7, linewidth=0, zorder=0)
        ax.set_xlim(0, None)
        ax.xaxis.set_major_locator(MultipleLocator(0.5))
        scale = replace(scale, gap=SEED_SPREAD)
    elif tuple(names) == ("self",):
        ax.set_xlabel("Self-feedback weight")
    return runs, ax, scale, series


def _legend(ax: Axes, extra: Sequence[Artist]) -> None:
    handles = [*ax.get_legend_handles_labels()[0], *extra]
    labels = [str(handle.get_label()).replace("\n", " ") for handle in handles]
    ax.legend(
        handles, labels, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0, columnspacing=1
    )


def score_against_scale(results: Results, ax: Axes | None = None, *, series: Sequence[str] = ALL) -> Axes:
    """Figs. 4 and 7: each run's score, and the means with 95% Student intervals, cut at 0 and 1."""
    runs, ax, scale, drawn = _arrange(results, ax, series)
    for item in drawn:
        draw_values(ax, scale, [item], "score", (0, 1))
        if item.color == GREEN:  # Open and dashed, since it often lies on the self-feedback's line at 0.
            ax.lines[-1].set(markerfacecolor="none", markersize=7, linestyle=(0, (2, 2)), linewidth=1.1)
    share_axis(ax, "Score")
    if "random" in series:
        ax.text(sum(BEST_SCALES) / 2, 0.38, "the paper's\nbest range", ha="center", color=GREY, fontsize=8.5)
    _legend(ax, diverged_key(runs))
    return ax


def exponent_against_scale(
    results: Results, ax: Axes | None = None, *, series: Sequence[str] = ("random",)
) -> Axes:
    """Fig. 5: each untrained network's largest Lyapunov exponent with no input, and the means."""
    _, ax, scale, drawn = _arrange(results, ax, series)
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    for item in drawn:
        draw_values(ax, scale, [item], "lyapunov_before")
    ax.set_ylabel(LYAPUNOV_LABEL.replace(" (", "\n("))
    for words, offset, side in (("chaotic", 3, "bottom"), ("ordered", -3, "top")):
        ax.annotate(
            words, (1, 0), (-2, offset), xycoords=("axes fraction", "data"), textcoords="offset points",
            ha="right", va=side, color=GREY, fontsize=8.5,
        )  # fmt: skip
    _legend(ax, [])
    return ax


def trials_against_scale(
    results: Results, ax: Axes | None = None, *, series: Sequence[str] = ("random", "self")
) -> Axes:
    """The trials that each run needed to reach the last length, with Kaplan–Meier medians and quartiles."""
    runs, ax, scale, drawn = _arrange(results, ax, series)
    keys = [draw_times(ax, scale, [item], "trials_to_last_length") for item in drawn]
    _legend(ax, max(keys, key=len) + diverged_key(runs))
    ax.set_ylabel(f"Trials to reach length {paper_design(runs.results).settings['lengths'][-1]}")
    return ax
