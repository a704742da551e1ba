"""Solve `feedback_scale` for a target Lyapunov exponent."""

import math
from dataclasses import replace

import numpy as np

from chaomata.backends.cpu.tangents.exponents import exponents, total_steps
from chaomata.errors import SettingError
from chaomata.graph.structure import Structure
from chaomata.seeds import generator
from chaomata.tasks.task import Task
from chaomata.training.initial import new_network, unscaled_feedback
from chaomata.training.settings import Settings

RANGE = 100.0  # the search reaches this factor past the gains 1 and exp(target)
STRIDE = 1.2  # between the scales that are tried on the way up
HALVINGS = 24
CLOSE = 5e-4  # nats per step: near enough to stop
ACCEPTED = 0.02  # in chaos the estimate jumps from one scale to the next, by about its standard error


def solve_scale(task: Task, structure: Structure, settings: Settings) -> float:
    """The scale at which a fresh network's largest exponent under the task's input is `target_lyapunov`.

    It is the exponent that `lyapunov_spectrum` gives for the settings' seed, sampling and `lyapunov_*`.
    Saturation can make it fall again at large scales, so the search goes up and takes the first crossing.
    """
    target, steps, discard = settings.target_lyapunov, settings.lyapunov_steps, settings.lyapunov_discard
    assert target is not None
    if not (feedback := unscaled_feedback(structure, settings)):
        raise SettingError(
            f"target_lyapunov scales feedback matrices, and {structure.cell} leaves none to scale."
        )
    if not (gain := max(math.sqrt(np.square(matrix).sum() / len(matrix)) for matrix in feedback.values())):
        raise SettingError("target_lyapunov cannot be reached by scaling a feedback matrix of zeros.")
    weights = new_network(task, structure, replace(settings, feedback_scale=0.0)).weights
    symbols = task.stream(total_steps(steps, discard), settings.seed, settings.sampling)
    tried: dict[float, float] = {}

    def miss(scale: float) -> float:
        if scale not in tried:
            scaled = weights | {
                name: (scale * matrix).astype(np.float32) for name, matrix in feedback.items()
            }
            random, start_range = generator(settings.seed, "lyapunov"), settings.lyapunov_start_range
            found = exponents(structure, scaled, symbols, 1, steps, discard, start_range, random)
            tried[scale] = float(found.values[0])
        return tried[scale] - target

    least, most = min(1, math.exp(target)) / RANGE / gain, max(1, math.exp(target)) * RANGE / gain
    low = least * RANGE / 4
    while miss(low) > 0 and low > least:
        low /= 2
    while miss(low) < 0 and miss(high := low * STRIDE) < 0 and high < most:
        low = high
    if miss(low) < 0 <= miss(high):
        for _ in range(HALVINGS):
            if abs(miss(middle := (low + high) / 2)) < CLOSE:
                break
            low, high = (middle, high) if miss(middle) < 0 else (low, middle)
    best = min(tried, key=lambda scale: abs(miss(scale)))
    if abs(miss(best)) > ACCEPTED:
        raise SettingError(
            f"target_lyapunov is {target:g}, which this {structure.cell} network does not reach on "
            f"{task.name}: of feedback scales from {min(tried):.3g} to {max(tried):.3g}, {best:.3g} comes "
            f"nearest, with {tried[best]:.3f}. Change the target, feedback_init, input_range or hidden_size."
        )
    return best
