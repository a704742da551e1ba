"""Figures as PNG and SVG, and the self-contained HTML page that every report shares.

    picture = draw_picture("score", "Score", "One dot a seed.", lambda figure: figure.subplots().plot(...))
    save_pictures([picture], folder / "figures")
    write_generated(folder / "report.html", render("mine.html", title="...", pictures=[picture]))

A template lies in `templates/`, extends `frame.html`, fills the block `body`, and imports `figure(picture)`
and `table(header, rows)` from `parts.html`.
"""

import base64
import gc
import io
import os
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import matplotlib.style
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from chaomata import __version__, files
from chaomata.errors import FileError
from chaomata.files import MARK, is_generated
from chaomata.report.style import STYLE

DOTS_PER_INCH = 200
_TEMPLATES = Environment(
    loader=PackageLoader("chaomata.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Picture:
    name: str
    """The stem of its files."""
    title: str
    caption: str
    inches: float
    """Its width."""
    png: bytes = field(repr=False)
    svg: bytes = field(repr=False)

    @property
    def data_uri(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()

    def _repr_png_(self) -> bytes:
        return self.png


def draw_picture(
    name: str,
    title: str,
    caption: str,
    draw: Callable[[Figure], object],
    size: tuple[float, float] = (6, 3.6),
) -> Picture:
    """Let `draw` fill a figure of `size` inches in the shared style. It may resize the figure."""
    png, svg = io.BytesIO(), io.BytesIO()
    with matplotlib.style.context(STYLE, after_reset=True), warnings.catch_warnings():
        # A label in a script that the font lacks is still right in the SVG and in the page's tables.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=size, dpi=DOTS_PER_INCH, layout="constrained")
        draw(figure)
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine(None)  # Otherwise each format would lay it out and draw it twice.
        figure.savefig(png, format="png", metadata={"Software": MARK})
        figure.savefig(svg, format="svg", metadata={"Creator": MARK, "Date": None})
    inches = figure.get_figwidth()
    del figure
    gc.collect()  # A figure's cycles would hold its pixel buffer.
    return Picture(name, title, caption, inches, png.getvalue(), svg.getvalue())


def single(
    name: str,
    title: str,
    caption: str,
    plot: Callable[..., object],
    data: Any,
    height: float = 3.4,
    **options: Any,
) -> Picture:
    """A figure of one `plot(data, axes, **options)`."""
    return draw_picture(
        name, title, caption, lambda figure: plot(data, figure.subplots(), **options), (6.4, height)
    )


def render(template: str | Path, *, title: str, **context: Any) -> str:
    """A page from one of `templates/`, or from a file that extends one. All text is escaped."""
    found = _TEMPLATES.from_string(template.read_text("utf-8")) if isinstance(template, Path) else template
    return _TEMPLATES.get_template(found).render(title=title, mark=MARK, version=__version__, **context)


def check_replaceable(path: Path) -> None:
    """Raise unless `path` is free or holds an earlier page or figure. Call it before long work."""
    if os.path.lexists(path) and not is_generated(path):
        raise FileError(f"{path} exists and Chaomata did not write it. Move it, or choose another folder.")
    files.require_writable(path)


def write_generated(path: Path, content: str | bytes) -> None:
    """Write a page or figure. An earlier one is replaced; a file of the user's never is."""
    check_replaceable(path)
    files.write(path, content, overwrite=True)


def save_pictures(pictures: Iterable[Picture], folder: Path) -> None:
    """Write each as NAME.png and NAME.svg."""
    contents = {
        folder / f"{picture.name}.{suffix}": content
        for picture in pictures
        for suffix, content in (("png", picture.png), ("svg", picture.svg))
    }
    for path in contents:
        check_replaceable(path)
    for path, content in contents.items():
        files.write(path, content, overwrite=True)
