"""What users' cells are called in a study's results."""

import inspect
from contextlib import suppress
from numbers import Number
from typing import Any

from chaomata.cells import CellLike, cell_name
from chaomata.graph.tracing import Cell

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
