"""A short run of the GPU's kernel beside the CPU's, against a fault of the compiler or the device."""

from dataclasses import replace
from typing import Any

import numpy as np

from chaomata.machines.load import load_machine
from chaomata.training.population import launch
from chaomata.training.recipes import resolve
from chaomata.training.trainer import Trainer

TOLERANCE = 1e-3

# Few trials and no chaos, so that rounding stays small; high rates, so that every gradient shows.
_BASE: dict[str, Any] = {
    "trials": 6,
    "lengths": (2, 3, 7),
    "patience": 2,
    "record_every": 4,
    "feedback_scale": 0.9,
    "learning_rate": 0.02,
    "device": "cuda",
}
_CASES: list[tuple[str, int, dict[str, Any]]] = [
    ("cerny:3", 0, {}),
    ("ring:5", 3, {"sampling": "balanced", "hidden_bias": True, "mix_lengths": True, "seed": 1}),
]


def difference(trainer: Trainer, reference: Trainer) -> float:
    """The largest relative difference between two runs; for weights, relative to how far they have moved."""
    ours, theirs = trainer.checkpoint(), reference.checkpoint()
    initial = {f"weights.{name}": values for name, values in reference.initial_network.parameters.items()}
    worst = [0.0]
    for name, expected in theirs.items():
        if expected.dtype.kind == "i" or ours[name].shape != expected.shape:
            worst.append(0.0 if np.array_equal(ours[name], expected) else np.inf)
        else:
            moved = np.abs(expected - initial.get(name, 0)).max()
            worst.append(np.abs(ours[name] - expected).max() / max(moved, 1e-30))
    return float(np.max(worst))


def difference_from_cpu(units: int, copies: int = 1) -> float:
    """Train a few networks of up to `units` units on both devices, and return their largest `difference`.

    More `copies` of them fill the device, where a race between threads is more likely to show.
    """
    references, trainers = [], []
    for name, fewer_units, changes in _CASES:
        machine, settings = (
            load_machine(name),
            resolve("paper", hidden_size=units - fewer_units, **_BASE | changes),
        )
        reference = Trainer(machine, replace(settings, device="cpu"))
        while not reference.done:
            reference.advance()
        references += [reference] * copies
        trainers += [Trainer(machine, settings, reference.initial_network) for _ in range(copies)]
    # Two launches, so that the state also crosses a boundary. A broken kernel might never finish by itself.
    launch(trainers, until=_BASE["trials"] // 2)
    launch(trainers)
    return float(np.max([difference(*pair) for pair in zip(trainers, references, strict=True)]))
