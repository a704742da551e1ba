"""A run's state between batches, as named arrays that do not depend on the processor's vector width."""

from typing import Any

import numpy as np

from chaomata.backends.cpu.launch import Member
from chaomata.models.network import FIELDS

LIKE_WEIGHTS = "weights", "mean", "square", "kept"
USUAL = "sensitivity", "progress", "reached"
ENDLESS = "course", "readers", "recent", "replay", "spans"


def _plain(array: Any) -> Any:
    return array.view(np.int64) if array.dtype.names else array


def state_of(member: Member, endless: bool) -> dict[str, Any]:
    memory, layout = member.memory, member.shape.layout
    arrays: dict[str, Any] = {
        f"{name}.{FIELDS.get(parameter, parameter)}": values
        for name in LIKE_WEIGHTS
        if getattr(memory, name).size
        for parameter, values in layout.weights.unpack(getattr(memory, name)).items()
    }
    arrays |= {name: _plain(getattr(memory, name)).copy() for name in USUAL + ENDLESS * endless}
    if endless:
        arrays["carried"] = np.hstack([memory.carried[:, inside] for inside, _ in layout.parts])
    return arrays | {
        "history": memory.history[: memory.progress["trial"][0] // member.plan.record_every + 1].copy()
    }


def restore_state(member: Member, arrays: dict[str, Any]) -> None:
    memory, layout, weights = member.memory, member.shape.layout, member.shape.layout.weights
    for name in LIKE_WEIGHTS:
        if getattr(memory, name).size:
            stored = {part: arrays[f"{name}.{FIELDS.get(part, part)}"] for part in weights.held}
            getattr(memory, name)[: weights.size] = weights.pack(stored)[: weights.size]
    for name in arrays.keys() & {*USUAL, *ENDLESS}:
        _plain(getattr(memory, name))[:] = arrays[name]
    for inside, outside in layout.parts if "carried" in arrays else ():
        memory.carried[:, inside] = arrays["carried"][:, outside]
    memory.history[:] = 0
    memory.history[: len(arrays["history"])] = arrays["history"]
