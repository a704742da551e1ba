"""The paper's figures, from the results of a reproduction."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from chaomata.errors import LimitError, SettingError
from chaomata.machines.diagram import check_drawable
from chaomata.paper.design import main_runs, paper_design
from chaomata.paper.details import STAGES, with_details
from chaomata.paper.study import EXAMPLE, EXAMPLE_SCALE
from chaomata.report.plots.curves import column_means, draw_curves, log_error
from chaomata.report.plots.layout import Results, key_mark, prepare, share_axis
from chaomata.report.runs import Runs
from chaomata.report.style import BLUE, GREY, INK, MARKERS, ORANGE, RED, literal, palette, short_ticks
from chaomata.validation import choice

MOST_OUTPUT_ROWS = 8
NO_NETWORK = "No stored network to show"


def machine_diagram(results: Results, ax: Axes | None = None) -> Axes:
    """Fig. 1: the machine that was learned."""
    runs = Runs.of(results)
    ax = prepare(runs.finished, ax)[1]
    if (machine := paper_design(runs.results).load_machine(runs.results)) is None:
        return _blank(ax, "The machine's file is gone or has changed")
    try:
        check_drawable(machine)
    except LimitError:
        return _blank(ax, f"{literal(machine.name)} is too large to draw: it has {machine.n_states:,} states")
    return machine.draw(ax)


def _blank(ax: Axes, text: str = "No finished run to show") -> Axes:
    ax.text(0.5, 0.5, text, ha="center", va="center", color=GREY, transform=ax.transAxes)
    ax.set_axis_off()
    return ax


def example_seed(results: Results) -> int | None:
    """The seed that stands for the others: the first that has a usable network, however well it did."""
    dataset = with_details(Runs.of(results).results)
    return int(dataset["step_accuracy"].dropna("seed")["seed"][0]) if "step_accuracy" in dataset else None


def _details(results: Results, seed: int | None) -> Any:
    dataset = with_details(Runs.of(results).results)
    if seed is not None and seed not in dataset["seed"]:
        raise SettingError(f"seed is {seed!r}; the results have {dataset['seed'].values.tolist()}.")
    seed = example_seed(dataset) if seed is None else seed
    usable = "step_accuracy" in dataset and dataset["step_accuracy"].sel(seed=seed).notnull().all()
    return dataset.sel(seed=seed) if usable else None


def curriculum_curve(
    results: Results,
    ax: Axes | None = None,
    *,
    feedback_init: str = "random",
    feedback_scale: float = EXAMPLE_SCALE,
    variable: Literal["accuracy", "length"] = "accuracy",
) -> Axes:
    """Figs. 3a and 6: the training accuracy, or the curriculum's length, with the first seed in colour."""
    runs, ax = prepare(main_runs(results, feedback_init=feedback_init, feedback_scale=feedback_scale), ax)
    finished, trials = runs.finished, runs.results["trial"].values
    if not len(finished):
        return _blank(ax)
    rows = finished[f"curve_{choice('variable', variable, ('accuracy', 'length'))}"]
    color, lengths = BLUE if feedback_init == "random" else RED, finished["curve_length"][0]
    style: dict[str, Any] = {"drawstyle": "steps-post"} if variable == "length" else {}
    ax.plot(trials, rows[1:].T, color=GREY, linewidth=0.5, alpha=0.55, **style)
    ax.plot(trials, rows[0], color=color, linewidth=1.3, marker="o" * (len(trials) < 3), **style)
    for change in np.flatnonzero(np.diff(lengths) > 0)[:20]:
        ax.axvline(trials[change + 1], color=color, linewidth=0.6, linestyle=":", zorder=1)
    if variable == "length":
        planned = paper_design(runs.results).settings["lengths"]
        ax.set(yscale="log", ylim=(min(planned) / 1.4, max(planned) * 1.4), ylabel="Length")
        ax.set_yticks(planned[:: -(-len(planned) // 6)])
        ax.minorticks_off()
        short_ticks(ax.yaxis)
    else:
        share_axis(ax, "Training accuracy")
        handles = [
            key_mark(f"seed {finished['seed'][0]}", color, line="-"),
            key_mark("other seeds", line="-"),
        ]
        ax.legend(handles=handles[: len(finished)], loc="lower right", ncols=2)
    ax.set(xlabel="Trials", xlim=(0, trials.max(initial=1)))
    short_ticks(ax.xaxis)
    return ax


def outputs_over_trial(results: Results, ax: Axes | None = None, *, seed: int | None = None) -> Axes:
    """Fig. 3b: each output of the trained network over one fresh trial, and its target."""
    ax = prepare(main_runs(results, **EXAMPLE), ax)[1]
    if (details := _details(results, seed)) is None:
        return _blank(ax, NO_NETWORK)
    settings, steps = paper_design(Runs.of(results).results).settings, details["step"].values
    outputs, labels = details["example_output"].values, details["example_label"].values
    names = details["output"].values[:MOST_OUTPUT_ROWS]
    target = settings["target"] if settings["loss"] == "squared" else 1
    for row in range(len(names)):
        middle, wanted = -2.7 * row, np.where(labels == row, target, -target)
        ax.axhline(middle, color=GREY, linewidth=0.5, zorder=1)
        ax.plot(steps, middle + wanted, color=ORANGE, drawstyle="steps-mid", linewidth=1.6)
        ax.plot(steps, middle + outputs[:, row], color=BLUE, linewidth=0.8, marker="o", markersize=2.5)
    ax.set_yticks(-2.7 * np.arange(len(names)), [literal(name, 12) for name in names])
    ax.set(xlabel="Step", ylabel="Output for", xlim=(0, steps[-1] + 1))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    handles = [key_mark("network", BLUE, "o", "-"), key_mark("true state", ORANGE, line="-")]
    ax.legend(handles=handles, loc="lower right", bbox_to_anchor=(1, 0.98), ncols=2, borderaxespad=0)
    return ax


def accuracy_over_trial(results: Results, ax: Axes | None = None) -> Axes:
    """The accuracy after each step of fresh trials at scale 1.2, for each seed and on average."""
    runs, ax = prepare(main_runs(results, **EXAMPLE), ax)
    if "step_accuracy" not in (dataset := with_details(runs.results)):
        return _blank(ax, "")
    steps = dataset["step"].values
    draw_curves(ax, steps, dataset["step_accuracy"].values, BLUE)
    share_axis(ax, "Accuracy")
    ax.set(xlabel="Step", xlim=(0, steps[-1] + 1), yticks=[0, 0.5, 1])
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    return ax


def hidden_states(
    results: Results, ax: Axes | None = None, *, stage: str = "after", seed: int | None = None
) -> Axes:
    """Fig. 8: hidden states on their two principal axes, by the machine's true state."""
    ax = prepare(main_runs(results, **EXAMPLE), ax)[1]
    if (details := _details(results, seed)) is None:
        return _blank(ax, NO_NETWORK)
    details = details.sel(stage=choice("stage", stage, STAGES))
    points, states = details["pca_points"].values, details["pca_state"].values.astype(int)
    names, seen = details["state"].values, np.unique(states)
    colors = np.array(palette(len(seen)))
    # In the order of time, so that no state is painted over the others.
    shades = colors[np.searchsorted(seen, states)]
    ax.scatter(points[:, 0], points[:, 1], c=shades, s=4, linewidths=0, alpha=0.65, rasterized=True)
    first, second = details["pca_explained"].values
    ax.set(xlabel=f"Component 1 ({first:.0%} of variance)", ylabel=f"Component 2 ({second:.0%} of variance)")
    if len(seen) <= 12:
        handles = [key_mark(literal(names[s], 14), c, MARKERS[0]) for s, c in zip(seen, colors, strict=True)]
        labels = [str(handle.get_label()) for handle in handles]
        ax.legend(handles, labels, title="True state", loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def error_flow_by_scale(
    results: Results,
    ax: Axes | None = None,
    *,
    feedback_init: str = "random",
    variable: str = "gradient_before",
) -> Axes:
    """The backpropagated error against steps back, for up to six scales of one kind of feedback."""
    runs, ax = prepare(main_runs(results, feedback_init=feedback_init), ax)
    groups = {key[0]: group for key, group in runs.groups("feedback_scale").items()}
    chosen = [scale for scale in groups if len(groups) <= 6 or scale in (0.4, 0.8, 1.2, 1.8, 2.5, 4.0)]
    ax.axhline(0, color=INK, linewidth=0.6, zorder=1)
    for scale, color in zip(chosen, palette(len(chosen), ordered=True), strict=True):
        rows = log_error(groups[scale].finished[variable])
        if np.isfinite(column_means(rows)).any():
            draw_curves(ax, runs.results["steps_back"].values, rows, color, label=f"{scale:g}")
    ax.set(xlabel="Steps back", ylabel="log₁₀ relative size of the error")
    ax.margins(x=0)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(title="Scale", loc="lower left", ncols=2, columnspacing=1, handlelength=1.2)
    return ax
