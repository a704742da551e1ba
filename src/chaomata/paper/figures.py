"""The figures of a reproduction, numbered as in the paper."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from matplotlib.figure import Figure, SubFigure

from chaomata.paper import plots
from chaomata.paper.design import main_runs, paper_design
from chaomata.paper.details import STAGES
from chaomata.paper.plots.examples import example_seed
from chaomata.paper.study import EXAMPLE_SCALE, EXAMPLE_SELF_FEEDBACK
from chaomata.report.figures import BINS, CENSORED, SEEDS
from chaomata.report.page import Picture, draw_picture, single
from chaomata.report.runs import Runs

CURVE = "One seed in colour, with a dotted line where its length grows; the other seeds in grey."
PAPER_NAMES = (
    "score_and_lyapunov", "fig1_machine", "fig2_network", "fig3_learning", "fig4_score", "fig5_lyapunov",
    "fig6_self_learning", "fig7_self_score", "fig8_hidden_states", "trials_to_last_length", "error_flow",
    "accuracy_by_length", "success_against_lyapunov",
)  # fmt: skip


def _main(runs: Runs, figure: Figure) -> None:
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(1.15, 1))
    plots.score_against_scale(runs, top).set_xlabel("")
    plots.exponent_against_scale(runs, bottom, series=("random", "self"))
    for ax in (top, bottom):
        if legend := ax.get_legend():
            legend.remove()
    figure.legend(*top.get_legend_handles_labels(), loc="outside upper center", ncols=3, columnspacing=1.4)
    figure.align_ylabels()


def _learning(runs: Runs, figure: Figure) -> None:
    halves = figure.add_gridspec(1, 2)
    left, right = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    _curve(runs, left, "(a) Learning")
    top, bottom = right.subplots(2, sharex=True, height_ratios=(3, 1))
    plots.outputs_over_trial(runs, top).set(xlabel="")
    top.set_title("(b) One trial", y=1)
    plots.accuracy_over_trial(runs, bottom)


def _curve(runs: Runs, figure: Figure | SubFigure, title: str = "", **feedback: Any) -> None:
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    plots.curriculum_curve(runs, top, **feedback).set(xlabel="", title=title)
    plots.curriculum_curve(runs, bottom, variable="length", **feedback)


def _states(runs: Runs, figure: Figure) -> None:
    for ax, letter, stage in zip(figure.subplots(1, 2), "ab", STAGES, strict=True):
        plots.hidden_states(runs, ax, stage=stage).set_title(f"({letter}) {stage.capitalize()} learning")
    if legend := figure.axes[0].get_legend():
        legend.remove()


def _flow(runs: Runs, figure: Figure) -> None:
    left, right = figure.subplots(1, 2, sharey=True)
    plots.error_flow_by_scale(runs, left).set_title("(a) Random feedback")
    plots.error_flow_by_scale(runs, right, feedback_init="self").set(title="(b) Self-feedback", ylabel="")


def paper_pictures(runs: Runs) -> Iterator[Picture]:
    design, main, seed = paper_design(runs.results), main_runs(runs), example_seed(runs)
    last, example = design.settings["lengths"][-1], "" if seed is None else f" for seed {seed}"
    zero = f", or 0 if length {last} was never reached" * design.settings["score_needs_last_length"]
    scored = f"The score is the test accuracy{zero}."
    band = "The band marks the scales that the paper finds best."
    yield draw_picture(
        "score_and_lyapunov", "Score and Lyapunov exponent against feedback scale",
        f"{scored} The exponent is that of the untrained network with no input. {SEEDS} {band}",
        partial(_main, runs), (6.4, 5.2),
    )  # fmt: skip
    yield draw_picture(
        "fig1_machine", "Fig. 1. The machine",
        f"{design.machine}, an assumption: the paper's own figure is not available.",
        lambda figure: plots.machine_diagram(runs, figure.subplots()), (4.2, 3),
    )  # fmt: skip
    yield single(
        "fig2_network", "Fig. 2. The network over one trial",
        "It sees the actions alone. The teacher signal's error (red) flows back through time.",
        plots.network_schematic, runs, 2.8,
    )  # fmt: skip
    yield draw_picture(
        "fig3_learning", f"Fig. 3. Learning at scale {EXAMPLE_SCALE}",
        f"(a) {CURVE} (b) The trained network's outputs{example} on one fresh trial, and below, each seed's "
        "accuracy at every step of fresh trials.",
        partial(_learning, runs), (7.6, 3.8),
    )  # fmt: skip
    yield single(
        "fig4_score", "Fig. 4. Score against feedback scale", f"{scored} {SEEDS} {band}",
        plots.score_against_scale, runs, series=("random", "contrast"),
    )  # fmt: skip
    yield single(
        "fig5_lyapunov", "Fig. 5. Lyapunov exponent against feedback scale",
        f"The largest exponent of the untrained network with no input. {SEEDS} {band}",
        plots.exponent_against_scale, runs,
    )  # fmt: skip
    yield draw_picture(
        "fig6_self_learning", f"Fig. 6. Learning with self-feedback {EXAMPLE_SELF_FEEDBACK}", CURVE,
        partial(_curve, runs, feedback_init="self", feedback_scale=EXAMPLE_SELF_FEEDBACK), (6.4, 3.8),
    )  # fmt: skip
    yield single(
        "fig7_self_score", "Fig. 7. Score against self-feedback", f"{scored} {SEEDS}",
        plots.score_against_scale, runs, 2.8, series=("self",),
    )  # fmt: skip
    yield draw_picture(
        "fig8_hidden_states", f"Fig. 8. Hidden states at scale {EXAMPLE_SCALE}",
        f"The states{example} at every step of fresh trials, on their two principal components.",
        partial(_states, runs), (7.6, 3.5),
    )  # fmt: skip
    yield single(
        "trials_to_last_length", f"Trials to reach length {last}", f"{CENSORED} {band}",
        plots.trials_against_scale, runs,
    )  # fmt: skip
    yield draw_picture(
        "error_flow", "The backpropagated error against steps back",
        "In the untrained network, relative to its size at the last step: a thin line for each seed, and "
        "their geometric mean. A line that stays near 0 is an error that neither vanishes nor explodes.",
        partial(_flow, runs), (7.6, 3.5),
    )  # fmt: skip
    yield single(
        "accuracy_by_length", "Accuracy by word length",
        f"Random feedback on {design.machine}; means over seeds. Training stops at length {last}.",
        plots.accuracy_by_length, main.at(feedback_init="random"), by="feedback_scale",
    )  # fmt: skip
    yield single(
        "success_against_lyapunov", "Success against the initial Lyapunov exponent",
        f"On {design.machine}. A run is solved once it passes length {last}. {BINS}",
        plots.success_against_lyapunov, main,
    )  # fmt: skip
