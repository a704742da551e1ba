"""Many runs that train together on a GPU."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from chaomata.backends.cpu.plan import PAUSED
from chaomata.errors import ChaomataError, LimitError, SettingError

if TYPE_CHECKING:
    from chaomata.backends.gpu.batch import Batch
    from chaomata.training.trainer import Trainer


# The batch that holds each trainer's memory, and its place there. A batch is freed with its last trainer.
_seats: WeakKeyDictionary[Trainer, tuple[Batch, int]] = WeakKeyDictionary()
_compared: set[int] = set()


def seat(trainers: Sequence[Trainer]) -> tuple[Batch, list[int]]:
    """A batch that holds these trainers, and their places. A batch is kept while they fill half of it."""
    import torch

    from chaomata.backends.gpu.arguments import Member
    from chaomata.backends.gpu.batch import Batch

    seats = [_seats.get(trainer) for trainer in trainers]
    if seats[0] and 2 * len(seats) >= len((batch := seats[0][0]).memories):
        places = [found[1] for found in seats if found and found[0] is batch]
        if len(places) == len(trainers):
            return batch, places
    try:
        batch = Batch([Member(each.shape, each.plan, each.source, each.memory) for each in trainers])
    except torch.OutOfMemoryError as error:
        raise LimitError(
            f"{len(trainers):,} networks do not fit the GPU's free memory. Use shorter lengths or fewer runs."
        ) from error
    for place, trainer in enumerate(trainers):
        trainer.memory, _seats[trainer] = batch.memories[place], (batch, place)
    return batch, list(range(len(trainers)))


def launch(trainers: Sequence[Trainer], until: int | None = None, most_steps: int | None = None) -> None:
    """One launch for unfinished trainers of one `capacity`."""
    batch, places = seat(trainers)
    stops = np.zeros(len(batch.memories), np.int64)
    stops[places] = [trainer.plan.trials for trainer in trainers]
    reasons = batch.launch(stops if until is None else np.minimum(stops, until), most_steps)[places]
    for index in np.flatnonzero(reasons != PAUSED).tolist():
        trainers[index].handle(int(reasons[index]))


def _needs_comparison(units: int) -> bool:
    from chaomata.backends.gpu.batch import interpreted

    return units not in _compared and not interpreted()


def _compare(units: int) -> None:
    from chaomata.training.comparison import TOLERANCE, difference_from_cpu

    logging.getLogger("chaomata").warning(
        "Checking the GPU's kernel against the CPU's. Compiling it takes up to a minute once."
    )
    try:
        difference = difference_from_cpu(units)
    except ChaomataError:
        raise
    except Exception as error:  # Triton reports a missing tool or driver with half a dozen unrelated classes.
        raise ChaomataError(
            "The GPU kernel could not be compiled or started. It needs Triton 3.8 or newer, a driver that "
            "suits it, a C compiler and Python's headers. Or use device='cpu'.\n"
            f"{type(error).__name__}: {error}"
        ) from error
    if not difference <= TOLERANCE:
        raise ChaomataError(
            f"The GPU kernel for up to {units} units disagrees with the CPU's on a short test (by "
            f"{difference:.2g}; {TOLERANCE:g} is allowed), so it was not used. Use device='cpu', and please "
            "report this with the GPU's name and Triton's version."
        )
    _compared.add(units)


def advance_together(
    trainers: Sequence[Trainer], until: int | None = None, most_steps: int | None = None
) -> None:
    """Move trainers with `device="cuda"` on by one short launch, and no further than trial `until`.

    They may differ in every setting and in their machines. Those that are done are left alone. Afterwards
    each is checkpointed, restored and scored as on the CPU. A list that only shrinks from call to call is
    cheapest, since a newcomer makes the whole batch anew. `most_steps` replaces the usual bound on a
    network's steps. The first use of each kernel on a real device is preceded by its `comparison`.
    """
    if any(trainer.settings.device != "cuda" for trainer in trainers):
        raise SettingError("Only runs with device='cuda' train together.")
    from chaomata.backends.gpu.batch import capacity

    by_capacity: dict[int, list[Trainer]] = defaultdict(list)
    for trainer in dict.fromkeys(trainers):
        if not trainer.done:
            by_capacity[capacity(trainer.shape.hidden_size)].append(trainer)
    for units in filter(_needs_comparison, by_capacity):
        _compare(units)
    for group in by_capacity.values():
        launch(group, until, most_steps)
