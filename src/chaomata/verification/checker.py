"""Check a certificate. A proof is as good as this file and `enclosures.py`, which the prover does not use."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from chaomata.files import PathLike
from chaomata.graph.terms import Term, evaluate
from chaomata.machines.load import load_machine
from chaomata.machines.machine import Machine
from chaomata.models.load import ModelLike, load_model
from chaomata.models.network import TORCH_NAMES, Network, provable
from chaomata.verification import enclosures
from chaomata.verification.certificate import Certificate, load_certificate, network_fingerprint
from chaomata.verification.enclosures import Arithmetic, Rejected, Values, require
from chaomata.verification.scope import claim, over_alphabet, remarks
from chaomata.verification.stages import stages_of

LARGEST = 2.0**30  # weight
DEEPEST = 64
BATCH = 2**18  # numbers in the generators of the nodes that are checked together


@dataclass(frozen=True, repr=False)
class Check:
    """True if the certificate is accepted."""

    accepted: bool
    reason: str
    notes: tuple[str, ...] = ()
    """What was assumed, and what the proof leaves out."""

    def __bool__(self) -> bool:
        return self.accepted

    def __repr__(self) -> str:
        return "\n".join([f"{'Accepted' if self.accepted else 'Rejected'}: {self.reason}", *self.notes])


def _batches(count: int, size: int) -> list[Any]:
    step = max(1, BATCH // size)
    return [np.arange(first, min(first + step, count)) for first in range(0, count, step)]


class _Images:
    """What one step makes of sets of states. Each row has its `early` terms, and an input."""

    def __init__(
        self, bounds: _Bounds, arithmetic: Arithmetic, early: dict[Term, Values], columns: Any
    ) -> None:
        wiring, stages, self.bounds, self.arithmetic, known = (
            bounds.wiring,
            bounds.stages,
            bounds,
            arithmetic,
            dict(early),
        )
        known[wiring.input] = Values(1.0 * np.equal.outer(columns, np.arange(wiring.input.size)), {}, 0)
        known = evaluate(wiring.next.values(), bounds.fixed | known, self.arithmetic)
        parts = {
            name: known[term].rows(np.zeros(len(columns), int)) if term.is_static else known[term]
            for name, term in wiring.next.items()
        }
        self.shown, self.parts = parts[wiring.read], [parts[name] for name in stages.parts]
        self.low, self.high, self.middle = (
            np.hstack([getattr(part, name) for part in self.parts]) for name in ("low", "high", "middle")
        )

    def generators(self, rows: Any) -> Any:
        return self.arithmetic.generators(self.parts, rows)

    def scores(self, shown: Values) -> tuple[Values, Arithmetic]:
        wiring, arithmetic = self.bounds.wiring, Arithmetic(self.arithmetic.count)
        known = self.bounds.fixed | {wiring.state[wiring.read]: shown}
        return evaluate([wiring.scores], known, arithmetic)[wiring.scores], arithmetic

    def require_answers(self, labels: Any) -> None:
        """A row's label must lead strictly throughout its interval hull or, failing that, its zonotope."""
        lead, own = self.bounds.coverage.lead, (np.arange(len(labels)), labels)
        scores, _ = self.scores(enclosures.interval(self.shown.low, self.shown.high))
        ahead = scores.low[own][:, None] > scores.high + lead
        ahead[own] = True
        for row in np.flatnonzero(~ahead.all(axis=1)):
            scores, arithmetic = self.scores(self.shown.rows([row]))
            middle, (generators,), label = scores.middle[0], arithmetic.generators([scores], [0]), labels[row]
            sure = middle[label] - middle > abs(generators - generators[:, [label]]).sum(axis=0) + lead
            require(sure | ahead[row], "the right output is not sure to be the largest.")


