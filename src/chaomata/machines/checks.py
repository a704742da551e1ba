"""Checks on the parts of a machine, with messages that name the fault."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chaomata import limits
from chaomata.errors import LimitError, SettingError


def listing(items: Sequence[str], most: int = 12) -> str:
    """The first few items, quoted, for a message."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(repr, items[:most])) + rest


def size(n_states: int, n_symbols: int) -> None:
    """Refuse a machine past the limits. Call it before building one."""
    # One state more is let through, so that a machine at the limit can still be completed with a sink.
    if n_states - 1 > limits.MACHINE_STATES:
        raise LimitError(f"The machine has more states than the limit of {limits.MACHINE_STATES:,}.")
    if max(n_states - 1, 1) * n_symbols > limits.MACHINE_TRANSITIONS:
        raise LimitError(
            f"The machine has {n_states:,} states × {n_symbols:,} symbols; "
            f"the limit is {limits.MACHINE_TRANSITIONS:,} transitions."
        )


def names(field: str, items: Iterable[object], owner: str = "machine") -> tuple[str, ...]:
    """`items` as text: at least one, and no two alike."""
    texts = tuple(map(str, items))
    if not texts:
        raise SettingError(f"The {owner} has no {field}; it needs at least one.")
    if len(set(texts)) < len(texts):
        ((duplicate, _),) = Counter(texts).most_common(1)
        raise SettingError(f"Duplicate name: two of the {owner}'s {field} are called {duplicate!r}.")
    return texts


def integers(field: str, values: ArrayLike) -> NDArray[np.integer]:
    """`values` as a rectangular array of whole numbers."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise SettingError(f"The rows of {field} differ in length.") from None
    if array.size and array.dtype.kind not in "iub":
        raise SettingError(f"{field} must hold integer indices, not {array.dtype.name} values.")
    return array


def indices(field: str, values: ArrayLike, shape: tuple[int, ...], low: int, stop: int) -> NDArray[np.int32]:
    """A read-only int32 copy of `values`, which must have this shape and lie in [low, stop)."""
    array = integers(field, values)
    if array.shape != shape:
        raise SettingError(f"{field} has shape {array.shape}; the states and symbols call for {shape}.")
    if len(outside := np.argwhere((array < low) | (array >= stop))):
        place = outside[0].tolist()
        raise SettingError(
            f"{field}{place or ''} is {array[tuple(place)]}; it must be from {low} to {stop - 1}."
        )
    array = array.astype(np.int32, order="C")
    array.flags.writeable = False
    return array
