"""A short run of the GPU's kernel beside the CPU's, against a fault of the compiler or the device."""

import logging
from functools import cache
from typing import Any

import numpy as np

from chaomata.backends.cpu import launch as cpu
from chaomata.backends.cpu.launch import Member
from chaomata.errors import ChaomataError
from chaomata.models.network import Network
from chaomata.tasks.load import load_task
from chaomata.training.initial import new_network, structure_for
from chaomata.training.recipes import resolve
from chaomata.training.workspace import make_member, make_shape

TOLERANCE = 1e-3

# Few trials and no chaos, so that rounding stays small; high rates, so that every gradient shows.
_BASE: dict[str, Any] = {
    "trials": 6,
    "lengths": (2, 3, 7),
    "patience": 2,
    "record_every": 4,
    "feedback_scale": 0.9,
    "learning_rate": 0.02,
}
_CASES: list[tuple[str, int, dict[str, Any]]] = [
    ("cerny:3", 0, {}),
    ("ring:5", 3, {"sampling": "balanced", "hidden_bias": True, "mix_lengths": True, "seed": 1}),
]


def difference(member: Member, reference: Member, initial: Network) -> float:
    """The largest relative difference between two runs; for weights, relative to how far they have moved."""
    ours, theirs = member.memory, reference.memory
    if ours.progress != theirs.progress or (ours.reached != theirs.reached).any():
        return np.inf
    found, expected = map(member.shape.layout.weights.unpack, (ours.weights, theirs.weights))
    arrays = [(found[name], expected[name], start) for name, start in initial.weights.items()]
    arrays.append((ours.history, theirs.history, 0))  # type: ignore[arg-type]
    return float(
        np.max(
            [abs(one - other).max() / max(abs(other - start).max(), 1e-30) for one, other, start in arrays]
        )
    )


def difference_from_cpu(units: int, copies: int = 1) -> float:
    """Train a few networks of up to `units` units on both devices, and return their largest `difference`.

    More `copies` of them fill the device, where a race between threads is more likely to show.
    """
    from chaomata.backends.gpu.launch import launch

    runs = []
    for name, fewer_units, changes in _CASES:
        task, settings = load_task(name), resolve("paper", hidden_size=units - fewer_units, **_BASE | changes)
        network = new_network(task, structure_for(task, settings), settings)
        shape = make_shape(task, network.structure, settings)
        reference, *members = (make_member(task, shape, settings, network) for _ in range(1 + copies))
        cpu.launch([reference])
        runs += [(member, reference, network) for member in members]
    # Two launches, so that the state also crosses a boundary. A broken kernel might never finish by itself.
    for until in (_BASE["trials"] // 2, None):
        launch([member for member, _, _ in runs], until)
    return float(np.max([difference(*run) for run in runs]))


@cache
def require_agreement(units: int) -> None:
    logging.getLogger("chaomata").warning(
        "Checking the GPU's kernel against the CPU's. Compiling it takes up to a minute once."
    )
    try:
        found = difference_from_cpu(units)
    except ChaomataError:
        raise
    except Exception as error:  # Triton reports a missing tool or driver with half a dozen unrelated classes.
        raise ChaomataError(
            "The GPU kernel could not be compiled or started. It needs Triton 3.8 or newer, a driver that "
            "suits it, a C compiler and Python's headers. Or use device='cpu'.\n"
            f"{type(error).__name__}: {error}"
        ) from error
    if not found <= TOLERANCE:
        raise ChaomataError(
            f"The GPU kernel for up to {units} units disagrees with the CPU's on a short test (by "
            f"{found:.2g}; {TOLERANCE:g} is allowed), so it was not used. Use device='cpu', and please "
            "report this with the GPU's name and Triton's version."
        )
