"""Cover the reachable states with clusters that one step of interval arithmetic leaves in place.

A cluster is a box round what a step first computes from the state, such as W h. Many different states of a
saturated network give nearly the same there, so few clusters hold them all. Each machine state begins with
one, which grows to hold the images that arrive, and is split in two when its own images get too wide.
If one member is as wide as the whole, the cluster that this member comes from must be narrowed instead.
"""

from typing import Any

import numpy as np

from chaomata import limits
from chaomata.arrays import Doubles, Integers
from chaomata.progress import Report
from chaomata.verification.certificate import Certificate
from chaomata.verification.prove.forms import Form
from chaomata.verification.prove.holders import join_nearest
from chaomata.verification.prove.interpreter import Interpreter
from chaomata.verification.prove.system import System

WIDTHS = (0.4, 0.2)  # the mean radius that an image may have, in one attempt after another
MOST_ITEMS = 2**24  # in all images together
BATCH_ITEMS = 2**15
SLACK = 0.02  # of a box's width, added whenever it grows, so that the growth ends
LOOSE = 1.1  # Splitting helps if a cluster is this much wider than each of its members.
NARROWEST = 1e-3
FIRST_STEPS = 1_000  # that are taken before the search may be given up
MOST_WIDENING = 0.7  # the share of steps that make a box wider
PATIENCE = 40  # steps for each that the clusters have


class Stuck(Exception):
    """Its text says why the clusters were not closed."""


def _widths(boxes: Doubles) -> Any:
    """The mean radius of each box [..., low or high, item]."""
    return (boxes[..., 1, :] - boxes[..., 0, :]).mean(axis=-1) / 2


