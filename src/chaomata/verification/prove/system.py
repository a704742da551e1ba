"""A network's step and readout on sets of states, in the terms of one machine."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaomata.arrays import Doubles, Integers
from chaomata.graph.terms import Term, evaluate, ordered
from chaomata.machines.machine import Machine
from chaomata.models.network import TORCH_NAMES, Network
from chaomata.verification.certificate import Certificate, network_fingerprint
from chaomata.verification.prove.forms import SUMMAND_ERROR, Form, Unbounded
from chaomata.verification.prove.interpreter import ITEM_WORK, Interpreter
from chaomata.verification.stages import stages_of

CALL_WORK = 30_000_000  # The Python around a step is charged as so many multiplications,
CALL_TERMS = 24  # and more in proportion past so many terms.
LARGEST = 2.0**59


class System:
    """Symbols are the machine's, labels are the network's, and a state's items are its parts in a row."""

    def __init__(self, network: Network, machine: Machine) -> None:
        symbols, outputs = network.indices_for(machine.symbols, machine.outputs)
        self.network, self.machine = network, machine
        self.next_state, self.start = machine.table.next_state, machine.table.start
        self.label = outputs[machine.table.label]
        wiring, coverage = network.structure.wiring, network.coverage
        self.wiring, self.stages, self.items = wiring, stages_of(wiring), wiring.size
        self._lead, self._columns = 2 * coverage.lead, np.array([*symbols, *coverage.prefix])

        moving = [term for term in ordered(wiring.next.values()) if term.args and not term.is_static]
        self.widest = max([self.items, *(term.size for term in moving)])
        self.call_work = max(CALL_TERMS, len(moving)) * CALL_WORK // CALL_TERMS
        self.row_work = 16 * ITEM_WORK * sum(term.size for term in moving if term.op != "view")

        known = {}
        for name, array in network.weights.items():
            folded = name == TORCH_NAMES["input_weights"] and np.any(coverage.input_error)
            error = np.broadcast_to(2 * coverage.input_error, (1, *array.shape)) if folded else 0.0
            known[wiring.weights[name]] = Form(array[None].astype(np.float64), error)
        known = evaluate(self.stages.fixed, known, Interpreter())
        self._fixed = {term: known[term].unlinked() for term in self.stages.fixed}

        start = wiring.start_of(network.weights).astype(np.float64)[None]
        low, high = (start + coverage.start + sign * SUMMAND_ERROR * abs(start) for sign in (-1, 1))
        for symbol in range(len(symbols), len(self._columns)):
            early = self.early(apply := Interpreter(), self.boxes(low, high))
            low, high = self.hull(self.late(apply, early, np.array([symbol])))
        self.start_box = low[0], high[0]
        """Holds the state before a word's first symbol."""

    def part(self, name: str, array: Any) -> Any:
        """One part of `array` [..., item], in its own shape."""
        return array[..., self.stages.parts[name]].reshape(*array.shape[:-1], *self.wiring.state[name].shape)

    def boxes(self, low: Doubles, high: Doubles) -> dict[str, Form]:
        return {name: Form.between(self.part(name, low), self.part(name, high)) for name in self.stages.parts}

    def joined(self, parts: Mapping[str, Form], field: str) -> Doubles:
        """One attribute of every part of the state, as [row, item]."""
        arrays = (getattr(parts[name], field) for name in self.stages.parts)
        return np.concatenate([array.reshape(len(array), -1) for array in arrays], axis=1)

    def hull(self, parts: Mapping[str, Form]) -> tuple[Doubles, Doubles]:
        """The boxes round them, with room for the checker's own rounding even where a part is only a copy."""
        low, high = self.joined(parts, "low"), self.joined(parts, "high")
        room = SUMMAND_ERROR * np.maximum(high, -low)
        return low - room, high + room

    def early(self, apply: Interpreter, state: Mapping[str, Form]) -> dict[Term, Form]:
        """The part of a step that does not depend on the symbol."""
        known = {self.wiring.state[name]: form for name, form in state.items()}
        known = evaluate(self.stages.early, self._fixed | known, apply)
        return {term: known[term] for term in self.stages.early}

    def late(self, apply: Interpreter, early: Mapping[Term, Form], symbols: Any) -> dict[str, Form]:
        """`Wiring.next`, from a row of `early` for each of `symbols`."""
        wiring, apply.input_terms, known = self.wiring, self.network.coverage.input_terms, dict(early)
        known[wiring.input] = Form(1.0 * (self._columns[symbols, None] == np.arange(wiring.input.size)))
        known = evaluate(wiring.next.values(), self._fixed | known, apply)
        if not all(known[term].size.max() < LARGEST for term in wiring.next.values()):
            raise Unbounded("a value may overflow")
        return {
            name: known[term].rows(0 * symbols) if term.is_static else known[term]
            for name, term in wiring.next.items()
        }

    def scores(self, apply: Interpreter, shown: Form) -> Form:
        known = self._fixed | {self.wiring.state[self.wiring.read]: shown}
        return evaluate([self.wiring.scores], known, apply)[self.wiring.scores]

    def box_is_right(self, low: Doubles, high: Doubles, labels: Integers) -> NDArray[np.bool_]:
        """Whether the label is the one largest output throughout each box of what the readout reads."""
        scores = self.scores(Interpreter(), Form((high + low) / 2, (high - low) / 2))
        return self._leads(scores.low[np.arange(len(labels)), labels, None] - scores.high, labels)

    def zonotope_is_right(self, count: int, shown: Form, labels: Integers) -> NDArray[np.bool_]:
        """The same for a form with `count` generators."""
        apply, rows = Interpreter(count), np.arange(len(labels))
        scores = self.scores(apply, shown)
        moves = apply.generators([scores], rows)
        spread = 1.01 * abs(moves - moves[rows, :, labels, None]).sum(axis=1)
        return self._leads(scores.centre[rows, labels, None] - scores.centre - spread, labels)

    def _leads(self, leads: Doubles, labels: Integers) -> NDArray[np.bool_]:
        leads[np.arange(len(labels)), labels] = np.inf
        return np.asarray(leads.min(axis=1) > self._lead)

    def certificate(self, low: Doubles, high: Doubles, states: Any, successors: Any) -> Certificate:
        fingerprints = network_fingerprint(self.network), self.machine.fingerprint
        return Certificate(*fingerprints, low, high, states, successors)
