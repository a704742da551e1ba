"""A reproduction's outcomes against the feedback scale.

`series` chooses among "random" and "self" feedback on the machine under study, and the "contrast" machine.
"""

from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MultipleLocator

from chaomata.report.plots.layout import Results, Scale, Series, prepare, share_axis
from chaomata.report.plots.outcomes import LYAPUNOV_LABEL, diverged_key, draw_times, draw_values
from chaomata.report.runs import Runs
from chaomata.report.style import BLUE, GREEN, GREY, PALE, RED, literal
from chaomata.studies.paper import BEST_SCALES, paper_design
from chaomata.validation import choice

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
    share_axis(ax, "Score")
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
    _legend(ax, draw_times(ax, scale, drawn, "trials_to_last_length") + diverged_key(runs))
    ax.set_ylabel(f"Trials to reach length {paper_design(runs.results).settings['lengths'][-1]}")
    return ax