class Clusters:
    """Arrow 0 is the network's start, and arrow 1 + cluster × symbols + symbol is a step from a cluster."""

    def __init__(self, system: System, width: float) -> None:
        self.system, self.work = system, 0.0
        self.n_states, self.n_symbols = system.next_state.shape
        early = system.early(Interpreter(), system.boxes(*np.array(system.start_box)[:, None]))
        self._counts = {term: form.count for term, form in early.items()}
        start = self._bounds(early, 1)
        self.room = min(limits.PROOF_REGIONS - 1, MOST_ITEMS // max(start.shape[2], system.items))
        self.room //= self.n_symbols
        self.count, self.steps, self.widening = self.n_states, 0, 0
        if self.count > self.room:
            return
        self.owners = np.arange(self.room, dtype=np.int32)
        """Each cluster's machine state."""
        self.boxes = np.empty((self.room, *start.shape[1:]))
        """[cluster, low or high, item]"""
        self.boxes[: self.count] = [[np.inf], [-np.inf]]
        self.grown = np.zeros(self.room, bool)
        self.images = np.empty((1 + self.room * self.n_symbols, *start.shape[1:]))
        self.targets = np.full(len(self.images), -1, np.int32)
        self.allowed = np.full(len(self.images), width)
        """How wide each image may be; infinite once it is known that it cannot be narrower."""
        self.allowed[0] = np.inf
        self._arrive(np.array([0]), np.array([system.start]), start)

    def _bounds(self, early: Any, rows: int) -> Doubles:
        """[row, low or high, item], with a last item of 0 in case the step ignores the state."""
        sides = (np.stack([form.low, form.high], axis=1).reshape(rows, 2, -1) for form in early.values())
        return np.concatenate([*sides, np.zeros((rows, 2, 1))], axis=2)

    def _arrive(self, arrows: Any, states: Any, images: Doubles) -> None:
        self.images[arrows] = images
        owners, states = self.owners[: self.count], states.astype(np.int32)
        join_nearest(self.boxes, owners, self.grown, self.images, self.targets, arrows, states, SLACK)
        self.work += len(arrows) * (20 * self.count + 10 * images[0].size * self.count / self.n_states)

    def _step(self, clusters: Any) -> tuple[Any, Any, dict[str, Form]]:
        """For each step that is defined from the clusters: its cluster, its symbol and the state after it."""
        rows, symbols = np.nonzero(self.system.next_state[self.owners[clusters]] >= 0)
        sources, early, first = clusters[rows], {}, 0
        for term, count in self._counts.items():
            part = self.boxes[sources, :, first : (first := first + term.size)]
            low, high = part.swapaxes(0, 1).reshape(2, -1, *term.shape)
            early[term] = Form((high + low) / 2, (high - low) / 2, count=count)
        self.work += self.system.call_work + self.system.row_work * len(rows)
        return sources, symbols, self.system.late(Interpreter(), early, symbols) if len(rows) else {}

    def _narrow(self, cluster: int) -> bool:
        """Fit it to its members anew, split it, or ask for a narrower member. False if nothing can help."""
        members = np.flatnonzero(self.targets[: 1 + self.count * self.n_symbols] == cluster)
        self.work += self.system.call_work / 10
        if not len(members):
            return True
        images, before = self.images[members], _widths(self.boxes[cluster])
        self._fit(cluster, images)
        widths, width = _widths(images), _widths(self.boxes[cluster])
        if before > LOOSE * width:
            return True
        if width > LOOSE * widths.max():
            points = images.reshape(len(members), -1)
            one = abs(points - points[abs(points - points.mean(axis=0)).sum(axis=1).argmax()]).sum(axis=1)
            self._split(cluster, members, one < abs(points - points[one.argmax()]).sum(axis=1))
            return True
        arrow = members[widths.argmax()]
        if self.allowed[arrow] == np.inf or widths.max() < NARROWEST:
            return False
        self.allowed[arrow] = min(self.allowed[arrow], widths.max() / 2)
        self.grown[(arrow - 1) // self.n_symbols] = True
        return True

    def _split(self, cluster: int, members: Any, moves: Any) -> None:
        new, allowed = self.count, self.allowed[1:].reshape(self.room, -1)
        if new == self.room:
            raise Stuck("they were too many")
        self.count += 1
        self.owners[new], allowed[new] = self.owners[cluster], allowed[cluster]
        self.targets[members[moves]] = new
        self._fit(new, self.images[members[moves]])
        self._fit(cluster, self.images[members[~moves]])

    def _fit(self, cluster: int, images: Doubles) -> None:
        low, high = images[:, 0].min(axis=0), images[:, 1].max(axis=0)
        self.boxes[cluster] = low - SLACK * (high - low), high + SLACK * (high - low)
        self.grown[cluster] = True

    def _batches(self, clusters: Any) -> list[Any]:
        size = max(1, BATCH_ITEMS // (self.n_symbols * self.system.widest))
        return [clusters[first : first + size] for first in range(0, len(clusters), size)]

    def _follow(self, clusters: Any) -> None:
        """Send each cluster's images on or, if one is too wide or its answer in doubt, narrow the cluster."""
        system, self.grown[clusters] = self.system, False
        sources, symbols, parts = self._step(clusters)
        if not len(sources):
            return
        shown, steps = parts[system.wiring.read], (self.owners[sources], symbols)
        right = system.box_is_right(shown.low, shown.high, system.label[steps])
        images = self._bounds(system.early(Interpreter(), system.boxes(*system.hull(parts))), len(sources))
        arrows, widths = 1 + sources * self.n_symbols + symbols, _widths(images)
        self.steps += len(arrows)
        self.widening += int((widths > _widths(self.boxes[sources])).sum())
        poor = ~right | (widths > self.allowed[arrows])
        kept = ~np.isin(sources, [cluster for cluster in np.unique(sources[poor]) if self._narrow(cluster)])
        if not right[kept].all():
            raise Stuck("an output stayed in doubt")
        if kept.any():
            self.allowed[arrows[kept & poor]] = np.inf
            self.grown[sources[kept & poor]] = False
            self._arrive(arrows[kept], system.next_state[steps][kept], images[kept])

    @property
    def has_hope(self) -> bool:
        """Whether there is room, and many steps make a box narrower, as those of a saturated network do."""
        return self.count < self.room and (
            self.steps < FIRST_STEPS or self.widening < MOST_WIDENING * self.steps
        )

    def close(self, budget: float, report: Report) -> bool:
        """False if the budget ran out, which counts only once a cluster has been split."""
        if self.count > self.room:
            raise Stuck("the machine has too many transitions to give each a box")
        while len(waiting := np.flatnonzero(self.grown)):
            for clusters in self._batches(waiting):
                report(self.work, f"{self.count:,} clusters")
                if self.work > budget and self.count > self.n_states:
                    return False
                self._follow(clusters)
            if self.count > self.n_states and not self.has_hope:
                raise Stuck("they were too many" if self.count == self.room else "a step widens most boxes")
            if self.steps > PATIENCE * self.count * self.n_symbols + FIRST_STEPS:
                raise Stuck("they kept growing")
        return True

    def certificate(self) -> Certificate:
        """A box for the start and for each step from a cluster that the start still leads to."""
        system, targets = self.system, self.targets[1:].reshape(self.room, -1)
        reached, fresh = np.zeros(self.room + 1, bool), self.targets[:1]
        reached[-1] = True
        while len(fresh):
            reached[fresh] = True
            fresh = np.unique(targets[fresh][~reached[targets[fresh]]])
        arrows: list[Integers] = [np.array([0])]
        boxes: list[Any] = [np.array(system.start_box)[:, None]]
        for sources, symbols, parts in map(self._step, self._batches(np.flatnonzero(reached[:-1]))):
            arrows.append(1 + sources * self.n_symbols + symbols)
            boxes += [system.hull(parts)] if len(sources) else []
        kept, number = np.concatenate(arrows), np.full(len(self.targets), -1)
        number[kept] = np.arange(len(kept))
        clusters = self.targets[kept]
        successors = number[1:].reshape(self.room, -1)[clusters]
        low, high = np.concatenate(boxes, axis=1)
        return system.certificate(low, high, self.owners[clusters], successors)


class ClusterSearch:
    """Ever narrower clusters. A search can go on with a larger budget."""

    def __init__(self, system: System) -> None:
        self._system, self._widths, self._spent = system, list(WIDTHS), 0.0
        self._clusters: Clusters | None = None
        self._failure = ""

    def search(self, budget: float, report: Report) -> tuple[Certificate | None, str]:
        """A certificate or None, and a sentence on what happened."""
        while self._widths:
            clusters = self._clusters = self._clusters or Clusters(self._system, self._widths[0])
            try:
                is_closed = clusters.close(budget - self._spent, report)
            except Stuck as error:
                self._failure, self._spent = str(error), self._spent + clusters.work
                self._clusters, self._widths = None, self._widths[1:] if clusters.has_hope else []
                continue
            found = f"{clusters.count:,} clusters of hidden states"
            if is_closed:
                return clusters.certificate(), f"Interval arithmetic closed {found} under every symbol."
            return None, f"Interval arithmetic had not closed {found} when the budget ran out."
        return None, f"Interval arithmetic closed no clusters of hidden states, since {self._failure}."
