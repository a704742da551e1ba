"""Sets centre + Σ ε_k generator_k with each |ε_k| ≤ 1, and their images under one step."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from chaomata.arrays import Doubles, Floats, Integers
from chaomata.verification.prove.system import System, joined

# Generators are float32 for speed. Images are widened by this share, which leaves the checker room to differ.
SLACK = 0.005
ITEM_WORK = 40  # A pass over one number in memory is charged as so many multiplications.


class Zonotopes(NamedTuple):
    centre: Doubles
    """[zonotope, item]"""
    generators: Floats
    """[zonotope, generator, item]"""
    states: Integers

    @classmethod
    def of_box(cls, low: Doubles, high: Doubles, state: int) -> Zonotopes:
        generators = np.diag(((high - low) / 2).astype(np.float32))
        return cls((high + low)[None] / 2, generators[None], np.array([state], np.int32))


class Images:
    """What each symbol that is defined makes of each zonotope.

    All symbols share the product with W_hh, and an image's own generators are formed only if they are needed.
    """

    def __init__(self, system: System, level: Zonotopes) -> None:
        self.system = system
        centre, generators, states = level
        self.sources, self.symbols = np.nonzero(system.next_state[states] >= 0)
        arrows = states[self.sources], self.symbols
        self.states, self.labels = system.next_state[arrows], system.label[arrows]

        units, weights = system.units, system.network.feedback_weights
        fed = (generators[..., :units].reshape(-1, units) @ weights.T).reshape(*generators.shape[:2], -1)
        ones = np.ones(generators.shape[1], np.float32)
        radius, fed_radius = ((ones @ abs(array)).astype(np.float64) for array in (generators, fed))
        fed_centre, _, error = system.feed(centre, radius)
        self._parts = system.step(
            self.symbols,
            [array[self.sources] for array in (fed_centre, fed_radius, error)],
            [array[self.sources] for array in (centre, radius)],
        )
        # In the order of the terms of `System.step`: the generators behind each, and their radius.
        self._bases = [
            (whole[..., first : first + units], total[:, first : first + units] + 1e-30)
            for whole, total in ((fed, fed_radius), (generators, radius))
            for first in range(0, total.shape[1], units)
        ]
        low, high = joined(self._parts, "low"), joined(self._parts, "high")
        self.low, self.high = low - SLACK * (high - low), high + SLACK * (high - low)
        self.work = fed.size * (units + 4 * ITEM_WORK) + 100 * ITEM_WORK * len(self.states) * len(weights)

    def _slopes(self, part: Any, images: Any) -> dict[int, Doubles]:
        return {
            key: part.terms[key][images] / radius[self.sources[images]]
            for key, (_, radius) in enumerate(self._bases)
            if key in part.terms
        }

    @cached_property
    def gains(self) -> Doubles:
        """[image, item]: how much each item responds to a change in what it is made from."""
        return np.concatenate(
            [sum(map(abs, self._slopes(part, ...).values())) for part in self._parts], axis=1
        )

    def zonotopes(self, images: Any) -> Zonotopes:
        """The chosen images, each with a new generator for every item's error."""
        units, items, old = self.system.units, self.system.items, self._bases[0][0].shape[1]
        generators = np.zeros((len(images), old + items, items), np.float32)
        for first, part in zip(range(0, items, units), self._parts, strict=True):
            slopes, own = self._slopes(part, images), np.arange(first, first + units)
            for key, slope in slopes.items():
                base = self._bases[key][0][self.sources[images]]
                # The slopes of saturated units would lead to subnormal numbers, which are slow.
                base *= np.where(abs(slope) > 1e-9, slope, 0)[:, None].astype(np.float32)
                generators[:, :old, first : first + units] += base
            rest = sum((abs(term) for key, term in part.terms.items() if key not in slopes), part.error)
            generators[:, old + own, own] = rest[images]
        return Zonotopes(joined(self._parts, "centre")[images], generators, self.states[images])

    def are_right(self) -> bool:
        """Whether the network gives the machine's output throughout every image."""
        (doubtful,) = np.nonzero(~self.system.box_is_right(self.low, self.high, self.labels))
        for first in range(0, len(doubtful), 16):
            images = doubtful[first : first + 16]
            centre, generators, _ = self.zonotopes(images)
            if not self.system.zonotope_is_right(centre, generators, self.labels[images]).all():
                return False
        return True
