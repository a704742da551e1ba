"""State diagrams, drawn with Matplotlib alone."""

from __future__ import annotations

import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from chaomata import files, limits
from chaomata.errors import FileError, LimitError
from chaomata.machines.automaton import Automaton
from chaomata.machines.captions import captions, text_size

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from chaomata.machines.layout import Points

SUFFIXES = (".svg", ".png", ".pdf")
INK, FILL = "#1f2933", "#eaf1f8"
# In a crowded diagram, an arrow and its label take the colour of the state that they leave.
PALETTE = ("#0b5fa5", "#b8480a", "#13795b", "#8e3b9c", "#b3203a", "#6b5b12", "#0e7c8c", "#47525e")
CROWDED_ARROWS = 30
STATE_FONT, ARROW_FONT, KEY_FONT = 12.0, 10.5, 11.0
HEAD_LENGTH, HEAD_WIDTH = 7.0, 5.0
MARGIN = 6.0


def check_drawable(machine: Automaton) -> None:
    """Refuse a machine whose diagram could not be read."""
    advice = "Save it as .dot for Graphviz instead."
    if machine.n_states > limits.DIAGRAM_STATES:
        raise LimitError(
            f"{machine.name} has {machine.n_states:,} states; a diagram shows at most "
            f"{limits.DIAGRAM_STATES}. {advice}"
        )
    arrows = sum(len(np.unique(row[row >= 0])) for row in machine.transitions)
    if arrows > limits.DIAGRAM_ARROWS:
        raise LimitError(
            f"{machine.name} needs {arrows:,} arrows; a diagram shows at most "
            f"{limits.DIAGRAM_ARROWS}. {advice}"
        )


def draw(machine: Automaton, ax: Axes | None = None) -> Axes:
    """Fill `ax` with the diagram; text scales with the axes. Without `ax`, open a pyplot figure."""
    check_drawable(machine)
    if ax is not None:
        _paint(machine, ax)
        return ax
    from matplotlib import pyplot

    return _paint_figure(machine, pyplot.figure())


def diagram_svg(machine: Automaton) -> str:
    """The diagram as one `<svg>` element, in which labels are escaped text."""
    document = _render(machine, "svg").decode()
    return document[document.index("<svg") :]


def save_diagram(machine: Automaton, path: files.PathLike, overwrite: bool = False) -> None:
    """Write the diagram as .svg, .png or .pdf."""
    if (suffix := Path(path).suffix.lower()) not in SUFFIXES:
        raise FileError(f"{path}: the name of a diagram must end in one of {', '.join(SUFFIXES)}.")
    if not overwrite:
        files.refuse_existing(path)
    files.write(path, _render(machine, suffix[1:]), overwrite=overwrite)


def _render(machine: Automaton, file_format: str) -> bytes:
    check_drawable(machine)
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure, content = Figure(), io.BytesIO()
    _paint_figure(machine, figure)
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(file_format)
    resolution = min(300, 3600 / max(figure.get_size_inches()))
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "machine"}), warnings.catch_warnings():
        if file_format == "svg":  # The viewer's fonts draw the text, so a gap in Matplotlib's is harmless.
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(content, format=file_format, dpi=resolution, metadata=undated, facecolor="white")
    return content.getvalue()


def _paint_figure(machine: Automaton, figure: Any) -> Axes:
    """Draw at natural size, resizing the figure to fit."""
    ax: Axes = figure.add_axes((0, 0, 1, 1))
    size = _paint(machine, ax)
    figure.set_size_inches(size.real / 72, size.imag / 72)
    return ax


def _paint(machine: Automaton, ax: Axes) -> complex:
    """Draw, and return the natural width + i height in points."""
    from chaomata.machines.canvas import Canvas
    from chaomata.machines.layout import lay_out

    text = captions(machine)
    sizes = {pair: ARROW_FONT * complex(*text_size(label)) + 2 for pair, label in text.arrows.items()}
    radius = max(15, *(STATE_FONT * np.hypot(*text_size(label)) / 2 + 3 for label in text.states))
    radius += 2 * (machine.kind == "dfa")
    layout = lay_out(machine.n_states, machine.start, sizes, radius)
    crowded = len(sizes) > CROWDED_ARROWS
    colors = [PALETTE[state % len(PALETTE)] if crowded else INK for state in range(machine.n_states)]

    canvas = Canvas(ax)
    for state, center in enumerate(layout.centers):
        canvas.circle(center, radius, colors[state], FILL)
        if machine.kind == "dfa" and machine.emissions[state]:
            canvas.circle(center, radius - 3, colors[state], FILL)
        canvas.text(center, text.states[state], STATE_FONT, INK)
    canvas.arrow(*_with_head(layout.start_arrow), INK)
    for pair, curve in layout.curves.items():
        canvas.arrow(*_with_head(curve), colors[pair[0]])
        canvas.text(layout.labels[pair], text.arrows[pair], ARROW_FONT, colors[pair[0]], backed=crowded)
    if text.key:
        low, high = canvas.corners()
        left = complex(high.real + 24, (low.imag + high.imag) / 2)
        canvas.text(left, text.key, KEY_FONT, INK, align="left")
    return canvas.frame(MARGIN)


def _with_head(curve: Points) -> tuple[Points, Points]:
    """The shaft of an arrow along `curve`, and the corners of its head."""
    tip = curve[-1]
    shaft = curve[: np.flatnonzero(abs(curve - tip) > 0.8 * HEAD_LENGTH)[-1] + 1]
    back = np.sign(shaft[-1] - tip)
    barb = HEAD_LENGTH + 0.5j * HEAD_WIDTH
    return shaft, tip + back * np.array([0, barb, 0.78 * HEAD_LENGTH, barb.conjugate()])
