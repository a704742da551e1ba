"""Users' cells in a study: their labels, and their graphs at each size."""

import inspect
from contextlib import suppress
from dataclasses import replace
from numbers import Number
from typing import Any

from chaomata.cells import CellLike, cell_name, cell_of
from chaomata.graph.tracing import Cell
from chaomata.tasks.task import Task
from chaomata.training.initial import structure_for
from chaomata.training.settings import Settings

LONGEST = 40  # characters of an argument that a label shows


def _argument_text(value: Any) -> str | None:
    """None for a value that has no short text which is the same in every process."""
    if isinstance(value, tuple | list):
        items = list(map(_argument_text, value))
        return None if None in items else f"({', '.join(map(str, items))})"
    if value is None or isinstance(value, str | Number):
        return repr(str(value)) if isinstance(value, str) else str(value)
    return cell_label(value) if isinstance(value, Cell) else getattr(value, "__name__", None)


def cell_label(cell: CellLike) -> str:
    """Such as Minimal or Leaky(rate=0.1): the class, and what it keeps of its constructor's arguments."""
    if not isinstance(cell, Cell):
        return cell_name(cell)
    arguments = inspect.signature(type(cell)).parameters
    names = [name for name in arguments if hasattr(cell, name)] or (vars(cell) if arguments else ())
    texts = {name.lstrip("_"): _argument_text(getattr(cell, name)) for name in names}
    shown = ", ".join(f"{name}={text}" for name, text in texts.items() if text and len(text) <= LONGEST)
    return cell_name(cell) + (shown and f"({shown})")


def alike(one: CellLike, other: CellLike) -> bool:
    """Whether they are known to be the same cell: of one class, with equal attributes."""
    with suppress(Exception):  # Arrays and tensors refuse to be compared as a whole.
        return type(one) is type(other) and object.__getstate__(one) == object.__getstate__(other)
    return False


class Tracer:
    """Traces each cell once for each size. What it gives needs no class, so any worker can take it."""

    def __init__(self) -> None:
        self._cells: dict[tuple[Any, ...], CellLike] = {}

    def traced(self, task: Task, settings: Settings) -> Settings:
        """Fitted settings, with their cell as data."""
        if not isinstance(settings.cell, Cell):
            return settings
        size = id(settings.cell), len(task.symbols), settings.hidden_size, settings.layers
        if size not in self._cells:
            self._cells[size] = cell_of(structure_for(task, settings))
        return replace(settings, cell=self._cells[size])
