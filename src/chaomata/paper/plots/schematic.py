"""The paper's Fig. 2: the network unrolled over one trial."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch

from chaomata.paper.design import paper_design
from chaomata.report.plots.layout import Results, prepare
from chaomata.report.runs import Runs
from chaomata.report.style import BLUE, GREY, INK, PALE, RED, literal

INPUT, HIDDEN, OUTPUT, TEACHER = 0.0, 1.3, 2.6, 3.75
HALF_WIDTH, HALF_HEIGHT = 0.45, 0.3


def network_schematic(results: Results, ax: Axes | None = None) -> Axes:
    """Actions go in at every step; the teacher signal's error flows back from where it is given."""
    runs = Runs.of(results)
    ax = prepare(runs.finished, ax)[1]
    settings = paper_design(runs.results).settings

    def box(x: float, y: float, text: str, edge: str, face: str) -> None:
        corner, style = (x - HALF_WIDTH, y - HALF_HEIGHT), "round,pad=0,rounding_size=0.12"
        ax.add_patch(FancyBboxPatch(corner, 2 * HALF_WIDTH, 2 * HALF_HEIGHT, style, ec=edge, fc=face))
        ax.text(x, y, text, ha="center", va="center", color=INK, fontsize=11)

    def arrow(start: tuple[float, float], end: tuple[float, float], color: str = INK) -> None:
        style: dict[str, Any] = {"mutation_scale": 9, "shrinkA": 1, "shrinkB": 1, "lw": 1}
        ax.add_patch(FancyArrowPatch(start, end, arrowstyle="-|>", color=color, **style))

    def remark(x: float, y: float, text: str, color: str = INK, align: str = "center") -> None:
        ax.text(x, y, text, ha=align, va="center", color=color, fontsize=9)

    columns = {"1": 1.7, "2": 3.4, "3": 5.1, "T": 7.8}
    box(0, HIDDEN, "$h_0$", BLUE if settings["learn_start"] else GREY, "white")
    for step, x in columns.items():
        taught = step == "T" or settings["supervision"] == "every"
        box(x, INPUT, f"$a_{step}$", GREY, PALE)
        box(x, HIDDEN, f"$h_{step}$", BLUE, "#d6ebf7")
        box(x, OUTPUT, f"$y_{step}$", INK if taught else GREY, "white")
        arrow((x, INPUT + HALF_HEIGHT), (x, HIDDEN - HALF_HEIGHT))
        arrow((x, HIDDEN + HALF_HEIGHT), (x, OUTPUT - HALF_HEIGHT), INK if taught else GREY)
        if taught:
            box(x, TEACHER, f"$S_{step}$", RED, "#fbe1d0")
            arrow((x, TEACHER - HALF_HEIGHT), (x, OUTPUT + HALF_HEIGHT), RED)
            arrow((x + 0.22, OUTPUT - HALF_HEIGHT), (x + 0.22, HIDDEN + HALF_HEIGHT), RED)
    for left, right in ((0.45, 1.25), (2.15, 2.95), (3.85, 4.65), (5.55, 6.15), (6.75, 7.35)):
        arrow((left, HIDDEN + 0.1), (right, HIDDEN + 0.1))
        if left > 1 or settings["learn_start"]:
            arrow((right, HIDDEN - 0.13), (left, HIDDEN - 0.13), RED)
    for y in (INPUT, HIDDEN, OUTPUT):
        remark(6.45, y, "· · ·")
    remark(1.6, 0.62, r"$W_\mathrm{in}$", align="right")
    remark(1.6, 1.95, r"$W_\mathrm{out}$", align="right")
    remark(2.55, HIDDEN + 0.38, r"$W_\mathrm{fb}$")
    remark(4.25, HIDDEN - 0.42, "error", RED)
    units = f"{settings['hidden_size']} " if settings["hidden_size"] else ""
    layers = f"{settings['layers']} layers of\n" * (settings["layers"] > 1)
    readout = f", through\n{settings['readout_hidden']} ReLU units" * bool(settings["readout_hidden"])
    for y, text in (
        (INPUT, "Action"),
        (HIDDEN, f"Hidden state:\n{layers}{units}{literal(settings['cell'], 20)} units"),
        (OUTPUT, f"Output{readout}"),
        (TEACHER, "Teacher signal:\nthe true state"),
    ):
        remark(8.5, y, text, RED if y == TEACHER else INK, "left")
    ax.set(xlim=(-0.6, 10.5), ylim=(-0.45, 4.2), aspect="equal")
    ax.set_axis_off()
    return ax
