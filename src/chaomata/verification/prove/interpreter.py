"""Run a graph on forms. Generators are float32 for speed, and are formed only where items are mixed."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from chaomata.arrays import Floats
from chaomata.graph.structure import Wiring
from chaomata.graph.terms import ELEMENTWISE, Term, ordered
from chaomata.graph.values import compute
from chaomata.verification.prove.forms import FLOOR, RULES, SUMMAND_ERROR, Form, Unbounded, Unknown

ITEM_WORK = 40  # A pass over one number in memory is charged as so many multiplications.
LINE_WORK = 2_000  # So is each line of a matrix, for which NumPy starts a loop.
MOST_GENERATOR_ITEMS = 2**25  # in one level of a tree


def unbounded_operations(wiring: Wiring) -> str:
    """Why no network with this graph can be proved, or ""."""
    used = {term.op for term in ordered(wiring.next.values())}
    lacking = sorted(used & ELEMENTWISE.keys() - RULES.keys())
    return f"the cell uses {' and '.join(lacking)}, for which there is no sound bound" if lacking else ""


def require_room(items: int) -> None:
    if items > 4 * MOST_GENERATOR_ITEMS:
        raise Unbounded("the cell's arrays are too large for their generators to be held")


def spanned(generators: Floats) -> dict[Unknown, Any]:
    """The terms of ε @ generators [row, k, ...]."""
    rows, count, *shape = generators.shape
    radius = np.ones(count, np.float32) @ abs(generators).reshape(rows, count, -1)
    radius = radius.astype(np.float64).reshape(rows, *shape)
    return {Unknown(generators, radius + 1e-30, np.arange(rows)): radius}


def slopes(x: Form, rows: Any) -> dict[Unknown, Any]:
    """What multiplies the generators of each unknown that has some."""
    linked = (key for key in x.terms if key.generators is not None)
    return {key: x.terms[key][rows] / key.radius[key.sources[rows]] for key in linked}


def _is_linked(x: Form) -> bool:
    return any(key.generators is not None for key in x.terms)


def _rest(x: Form) -> Any:
    """The radius of all that has no generators."""
    own = (abs(term) for key, term in x.terms.items() if key.generators is None)
    return sum(own, x.error + np.zeros(x.centre.shape))


class Interpreter:
    """The `apply` of `evaluate`. `count` is the number of generators so far, and `work` is spent on them."""

    def __init__(self, count: int = 0, input_terms: int = 0) -> None:
        self.count, self.input_terms, self.work = count, input_terms, 0

    def __call__(self, term: Term, *args: Form) -> Form:
        if term.op in RULES:
            return RULES[term.op](*args)
        if term.op in ELEMENTWISE:
            raise Unbounded(f"there is no sound bound for {term.op}")
        if not args:
            return Form(compute(term)[None])
        if term.op == "view":
            return self._view(term, *args)
        return self._linear(term, *args) if term.op == "linear" else self._place(term, args)

    def _zeros(self, rows: Any, added: int, items: int) -> Floats:
        require_room(size := len(rows) * (self.count + added) * items)
        self.work += 2 * ITEM_WORK * size
        return np.zeros((len(rows), self.count + added, items), np.float32)

    def _gather(self, x: Form, rows: Any, result: Floats) -> Floats:
        """Add the generators of some rows to `result` [row, k, item]."""
        for key, slope in slopes(x, rows).items():
            base = key.generators[key.sources[rows]]
            # The slopes of saturated units would lead to subnormal numbers, which are slow.
            base *= np.where(abs(slope) > 1e-9, slope, 0)[:, None].astype(np.float32)
            result[:, : base.shape[1]] += base.reshape(*base.shape[:2], -1)
            self.work += LINE_WORK * base.size // base.shape[-1] * (base.ndim > 3)
        return result

    def generators(self, parts: Sequence[Form], rows: Any) -> Floats:
        """[row, k, item] for parts end to end, with a new generator for every item's rest."""
        rests = [_rest(part)[rows].reshape(len(rows), -1) for part in parts]
        items = np.arange(sum(rest.shape[1] for rest in rests))
        result, first = self._zeros(rows, len(items), len(items)), 0
        for part, rest in zip(parts, rests, strict=True):
            self._gather(part, rows, result[..., first : (first := first + rest.shape[1])])
        result[:, self.count + items, items] = np.hstack(rests)
        return result

    def _view(self, term: Term, x: Form) -> Form:
        pick = partial(compute, term)

        def follow(key: Unknown) -> Unknown:
            require_room(len(x.centre) * self.count * term.size)
            return Unknown(pick(key.generators), pick(key.radius), key.sources)

        return x.mapped(pick, follow)

    def _place(self, term: Term, pieces: Sequence[Form]) -> Form:
        centre, low, high, bulk = (
            compute(term, *(getattr(x, name) for x in pieces)) for name in ("centre", "low", "high", "size")
        )
        count = int(compute(term, *(np.ones(arg.shape) for arg in term.args)).max())
        rounding, rows, terms = SUMMAND_ERROR * count * bulk + FLOOR, np.arange(len(centre)), {}
        if any(map(_is_linked, pieces)):
            require_room(len(rows) * self.count * term.size)
            blocks = (
                self._gather(x, rows, self._zeros(rows, 0, arg.size)).reshape(len(rows), -1, *arg.shape)
                for x, arg in zip(pieces, term.args, strict=True)
            )
            terms = spanned(compute(term, *blocks).astype(np.float32))
        error = compute(term, *map(_rest, pieces)) + rounding
        return Form(centre, error, terms, low - rounding, high + rounding, count + 1, bulk)

    def _linear(self, term: Term, matrix: Form, x: Form) -> Form:
        (weights,), (sizes,), depth = matrix.centre, matrix.size, term.args[0].shape[1]
        count = 1 + self.input_terms if term.args[1].op == "input" else depth
        bulk = x.size @ sizes.T
        rounding = SUMMAND_ERROR * count * bulk + FLOOR
        if np.ndim(matrix.radius):
            rounding += x.size @ matrix.radius[0].T
        centre, radius = (x.high + x.low) / 2 @ weights.T, (x.high - x.low) / 2 @ sizes.T + rounding
        if not _is_linked(x):
            return Form(centre, radius, count=count + 1, bulk=bulk)
        if (generators := x.generators) is None:
            generators = self.generators([x], np.arange(len(centre)))
            self.count = generators.shape[1]
        require_room(len(centre) * self.count * term.size)
        moved = generators.reshape(-1, depth) @ weights.T.astype(np.float32)
        self.work += moved.size * (depth + 4 * ITEM_WORK)
        terms = spanned(moved.reshape(len(centre), -1, *term.shape))
        return Form(x.centre @ weights.T, rounding, terms, centre - radius, centre + radius, count + 1, bulk)