class _Bounds:
    """The enclosures of a network's weights and of its start."""

    def __init__(self, network: Network) -> None:
        self.wiring, self.coverage = wiring, coverage = network.structure.wiring, network.coverage
        self.stages, weights = stages_of(wiring), {}
        for name, array in network.weights.items():
            require(abs(array) <= LARGEST, "a weight is too large.")
            error = coverage.input_error if name == TORCH_NAMES["input_weights"] else 0
            require(error <= LARGEST, "the embedding's rounding is too large.")
            error = np.broadcast_to(error, array.shape).reshape(1, -1) if np.any(error) else 0
            weights[wiring.weights[name]] = Values(array.astype(np.float64).reshape(1, -1), {}, error)
        found = evaluate(self.stages.fixed, weights, Arithmetic())
        self.fixed = {term: found[term] for term in self.stages.fixed}

        start = wiring.start_of(network.weights).astype(np.float64)[None]
        slip = 2 * enclosures.ROUNDING * abs(start)  # A module may hold it in float64.
        low, high = start + coverage.start - slip, start + coverage.start + slip
        for column in coverage.prefix:
            images = self.images(*enclosures.box(low, high), np.array([0]), [column], boxes=True)
            low, high = images.low, images.high
        self.start = low, high

    def images(self, middle: Any, generators: Any, sources: Any, columns: Any, boxes: bool) -> _Images:
        """Of the sets middle + ε @ generators. Each row has a source among them, and an input."""
        arithmetic, known = Arithmetic(generators.shape[1], self.coverage.input_terms), {}
        for name, items in self.stages.parts.items():
            known[self.wiring.state[name]] = part = enclosures.zonotope(
                middle[:, items], generators[..., items]
            )
            part.diagonal = items if boxes else None
        known = evaluate(self.stages.early, self.fixed | known, arithmetic)
        return _Images(
            self, arithmetic, {term: known[term].rows(sources) for term in self.stages.early}, columns
        )

    def joint_images(self, low: Any, high: Any, firsts: Any, sources: Any, columns: Any) -> _Images:
        """The same for runs of boxes that begin at `firsts`, by one interval round each run's early terms."""
        arithmetic, parts = Arithmetic(0, self.coverage.input_terms), self.stages.parts.items()
        known = {
            self.wiring.state[name]: enclosures.interval(low[:, items], high[:, items])
            for name, items in parts
        }
        known = evaluate(self.stages.early, self.fixed | known, arithmetic)
        early = {term: enclosures.hulls(known[term], firsts).rows(sources) for term in self.stages.early}
        return _Images(self, arithmetic, early, columns)


