"""Walk a long trajectory backwards in little memory."""

from collections.abc import Callable, Iterator
from math import isqrt
from typing import TypeVar

State = TypeVar("State")
Record = TypeVar("Record")

RECORD_ITEMS = 2**20  # numbers recorded at once, unless the square root of the steps needs more


def span_for(steps: int, items_per_step: int) -> int:
    """How many steps to record at once."""
    return max(1, min(steps, max(isqrt(steps), RECORD_ITEMS // items_per_step)))


def rewind(
    run: Callable[[State, slice], tuple[State, Record]], start: State, steps: int, span: int
) -> Iterator[tuple[slice, Record]]:
    """Each stretch of `span` steps with its record, last first. `run(state, stretch)` gives (end, record).

    Only the state before each stretch is kept, and the stretch is run again when its turn comes.
    """
    stretches = [slice(first, min(first + span, steps)) for first in range(0, steps, span)]
    starts = [start]
    for stretch in stretches[:-1]:
        starts.append(run(starts[-1], stretch)[0])
    for stretch in reversed(stretches):
        yield stretch, run(starts.pop(), stretch)[1]
