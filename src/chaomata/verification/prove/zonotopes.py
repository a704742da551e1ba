"""Sets centre + Σ ε_k generator_k with each |ε_k| ≤ 1, and their images under one step."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from chaomata.arrays import Doubles, Floats, Integers
from chaomata.verification.prove.forms import Form
from chaomata.verification.prove.interpreter import Interpreter, require_room, slopes, spanned
from chaomata.verification.prove.system import System

# Images are widened by this share, which leaves the checker room to differ.
SLACK = 0.005


def _widened(low: Doubles, high: Doubles) -> tuple[Doubles, Doubles]:
    return low - SLACK * (high - low), high + SLACK * (high - low)


class Zonotopes(NamedTuple):
    centre: Doubles
    """[zonotope, item]"""
    generators: Floats
    """[zonotope, generator, item]"""
    states: Integers

    @classmethod
    def of_box(cls, low: Doubles, high: Doubles, state: int) -> Zonotopes:
        require_room(len(low) ** 2)
        generators = np.diag(((high - low) / 2).astype(np.float32))
        return cls((high + low)[None] / 2, generators[None], np.array([state], np.int32))


class Images:
    """What each symbol that is defined makes of each zonotope.

    All symbols share the products with the state, and an image's own generators are formed only on demand.
    """

    def __init__(self, system: System, level: Zonotopes) -> None:
        self.system = system
        centre, generators, states = level
        self.sources, self.symbols = np.nonzero(system.next_state[states] >= 0)
        arrows = states[self.sources], self.symbols
        self.states, self.labels = system.next_state[arrows], system.label[arrows]

        state, self._apply = {}, Interpreter(generators.shape[1])
        for name in system.stages.parts:
            own = np.ascontiguousarray(system.part(name, generators))
            state[name] = Form(system.part(name, centre), 0.0, spanned(own), generators=own)
        early = {term: form.rows(self.sources) for term, form in system.early(self._apply, state).items()}
        self._next = system.late(self._apply, early, self.symbols)
        self._parts = [self._next[name] for name in state]
        self.low, self.high = _widened(*system.hull(self._next))
        self.work = system.call_work + system.row_work * len(self.states) + self._apply.work

    @cached_property
    def gains(self) -> Doubles:
        """[image, item]: how much each item responds to a change in what it is made from."""
        gains = (sum(map(abs, slopes(part, ...).values()), 0 * part.centre) for part in self._parts)
        return np.concatenate([gain.reshape(len(gain), -1) for gain in gains], axis=1)

    def zonotopes(self, images: Any) -> Zonotopes:
        """The chosen images, each with a new generator for every item's error."""
        centre = self.system.joined(self._next, "centre")[images]
        return Zonotopes(centre, self._apply.generators(self._parts, images), self.states[images])

    def are_right(self) -> bool:
        """Whether the network gives the machine's output throughout every image."""
        system, shown = self.system, self._next[self.system.wiring.read]
        (doubtful,) = np.nonzero(~system.box_is_right(*_widened(shown.low, shown.high), self.labels))
        for first in range(0, len(doubtful), 16):
            images = doubtful[first : first + 16]
            if not system.zonotope_is_right(self._apply.count, shown.rows(images), self.labels[images]).all():
                return False
        return True
