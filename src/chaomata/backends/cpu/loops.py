"""Vector code for a loop of elementwise work. Lanes go along the last axis."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from chaomata.backends.cpu.memory import Place
from chaomata.backends.cpu.schedule import Loop, Store, squeezed
from chaomata.compiler import functions
from chaomata.compiler.vectors import Array, Code, Index, Integer, Vector
from chaomata.graph.access import Access, Shape, compose, whole
from chaomata.graph.terms import Term, ordered

FUNCTIONS: dict[str, Callable[..., Vector]] = {
    **{name: getattr(functions, name) for name in ("tanh", "sigmoid", "relu", "exp", "log", "softplus")},
    **{name: getattr(functions, name) for name in ("sin", "cos", "maximum")},
    "abs": functions.absolute,
    "sqrt": Vector.sqrt,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "select": lambda one, other, yes, no: (one > other).choose(yes, no),
}

Use = tuple[Term, Access]


def _positions(code: Code, shape: Shape) -> Iterator[tuple[Integer, ...]]:
    if not shape:
        yield ()
        return
    for first in code.range(shape[0]):
        for rest in _positions(code, shape[1:]):
            yield first, *rest


def _uses(loop: Loop, order: Access) -> dict[Use, list[Use]]:
    """Each term at each access that the loop needs it, arguments first, with those of its arguments."""
    accesses: dict[Term, dict[Access, None]] = defaultdict(dict)
    for store in loop.stores:
        accesses[store.goal.term][order] = None
    uses = []
    for term in reversed(ordered(accesses, loop.loads)):
        args = () if term in loop.loads else term.args
        for access in accesses[term]:
            inner = (
                compose(access, loop.shape, term.data, term.shape) if args and term.op == "view" else access
            )
            assert inner is not None
            uses.append(((term, access), [(arg, inner) for arg in args]))
            for arg in args:
                accesses[arg][inner] = None
    return dict(reversed(uses))


class _Row:
    """The loop's work on one row."""

    def __init__(
        self, code: Code, loop: Loop, arrays: Mapping[str, Array], row: Integer, symbol: Index
    ) -> None:
        self.code, self.loop, self.symbol = code, loop, symbol
        self.order = whole(loop.shape)
        self.uses = _uses(loop, self.order)
        places = [loop.loads[term] for term, _ in self.uses if term in loop.loads]
        self.starts = {
            place: arrays[place.array].at(row)
            + place.offset
            + (place.by_symbol and symbol.at_least(0) * place.by_symbol)
            for place in dict.fromkeys([*places, *(store.goal.place for store in loop.stores)])
        }

    @staticmethod
    def _item(access: Access, position: tuple[Integer, ...]) -> list[Integer]:
        """Numbers whose sum is the first lane's item."""
        return [
            access.offset,
            *(at * step for at, step in zip(position, access.strides, strict=True) if step),
        ]

    def _at(self, place: Place, access: Access, position: tuple[Integer, ...]) -> Array:
        return sum(self._item(access, position), self.starts[place])  # type: ignore[return-value]

    def _leaf(self, term: Term, access: Access, position: tuple[Integer, ...], valid: int) -> Vector:
        code = self.code
        if term in self.loop.loads:
            return self._at(self.loop.loads[term], access, position).gather(access.strides[-1], valid)
        if term.op == "input":
            item = (
                code.counting(0) * access.strides[-1] + code.index(sum(self._item(access, position))).vector()
            )
            return item.equals(self.symbol.at_least(0).vector()).choose(1, 0)
        return (self.symbol + 1).vector() if term.op == "present" else code.vector(term.data)

    def _write(self, store: Store, position: tuple[Integer, ...], valid: int, value: Vector) -> None:
        access = store.access or squeezed(self.order, self.loop.shape)
        goal, stride = self._at(store.goal.place, access, position), access.strides[-1]
        if stride == 1 and store.goal.adds:
            goal[0, 0] += value.first(valid)
        elif (
            not store.access and len(position) == 1
        ):  # A load that follows at once waits for a partial store.
            goal[0, 0] = value.first(valid)
        else:
            goal.scatter(stride, valid, value + goal.gather(stride, valid) if store.goal.adds else value)

    def _vector(
        self, outer: tuple[Integer, ...], first: int, valid: int, turn: Integer, sums: list[Vector]
    ) -> list[Vector]:
        position, values = (*outer, turn * self.code.lanes + first), {}
        for (term, access), args in self.uses.items():
            if not args:
                values[term, access] = self._leaf(term, access, position, valid)
            else:
                given = [values[arg] for arg in args]
                values[term, access] = given[0] if term.op == "view" else FUNCTIONS[term.op](*given)
        added = []
        for store in self.loop.stores:
            value = values[store.goal.term, self.order]
            if _is_sum(store):
                added.append(value.first(valid))
            else:
                self._write(store, position, valid, value)
        return [total + value for total, value in zip(sums, added, strict=True)]

    def write(self) -> None:
        code, lanes = self.code, self.code.lanes
        sums = list(filter(_is_sum, self.loop.stores))
        pairs, rest = divmod(self.loop.shape[-1], 2 * lanes)
        for outer in _positions(code, self.loop.shape[:-1]):
            for count, first, valid in ((pairs, 0, 2 * lanes), (int(rest > 0), 2 * lanes * pairs, rest)):
                with code.bundles(2 if valid > lanes else 1):
                    step, start = partial(self._vector, outer, first, valid), [code.vector(0)] * len(sums)
                    for store, total in zip(
                        sums, code.fold(count, step, start) if count else (), strict=False
                    ):
                        self._write(store, (*outer, 0), 1, total.across(operator.add))


def _is_sum(store: Store) -> bool:
    """Whether all lanes go to one item."""
    return store.access is not None and not store.access.strides[-1]


def write_loop(code: Code, loop: Loop, arrays: Mapping[str, Array], rows: int) -> None:
    """`arrays["symbols"]`, if there is one, holds each row's symbol."""
    for row in code.range(rows):
        symbol = arrays["symbols"].integer(0, row) if "symbols" in arrays else code.index(0)
        _Row(code, loop, arrays, row, symbol).write()
