"""The flat array of a network's weights, and of all that is computed from them alone.

It holds the parameters, then derived terms such as exp(A), then constants and transposed copies. A gradient
has the first two parts. A matrix [m, k] lies transposed, as k rows padded with zeros to whole vectors.
Padding stays zero through training, since its error is zero.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from chaomata.arrays import Floats
from chaomata.backends.cpu.memory import Place, Record, padded, skewed, zeros
from chaomata.backends.cpu.schedule import Goal, Product, Program, schedule
from chaomata.graph import derivatives
from chaomata.graph.access import Access, repeats, strided, whole
from chaomata.graph.structure import Wiring
from chaomata.graph.terms import Term, base_of, ordered, place, view


class Block(NamedTuple):
    start: int
    stop: int
    stride: int = 0
    """Between a matrix's rows; 0 for anything else."""

    def access(self, term: Term) -> Access:
        """Of the term's items, from `start`."""
        if not self.stride:
            return whole(term.shape)
        return Access(0, (int(term.shape[0] > 1), self.stride * (term.shape[1] > 1)))


def _rearranges(view: Term, source: Term) -> bool:
    return view.args[0] is source and view.size == source.size and not repeats(view.data, view.shape)


class Weights:
    """`roots` are all that will be computed, with each product's matrix wrapped in a term "matrix"."""

    def __init__(self, wiring: Wiring, roots: Sequence[Term], lanes: int, many_rows: bool) -> None:
        self.record, self.many_rows = Record("weights", lanes), many_rows
        terms = ordered(roots)
        users = Counter([*roots, *(arg for term in terms for arg in term.args)])
        direct = [arg for term in terms if not term.is_static for arg in term.args]
        needed = dict.fromkeys(base_of(term) for term in [*direct, *roots] if term.is_static)
        self.held = dict(sorted(wiring.weights.items(), key=lambda item: wiring.roles[item[0]] != "feedback"))
        """What each parameter is stored as: itself, or the matrix that is its only use."""
        for matrix in (term for term in needed if term.op == "matrix"):
            (inner,), source = matrix.args, base_of(matrix.args[0])
            is_sole = source.op == "parameter" and users[source] == users[inner] == 1
            if is_sole and (inner is source or _rearranges(inner, source)):
                self.held[source.data] = matrix
        self.blocks = {term: self._take(term) for term in self.held.values()}
        self.size = self.record.size
        self.derived = [term for term in needed if term.args and term not in self.blocks]
        self.blocks |= {term: self._take(term) for term in self.derived}
        self.gradient_size = self.record.size
        self.constants: dict[Term, Place] = {}
        self.mirrors: dict[Term, Block] = {}
        """Untransposed copies, which the backward pass of many rows reads."""
        goals = [Goal(self.place(term), self._stored(term)) for term in self.derived]
        self.prepare = self._static(goals, {term: self.place(term) for term in self.held.values()})

    def _take(self, term: Term) -> Block:
        if term.op != "matrix":
            return Block(self.record.take(term.size).offset, self.record.size)
        return self._rows(*reversed(term.shape))

    def _rows(self, rows: int, columns: int) -> Block:
        stride = padded(columns, self.record.lanes)
        stride = skewed(stride) if self.many_rows else stride
        return Block(self.record.take(rows * stride).offset, self.record.size, stride)

    def _stored(self, term: Term) -> Term:
        block = self.blocks[term]
        return (
            place((block.stop - block.start,), [(term.args[0], block.access(term))]) if block.stride else term
        )

    def place(self, term: Term, array: str = "weights") -> Place:
        return Place(array, self.blocks[term].start)

    def _static(
        self, goals: Sequence[Goal], known: Mapping[Term, Place], scratch: Record | None = None
    ) -> Program:
        for term in ordered([goal.term for goal in goals], known):
            if term.op == "constant" and term not in self.constants:
                self.constants[term] = self.record.take(term.size)
        return schedule(goals, {**self.constants, **known}, scratch or self.record)

    def program(
        self, goals: Sequence[Goal], known: Mapping[Term, Place], scratch: Record | None = None
    ) -> Program:
        """`schedule`, with the weights known. It may make the array longer."""
        program = self._static(goals, {**{term: self.place(term) for term in self.blocks}, **known}, scratch)
        for term in (item.goal.term for item in program if isinstance(item, Product)):
            if term.op == "back" and self.many_rows and (matrix := term.args[0]) not in self.mirrors:
                self.mirrors[matrix] = self._rows(padded(matrix.shape[0], self.record.lanes), matrix.shape[1])
        return program

    def learned(self, frozen: Collection[str]) -> list[Term]:
        """The blocks that have a gradient."""
        return [
            block
            for block in self.blocks
            if any(term.op == "parameter" and term.data not in frozen for term in ordered([block]))
        ]

    def pull(self, frozen: Collection[str]) -> Program:
        """It adds the gradients of the derived terms to those of the parameters."""
        known, seeds = {}, []
        for term in self.derived:
            block = self.blocks[term]
            known[error := Term("error", (block.stop - block.start,))] = self.place(term, "gradient")
            seeds.append(
                (term.args[0] if block.stride else term, view(error, term.shape, block.access(term)))
            )
        found = derivatives.errors(seeds, [term for term in self.learned(frozen) if term.op == "parameter"])
        return self.program(
            [Goal(self.place(term, "gradient"), error, True) for term, error in found.items()], known
        )

    def _views(self, flat: Floats, name: str, array: Any) -> tuple[Any, Any]:
        """A parameter within `flat`, and its own contiguous array in the same order."""
        term = self.held[name]
        block = self.blocks[term]
        if block.stride and term.args[0].op == "view":
            array = strided(array, array.ndim, term.args[0].data, term.shape)
        return strided(flat[block.start :], 1, block.access(term), term.shape), array

    def pack(self, weights: Mapping[str, Any]) -> Floats:
        """The flat array for a `state_dict`, before it is prepared."""
        flat = zeros(self.record.size)
        for name in self.held:
            inside, own = self._views(flat, name, np.asarray(weights[name], order="C"))
            inside[...] = own
        for term, (_, offset, _) in self.constants.items():
            flat[offset : offset + term.size] = term.data.ravel()
        return flat

    def unpack(self, flat: Floats) -> dict[str, Floats]:
        """Copies of the parameters, by their names in a `state_dict`."""
        weights = {}
        for name, term in self.held.items():
            weights[name] = np.empty(base_of(term.args[0] if term.args else term).shape, np.float32)
            inside, own = self._views(flat, name, weights[name])
            own[...] = inside
        return weights
