"""Train many networks together on a GPU."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from chaomata.backends.cpu.launch import Member
from chaomata.backends.gpu.batch import Batch, capacity
from chaomata.errors import LimitError


def seat(members: Sequence[Member]) -> tuple[Batch, list[int]]:
    """A batch that holds these members, and their places. A batch is kept while they fill half of it."""
    if members[0].seat and 2 * len(members) >= len((batch := members[0].seat[0]).memories):
        places = [member.seat[1] for member in members if member.seat and member.seat[0] is batch]
        if len(places) == len(members):
            return batch, places
    try:
        batch = Batch(members)
    except torch.OutOfMemoryError as error:
        raise LimitError(
            f"{len(members):,} networks do not fit the GPU's free memory. Use shorter lengths or fewer runs."
        ) from error
    for place, member in enumerate(members):
        member.memory, member.seat = batch.memories[place], (batch, place)
    return batch, list(range(len(members)))


def launch(members: Sequence[Member], until: int | None = None, most_steps: int | None = None) -> list[int]:
    """As the CPU's, with one launch for each `capacity`."""
    groups: dict[int, list[Member]] = defaultdict(list)
    for member in members:
        groups[capacity(member.shape.structure.units)].append(member)
    reasons: dict[Member, int] = {}
    for group in groups.values():
        batch, places = seat(group)
        stops = np.zeros(len(batch.memories), np.int64)
        stops[places] = [member.stop(until) for member in group]
        reasons |= zip(group, batch.launch(stops, most_steps)[places].tolist(), strict=True)
    return [reasons[member] for member in members]
