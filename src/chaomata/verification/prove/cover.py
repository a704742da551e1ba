"""Cover the reachable states with many small boxes, and close each over several steps with zonotopes.

A step of a trained network makes a box several times wider, however small it is, while distances shrink.
A zonotope keeps the signs that a box loses, so after a few steps it shrinks too and fits in a box again.
"""

from collections import defaultdict, deque
from typing import Any

import numpy as np

from chaomata import limits
from chaomata.arrays import Doubles, Integers
from chaomata.graph.structure import OUTPUT
from chaomata.models.network import Network
from chaomata.progress import Report
from chaomata.verification.certificate import Certificate
from chaomata.verification.prove.forms import Unbounded
from chaomata.verification.prove.holders import find_holders
from chaomata.verification.prove.interpreter import MOST_GENERATOR_ITEMS
from chaomata.verification.prove.system import System
from chaomata.verification.prove.zonotopes import Images, Zonotopes

# A box's size is about the mean radius that it gives to a layer's products with its feedback matrices.
FIRST_SIZE = 0.16
SMALLEST_SIZE = 1e-3
SHRINK = 0.6  # for boxes inside one that did not close
CAUTION = 0.9  # for all later boxes of the same state and last symbol
FILL = 0.3  # An image gets a box once it is at most this share of the size that the box would have.
EASE = 0.015  # The share grows with every step, for networks that contract slowly.
BURST = 1.5  # An image of this size will not shrink again.
DEEPEST = 40
SPEEDUP = 0.8  # An open box is taken to need this share of the work that a closed one took.
MARK_SPACING, LEAST_PROGRESS = 1.5, 1.05
SHORT_STALL = 5e10  # Before so much work, boxes that are opened again are part of finding their size.
EARLIEST_END = 0.1  # of the budget


def _weights(network: Network) -> Doubles:
    """[item]: what each adds to a box's size, by the feedback matrices of its layer."""
    wiring, weights, parts = network.structure.wiring, network.weights, []
    for name, term in wiring.state.items():
        layer = name[name.rfind("_") :]
        own = (weights[key] for key in weights if wiring.roles[key] == "feedback" and key.endswith(layer))
        fitting = [matrix for matrix in own if matrix.shape[1] == term.size]
        part = (
            abs(np.vstack(fitting)).mean(axis=0, dtype=float) if fitting else np.ones(term.size) / term.size
        )
        parts += [part + 0.1 * max(part.mean(), 1 / term.size)] * (name != OUTPUT)
    return np.concatenate(parts) / network.layers


