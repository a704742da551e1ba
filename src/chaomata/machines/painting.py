"""A diagram on Matplotlib axes, whose unit is the point. Its text scales with the axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.patches import Circle, PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.text import Text

from chaomata.machines.automaton import Automaton
from chaomata.machines.captions import captions, text_size
from chaomata.machines.placement import place

INK, FILL = "#1f2933", "#eaf1f8"
# In a crowded diagram, an arrow and its label take the colour of the state that they leave.
PALETTE = ("#0b5fa5", "#b8480a", "#13795b", "#8e3b9c", "#b3203a", "#6b5b12", "#0e7c8c", "#47525e")
CROWDED_ARROWS = 30
STATE_FONT, ARROW_FONT, KEY_FONT = 12.0, 10.5, 11.0
MARGIN = 6.0
_BACKING = {"boxstyle": "square,pad=0", "facecolor": "white", "linewidth": 0, "alpha": 0.8}


class ScaledText(Text):
    """Literal text with a size in data units, so that it fits its circle at any size of figure."""

    def __init__(self, x: float, y: float, text: str, size: float, ha: str = "center", **style: Any) -> None:
        super().__init__(x, y, text, ha=ha, va="center", parse_math=False, usetex=False, **style)
        self.set_in_layout(False)
        self.data_size = size

    def draw(self, renderer: RendererBase) -> None:
        pixels = self.get_transform().get_matrix()[0, 0]
        self.set_fontsize(max(1.0, self.data_size * pixels / np.asarray(renderer.points_to_pixels(1)).item()))
        super().draw(renderer)


def paint(machine: Automaton, ax: Axes) -> tuple[float, float]:
    """Draw, and return the natural width and height in inches."""
    text = captions(machine)
    sizes = {pair: text_size(label, ARROW_FONT) for pair, label in text.arrows.items()}
    radius = max(15, *(np.hypot(*text_size(label, STATE_FONT)) / 2 + 3 for label in text.states))
    radius += 2 * (machine.kind == "dfa")
    layout = place(machine.n_states, machine.start, sizes, 2 * radius)
    crowded = len(sizes) > CROWDED_ARROWS
    colors = [PALETTE[state % len(PALETTE)] if crowded else INK for state in range(machine.n_states)]

    states = [int(node["name"]) for node in layout["objects"]]
    for edge in layout["edges"]:
        pair = states[edge["tail"]], states[edge["head"]]
        color = INK if pair[0] < 0 else colors[pair[0]]
        curve, head = edge["_draw_"][-1]["points"], edge["_hdraw_"][-1]["points"]
        shaft = Path(curve, [Path.MOVETO, *[Path.CURVE4] * (len(curve) - 1)])
        ax.add_artist(PathPatch(shaft, edgecolor=color, fill=False, linewidth=1))
        ax.add_artist(Polygon(head, facecolor=color, linewidth=0))
        if pair in text.arrows:
            x, y = _numbers(edge["lp"])
            backing = _BACKING if crowded else None
            ax.add_artist(ScaledText(x, y, text.arrows[pair], ARROW_FONT, color=color, bbox=backing))
    for state, node in zip(states[1:], layout["objects"][1:], strict=True):
        x, y = _numbers(node["pos"])
        for ring in (radius, radius - 3) if machine.kind == "dfa" and machine.emissions[state] else (radius,):
            ax.add_artist(Circle((x, y), ring, edgecolor=colors[state], facecolor=FILL, linewidth=1))
        ax.add_artist(ScaledText(x, y, text.states[state], STATE_FONT, color=INK))

    left, bottom, right, top = _numbers(layout["bb"])
    if text.key:
        middle, (width, height) = (bottom + top) / 2, text_size(text.key, KEY_FONT)
        ax.add_artist(ScaledText(right + 24, middle, text.key, KEY_FONT, ha="left", color=INK))
        right, bottom, top = (
            right + 24 + width,
            min(bottom, middle - height / 2),
            max(top, middle + height / 2),
        )
    ax.set(xlim=(left - MARGIN, right + MARGIN), ylim=(bottom - MARGIN, top + MARGIN), aspect="equal")
    ax.set_axis_off()
    return (right - left + 2 * MARGIN) / 72, (top - bottom + 2 * MARGIN) / 72


def _numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]
