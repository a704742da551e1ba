"""State diagrams on axes, in notebooks and in files."""

from __future__ import annotations

import io
import re
import threading
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from chaomata import files, limits
from chaomata.errors import FileError, LimitError
from chaomata.machines.automaton import Automaton

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SUFFIXES = (".svg", ".png", ".pdf")
_SAVING = threading.Lock()  # Matplotlib's settings and the warning filters are global.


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

    return _fill(machine, pyplot.figure())


def diagram_svg(machine: Automaton) -> str:
    """One `<svg>` element, in which labels are escaped text. It has no ids, so several can share a page."""
    document = _render(machine, "svg").decode()
    return re.sub(r'<g id="[^"]*"', "<g", document[document.index("<svg") :])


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
    for artist in _fill(machine, figure).get_children():
        artist.set_clip_on(False)  # All lies within the figure, and a clipping path would need an id.
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(file_format)
    resolution = min(300, 3600 / max(figure.get_size_inches()))
    with _SAVING, rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        if file_format == "svg":  # The viewer's fonts draw the text, so a gap in Matplotlib's is harmless.
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(content, format=file_format, dpi=resolution, metadata=undated, facecolor="white")
    return content.getvalue()


def _paint(machine: Automaton, ax: Axes) -> tuple[float, float]:
    from chaomata.machines.painting import paint  # Matplotlib and Graphviz are slow to import.

    return paint(machine, ax)


def _fill(machine: Automaton, figure: Figure) -> Axes:
    """Draw at natural size, resizing the figure to fit."""
    ax = figure.add_axes((0, 0, 1, 1))
    figure.set_size_inches(_paint(machine, ax))
    return ax
