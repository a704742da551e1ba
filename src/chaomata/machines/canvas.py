"""Shapes and text that scale together with their Matplotlib axes. Positions are x + iy, in points."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.patches import Circle, Polygon
from matplotlib.text import Text

from chaomata.machines.captions import text_size
from chaomata.machines.layout import Points

LINE_WIDTH = 1.0


class ScaledText(Text):
    """Literal text with a size in data units, so that it fits its circle at any size of figure."""

    def __init__(self, place: complex, text: str, size: float, **style: Any) -> None:
        super().__init__(place.real, place.imag, text, parse_math=False, usetex=False, **style)
        self.data_size = size

    def draw(self, renderer: RendererBase) -> None:
        pixels = self.get_transform().get_matrix()[0, 0]
        self.set_fontsize(max(1.0, self.data_size * pixels / np.asarray(renderer.points_to_pixels(1)).item()))
        super().draw(renderer)


class Canvas:
    """Draws on axes and remembers how far the drawing extends."""

    def __init__(self, ax: Axes) -> None:
        self.ax = ax
        self.extremes: list[complex] = []

    def circle(self, center: complex, radius: float, color: str, fill: str) -> None:
        style: dict[str, Any] = {"edgecolor": color, "facecolor": fill, "linewidth": LINE_WIDTH, "zorder": 2}
        self.ax.add_patch(Circle((center.real, center.imag), radius, **style))
        self.extremes += [center - radius * (1 + 1j), center + radius * (1 + 1j)]

    def arrow(self, shaft: Points, head: Points, color: str) -> None:
        self.ax.plot(shaft.real, shaft.imag, color=color, linewidth=LINE_WIDTH, linestyle="-", zorder=1)
        self.ax.add_patch(Polygon(np.column_stack([head.real, head.imag]), facecolor=color, linewidth=0))
        self.extremes += shaft.tolist()

    def text(
        self, place: complex, text: str, size: float, color: str, align: str = "center", backed: bool = False
    ) -> None:
        """`backed` puts white behind the text, to keep it legible over arrows."""
        artist = ScaledText(place, text, size, color=color, ha=align, va="center", zorder=3, in_layout=False)
        if backed:
            artist.set_bbox({"boxstyle": "square,pad=0", "facecolor": "white", "linewidth": 0, "alpha": 0.8})
        self.ax.add_artist(artist)
        half = size * complex(*text_size(text)) / 2
        center = place + half.real * (align == "left")
        self.extremes += [center - half, center + half]

    def corners(self) -> tuple[complex, complex]:
        """The lower left and upper right of what is drawn."""
        points = np.array(self.extremes)
        return complex(points.real.min(), points.imag.min()), complex(points.real.max(), points.imag.max())

    def frame(self, margin: float) -> complex:
        """Fit the axes to the drawing, and return its width + i height."""
        low, high = self.corners()
        low, high = low - margin * (1 + 1j), high + margin * (1 + 1j)
        self.ax.set(xlim=(low.real, high.real), ylim=(low.imag, high.imag), aspect="equal")
        self.ax.set_axis_off()
        return high - low