class _Checker:
    def __init__(self, certificate: Certificate, network: Network, machine: Machine) -> None:
        self.certificate, self.table, self.bounds = certificate, machine.table, _Bounds(network)
        self.columns, self.outputs = network.indices_for(machine.symbols, machine.outputs)

    def check(self) -> None:
        proof, (low, high) = self.certificate, self.bounds.start
        shape = low.shape[1], len(self.columns)
        require((proof.low.shape[1], proof.successors.shape[1]) == shape, "its arrays have the wrong width.")
        require((proof.states >= 0) & (proof.states < len(self.table.next_state)), "it names no such state.")
        require((proof.successors >= -1) & (proof.successors < proof.n_nodes), "it names no such node.")
        inner = proof.successors[proof.successors >= proof.n_boxes]
        require(len(np.unique(inner)) == len(inner), "two words share an inner node.")
        require(proof.low <= proof.high, "a box is empty.")
        require(proof.states[0] == self.table.start, "box 0 is not for the machine's start state.")
        require((proof.low[0] <= low) & (high <= proof.high[0]), "box 0 does not hold the network's start.")
        for boxes in self.left_by_intervals():
            for some in (boxes[batch] for batch in _batches(len(boxes), shape[0] ** 2)):
                self.follow(some, proof.states[some], *enclosures.box(proof.low[some], proof.high[some]), 1)

    def left_by_intervals(self) -> Iterator[Any]:
        """Check at once the boxes that have one state and lead to the same boxes. Yield those that remain."""
        proof = self.certificate
        rows = np.column_stack([proof.states, proof.successors[: proof.n_boxes]])
        deep = (rows[:, 1:] >= proof.n_boxes).any(axis=1)
        yield np.flatnonzero(deep)
        groups = np.unique(rows[~deep], axis=0, return_inverse=True)[1].ravel()
        order = np.argsort(groups, kind="stable")
        shallow, groups = np.flatnonzero(~deep)[order], groups[order]
        for batch in _batches(len(shallow), 8 * proof.low.shape[1]):
            boxes, firsts = shallow[batch], np.flatnonzero(np.diff(groups[batch], prepend=-1))
            nodes, states = boxes[firsts], proof.states[boxes[firsts]]
            try:
                self.step(
                    nodes,
                    states,
                    partial(self.bounds.joint_images, proof.low[boxes], proof.high[boxes], firsts),
                )
            except Rejected:
                yield boxes

    def follow(self, nodes: Any, states: Any, middle: Any, generators: Any, depth: int) -> None:
        """Check every word from the nodes' sets middle + ε @ generators, where each |ε_k| ≤ 1."""
        if found := self.step(
            nodes, states, partial(self.bounds.images, middle, generators, boxes=depth == 1)
        ):
            images, targets, after = found
            inner = np.flatnonzero(targets >= self.certificate.n_boxes)
            for rows in (inner[batch] for batch in _batches(len(inner), generators[0].size)):
                require(depth < DEEPEST, f"a word is longer than {DEEPEST}.")
                self.follow(
                    targets[rows], after[rows], images.middle[rows], images.generators(rows), depth + 1
                )

    def step(
        self, nodes: Any, states: Any, images_of: Callable[..., _Images]
    ) -> tuple[_Images, Any, Any] | None:
        """Check each step that is defined from the nodes. Return their images, next nodes and next states."""
        proof = self.certificate
        sources, symbols = np.nonzero(self.table.next_state[states] >= 0)
        if not len(sources):
            return None
        targets = proof.successors[nodes[sources], symbols]
        after = self.table.next_state[states[sources], symbols]
        images = images_of(sources, self.columns[symbols])
        images.require_answers(self.outputs[self.table.label[states[sources], symbols]])

        require(targets >= 0, "a symbol is not followed.")
        ends = targets < proof.n_boxes
        boxes = targets[ends]
        require(proof.states[boxes] == after[ends], "a word leads to a box of another state.")
        inside = (proof.low[boxes] <= images.low[ends]) & (images.high[ends] <= proof.high[boxes])
        require(inside, "an image is not inside its box.")
        return images, targets, after


def fault(certificate: Certificate, network: Network, machine: Machine) -> str | None:
    """Why the certificate is no proof for exactly this network and machine, or None if it is one."""
    try:
        fingerprint = network_fingerprint(network, certificate.format_version)
        require(certificate.network_fingerprint == fingerprint, "it is for another network.")
        require(certificate.machine_fingerprint == machine.fingerprint, "it is for another machine.")
        with np.errstate(all="ignore"):
            _Checker(certificate, network, machine).check()
    except Rejected as error:
        return str(error)
    return None


def check_certificate(
    certificate: Certificate | PathLike, network: ModelLike, machine: Machine | PathLike
) -> Check:
    """Whether `certificate` proves that `network` agrees with `machine` on every non-empty defined word."""
    certificate, model, machine = load_certificate(certificate), load_model(network), load_machine(machine)
    if model.origin.unnamed:
        model.indices_for(machine.symbols, machine.outputs)
    whole = over_alphabet(model, machine)
    if (native := provable(model)) is None:
        return Check(False, f"no proof covers this model, since {model.origin.obstacle}.")
    if whole is not machine and certificate.machine_fingerprint == machine.fingerprint:
        return Check(False, "it leaves out the network's symbols that the DFA lacks. Verify again.")
    if reason := fault(certificate, native, whole):
        return Check(False, reason)
    return Check(
        True, f"the network gives the machine's output on {claim(machine)}.", remarks(model, machine)
    )