class Cover:
    """A tree is a list of rows of successors: a box's number, −1 for none, or −2 − k for its own row k."""

    def __init__(self, system: System) -> None:
        self.system, self.work, self.count, self.nodes = system, 0, 1, 0
        self.low, self.high = np.array(system.start_box)[:, None]
        self.owners = np.array([system.start], np.int32)
        """Each box's machine state, or −1 minus that once it is given up."""
        self.sizes = np.full(system.next_state.shape, FIRST_SIZE)
        """For a new box, by its state and the last symbol."""
        self.origins: list[tuple[int, float]] = [(0, 0.0)]
        """Each box's last symbol and size."""
        self.trees: dict[int, Integers] = {}
        self.users: defaultdict[int, set[int]] = defaultdict(set)
        self.waiting = deque([0])
        self._marks = [(system.call_work, 0)]
        """The work and the number of closed boxes, whenever the work has grown by `MARK_SPACING`."""
        self.weights, self.trouble = _weights(system.network), ""

    def search(self, budget: float, report: Report) -> tuple[Certificate | None, str]:
        """A certificate or None, and a sentence on what happened. `report` is told the work so far."""
        while self.waiting and not (lacking := self._lacking(budget)) and not self._outgrown():
            report(self.work, f"{len(self.trees):,} boxes closed, {len(self.waiting):,} open")
            box = self.waiting.popleft()
            if self.owners[box] < 0 or box in self.trees:
                continue
            if (tree := self._close(box)) is not None:
                self.trees[box] = tree
                self.nodes += len(tree)
                for target in set(tree[tree >= 0].tolist()):
                    self.users[target].add(box)
            elif self.origins[box][1] >= SMALLEST_SIZE:
                self._give_up(box)
            else:
                self.waiting.appendleft(box)
                cause = "somewhere the network does not contract, or its answer is wrong or nearly tied"
                return None, f"Zonotopes did not close even the smallest boxes: {self.trouble or cause}."
        if self._outgrown():
            return None, f"A proof by zonotopes would pass the limit of {limits.PROOF_REGIONS:,} nodes."
        if self.waiting:
            return None, (
                f"Zonotopes closed {len(self.trees):,} boxes of hidden states over several steps, but "
                f"{len(self.waiting):,} were still open, and {lacking}."
            )
        return self._certificate(), "Zonotopes closed small boxes of hidden states over several steps."

    def _lacking(self, budget: float) -> str:
        """Why the search should stop for now, or ""."""
        if self.work >= MARK_SPACING * self._marks[-1][0]:
            self._marks.append((self.work, len(self.trees)))
        if self.work <= EARLIEST_END * budget:
            return ""
        if self.work * (1 + SPEEDUP * len(self.waiting) / (len(self.trees) + 1)) > budget:
            return "the budget ran out or would have. More effort may close them"
        is_stalled = len(self._marks) > 2 and self._marks[-1][1] <= LEAST_PROGRESS * self._marks[-2][1]
        return "as many were opened again as were closed" if is_stalled and self.work > SHORT_STALL else ""

    def _outgrown(self) -> bool:
        """Whether the nodes are past their limit, or the open boxes look set to take them far past it."""
        expected = len(self.waiting) * self.nodes / (len(self.trees) + 10)
        return max(self.nodes, expected / 2) > limits.PROOF_REGIONS

    def _give_up(self, box: int) -> None:
        """Reopen the boxes that lead into one that did not close. They will put smaller ones there."""
        place = self.owners[box], self.origins[box][0]
        self.sizes[place] = max(CAUTION * self.sizes[place], FIRST_SIZE / 4)
        self.owners[box] = -1 - self.owners[box]
        for user in sorted(self.users.pop(box, ())):
            if user in self.trees and (self.trees[user] == box).any():
                self.nodes -= len(self.trees.pop(user))
                self.waiting.append(user)

    def _close(self, box: int) -> Integers | None:
        """Follow every word from a box until its image lies in a box. None if the images do not shrink."""
        first_new, self.trouble = self.count, ""
        try:
            if (tree := self._tree(box)) is not None:
                self.waiting.extend(range(first_new, self.count))
                return tree
        except Unbounded as error:
            self.work, self.trouble = self.work + self.system.call_work, str(error)
        self.count = first_new
        del self.origins[first_new:]
        return None

    def _tree(self, box: int) -> Integers | None:
        system = self.system
        level = Zonotopes.of_box(self.low[box], self.high[box], self.owners[box])
        rows: list[Integers] = []
        for depth in range(DEEPEST):
            if (system.next_state[level.states] < 0).all():
                return np.concatenate([*rows, system.next_state[level.states]])
            images = Images(system, level)
            self.work += images.work
            sizes = (images.high - images.low) @ self.weights / 2
            if not images.are_right() or not sizes.max(initial=0) < BURST:
                break
            targets = self._holders(images.low, images.high, images.states)
            middle, wanted = (images.low + images.high) / 2, self.sizes[images.states, images.symbols]
            failed = self._holders(middle, middle, -1 - images.states)
            for image in np.flatnonzero(failed >= 0):
                wanted[image] = min(wanted[image], SHRINK * self.origins[failed[image]][1])
            small = sizes <= (FILL + EASE * depth) * wanted
            for image in np.flatnonzero(small & (targets < 0)):
                targets[image] = self._box_for(images, image, wanted[image])
            (going,) = np.nonzero(targets < 0)
            row = np.full((len(level.states), system.next_state.shape[1]), -1, np.int32)
            targets[going] = -2 - (sum(map(len, rows)) + len(row) + np.arange(len(going)))
            row[images.sources, images.symbols] = targets
            rows.append(row)
            if not len(going):
                return np.concatenate(rows)
            if len(going) * (level.generators[0].size + system.items**2) > MOST_GENERATOR_ITEMS:
                break
            level = images.zonotopes(going)
        return None

    def _holders(self, low: Doubles, high: Doubles, states: Integers) -> Integers:
        found = np.empty(len(states), np.int32)
        find_holders(self.low, self.high, self.owners[: self.count], low, high, states, found)
        self.work += 20 * self.count * len(states)
        return found

    def _box_for(self, images: Images, image: Any, size: float) -> int:
        """A box that holds one image, which is new unless an earlier image of the same level made it."""
        one = slice(image, image + 1)
        if (found := self._holders(images.low[one], images.high[one], images.states[one])[0]) >= 0:
            return int(found)
        if self.count == len(self.owners):
            self.low, self.high, self.owners = (
                np.concatenate([array, array]) for array in (self.low, self.high, self.owners)
            )
        low, high, state, symbol = (
            array[image] for array in (images.low, images.high, images.states, images.symbols)
        )
        # Later images will differ from this one where it is wide, and where the units are not saturated.
        shape = sum(part / (part @ self.weights) for part in (high - low, images.gains[image] + 1e-3)) / 2
        room = shape * (size - (high - low) @ self.weights / 2)
        self.low[self.count], self.high[self.count], self.owners[self.count] = low - room, high + room, state
        self.origins.append((symbol, size))
        self.count += 1
        return self.count - 1

    def _certificate(self) -> Certificate:
        """The boxes that the start still leads to, with their trees."""
        boxes, number = [0], np.full(self.count, -1)
        number[0] = 0
        for box in boxes:
            tree = self.trees[box]
            fresh = np.unique(tree[(tree >= 0) & (number[np.maximum(tree, 0)] < 0)])
            number[fresh] = len(boxes) + np.arange(len(fresh))
            boxes += fresh.tolist()
        roots, inner, nodes = [], [], len(boxes)
        for box in boxes:
            tree = self.trees[box]
            tree = np.select([tree >= 0, tree < -1], [number[np.maximum(tree, 0)], nodes - 3 - tree], -1)
            roots.append(tree[:1])
            inner.append(tree[1:])
            nodes += len(tree) - 1
        successors = np.concatenate(roots + inner)
        return self.system.certificate(self.low[boxes], self.high[boxes], self.owners[boxes], successors)
