"""The terms of a graph. Arithmetic on them builds more, with NumPy's rules for shapes.

| Operation | Arguments | `data` | Value |
|---|---|---|---|
| `input`, `state`, `parameter` | | The name | Given from outside |
| `number` | | A float32 | That number in every item |
| `constant` | | An array | |
| `view` | a | An `Access` | Items of a: a slice, a transpose, a broadcast or a new shape |
| `place` | any number | An `Access` for each | Zeros with each added at its places: sums and concatenations |
| `linear` | W [m, k], v [..., k] | | v Wᵀ, where W is static |
| `select` | a, b, yes, no | | yes where a > b, and no elsewhere |
| The rest of `ELEMENTWISE` | All of the result's shape | | As NumPy's |
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from math import prod
from numbers import Integral
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from chaomata.errors import SettingError
from chaomata.graph.access import Access, Shape, access_of, compose, is_valid, probe, whole

ELEMENTWISE = {
    **dict.fromkeys(("tanh", "sigmoid", "relu", "exp", "log", "softplus", "sqrt", "abs", "sin", "cos"), 1),
    **dict.fromkeys(("add", "subtract", "multiply", "divide", "maximum"), 2),
    "select": 4,
}
"""Each with the number of its arguments."""

_serials = itertools.count()


def _refuse(message: str) -> Callable[..., NoReturn]:
    def method(*_: Any, **__: Any) -> NoReturn:
        raise SettingError(message)

    return method


_UNKNOWN = "A step is traced once, before any value is known."


class Term:
    """An array within one word's step. It has a shape, but no value."""

    __slots__ = ("args", "data", "is_static", "op", "serial", "shape")
    __array_ufunc__ = None  # So NumPy leaves `array + term` to the term.

    def __init__(self, op: str, shape: Shape, args: Sequence[Term] = (), data: Any = None) -> None:
        self.op, self.shape, self.args, self.data, self.serial = op, shape, tuple(args), data, next(_serials)
        self.is_static: bool = (
            all(arg.is_static for arg in args) if args else op in ("parameter", "number", "constant")
        )
        """Whether it is the same for every word and step."""

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return f"<traced {self.op} of shape {self.shape}>"

    def __len__(self) -> int:
        return len(probe(self.shape))

    def __iter__(self) -> Iterator[Term]:
        return (self[index] for index in range(len(self)))

    def _viewed(self, change: Callable[[Any], Any]) -> Term:
        changed = change(base := probe(self.shape))
        if not changed.size:
            raise SettingError(f"That part of an array of shape {self.shape} is empty.")
        return view(self, changed.shape, access_of(changed, base))

    def __getitem__(self, index: Any) -> Term:
        parts = index if isinstance(index, tuple) else (index,)
        for part in parts:
            if isinstance(part, bool) or not (
                part is None or part is ... or isinstance(part, Integral | slice)
            ):
                raise SettingError(
                    "An index is a whole number, a slice, None or `...`. To choose by a value, multiply by "
                    "a matrix or use ops.where."
                )
        return self._viewed(lambda base: base[parts if ... in parts else (*parts, ...)])

    def reshape(self, *shape: Any) -> Term:
        return self._viewed(lambda base: base.reshape(*shape))

    def transpose(self, *axes: Any) -> Term:
        return self._viewed(lambda base: base.transpose(*axes))

    def swapaxes(self, first: int, second: int) -> Term:
        return self._viewed(lambda base: base.swapaxes(first, second))

    @property
    def T(self) -> Term:
        return self.transpose()

    def expanded(self, shape: Shape) -> Term:
        return self if shape == self.shape else self._viewed(lambda base: np.broadcast_to(base, shape))

    def sum(self, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Term:
        axes = range(self.ndim) if axis is None else normalize_axis_tuple(axis, self.ndim)
        kept = tuple(1 if index in axes else size for index, size in enumerate(self.shape))
        shape = kept if keepdims else tuple(size for index, size in enumerate(kept) if index not in axes)
        return place(shape, [(self, whole(kept))])

    def mean(self, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Term:
        total = self.sum(axis, keepdims)
        return total / (self.size // total.size)

    def __add__(self, other: Any) -> Term:
        return elementwise("add", self, other)

    def __radd__(self, other: Any) -> Term:
        return elementwise("add", other, self)

    def __sub__(self, other: Any) -> Term:
        return elementwise("subtract", self, other)

    def __rsub__(self, other: Any) -> Term:
        return elementwise("subtract", other, self)

    def __mul__(self, other: Any) -> Term:
        return elementwise("multiply", self, other)

    def __rmul__(self, other: Any) -> Term:
        return elementwise("multiply", other, self)

    def __truediv__(self, other: Any) -> Term:
        return elementwise("divide", self, other)

    def __rtruediv__(self, other: Any) -> Term:
        return elementwise("divide", other, self)

    def __matmul__(self, other: Any) -> Term:
        return matmul(self, as_term(other))

    def __rmatmul__(self, other: Any) -> Term:
        return matmul(as_term(other), self)

    def __neg__(self) -> Term:
        return self * -1

    def __pos__(self) -> Term:
        return self

    def __abs__(self) -> Term:
        return elementwise("abs", self)

    def __pow__(self, power: Any) -> Term:
        power = as_term(power)
        if power.op == "number" and power.data % 1 == 0.5 and abs(power.data) < 16:
            result = self ** int(abs(power.data)) * elementwise("sqrt", self) * number(1, power.shape)
            return 1 / result if power.data < 0 else result
        if power.op not in ("number", "constant") or np.any(power.data % 1):
            return elementwise("exp", power * elementwise("log", self))
        counts = np.broadcast_to(power.data, power.shape)
        return _whole_power(self, counts.clip(0)) / _whole_power(self, (-counts).clip(0))

    def __rpow__(self, base: Any) -> Term:
        if np.any(as_term(base).data <= 0):
            raise SettingError("A traced exponent needs a positive base. For a sign, use ops.where.")
        return elementwise("exp", self * elementwise("log", base))

    def __gt__(self, other: Any) -> Term:
        return elementwise("select", self, other, 1, 0)

    def __lt__(self, other: Any) -> Term:
        return elementwise("select", other, self, 1, 0)

    def __ge__(self, other: Any) -> Term:
        return elementwise("select", other, self, 0, 1)

    def __le__(self, other: Any) -> Term:
        return elementwise("select", self, other, 0, 1)

    # Terms are keys by identity, which never calls these. Python's own would make `x == 0` silently false.
    __hash__ = object.__hash__
    __eq__ = __ne__ = _refuse("Values cannot be tested with == or !=. Compare them with <, <=, > or >=.")
    __bool__ = _refuse(f"{_UNKNOWN} So `if`, `and`, `or`, `max` and `min` cannot use one: use ops.where.")
    __float__ = __int__ = __index__ = __array__ = _refuse(
        f"{_UNKNOWN} So use the functions of chaomata.ops, not those of Python, NumPy or PyTorch."
    )
    __and__ = __or__ = __xor__ = __invert__ = __rand__ = __ror__ = __rxor__ = _refuse(
        "A comparison gives 1 or 0. So write a * b for a & b, ops.maximum(a, b) for a | b, and 1 - a for ~a."
    )
    __setitem__ = _refuse("Arrays cannot be changed in place. Build a new one with ops.concatenate.")


def number(value: float, shape: Shape = ()) -> Term:
    return Term("number", shape, data=float(np.float32(value)))


def is_number(term: Term, value: float) -> bool:
    return term.op == "number" and term.data == value


def as_term(value: Any) -> Term:
    if isinstance(value, Term):
        return value
    if (array := np.asarray(value)).dtype.kind not in "biuf" or not array.size:
        raise SettingError(f"A step works on numbers and arrays of them, and this is {value!r:.60}.")
    if not (abs(array.astype(float)) <= np.finfo(np.float32).max).all():
        raise SettingError("A constant must be finite in float32. For a mask, use a number such as -1e9.")
    if (array == array.flat[0]).all():
        return number(array.flat[0], array.shape)
    return Term("constant", array.shape, data=array.astype(np.float32, order="C"))


def elementwise(op: str, *values: Any) -> Term:
    args = [as_term(value) for value in values]
    try:
        shape = np.broadcast_shapes(*(arg.shape for arg in args))
    except ValueError:
        shapes = " and ".join(str(arg.shape) for arg in args if arg.shape)
        raise SettingError(f"Cannot {op} arrays of the shapes {shapes}.") from None
    args = [arg.expanded(shape) for arg in args]
    neutral = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}.get(op)
    if neutral is not None and is_number(args[1], neutral):
        return args[0]
    if op in ("add", "multiply") and is_number(args[0], op == "multiply"):
        return args[1]
    return Term(op, shape, args)


def _whole_power(base: Term, counts: Any) -> Term:
    """By squaring, which holds for a base of any sign."""
    if not counts.any():
        return number(1, np.broadcast_shapes(base.shape, counts.shape))
    odd = counts % 2
    factor = base if odd.all() else elementwise("select", odd, 0, base, 1) if odd.any() else 1
    return _whole_power(base * base, counts // 2) * factor


def view(term: Term, shape: Shape, access: Access) -> Term:
    if term.op == "number":
        return number(term.data, shape)
    if term.op == "view":
        joined = compose(access, shape, term.data, term.shape)
        if joined is not None and is_valid(joined, shape, term.args[0].size):
            term, access = term.args[0], joined
    return term if shape == term.shape and access == whole(shape) else Term("view", shape, [term], access)


def base_of(term: Term) -> Term:
    """What it is a view of, or itself."""
    while term.op == "view":
        term = term.args[0]
    return term


def place(shape: Shape, pieces: Sequence[tuple[Term, Access]]) -> Term:
    (first, access), *others = pieces
    if not others and first.size == prod(shape) and access == whole(first.shape):
        return first.reshape(shape)
    return Term("place", shape, [term for term, _ in pieces], tuple(access for _, access in pieces))


def pieces_of(term: Term) -> list[tuple[Term, Access]]:
    """`term` as the arguments of a `place`."""
    return list(zip(term.args, term.data, strict=True)) if term.op == "place" else [(term, whole(term.shape))]


def concatenate(terms: Sequence[Term], axis: int) -> Term:
    axis = normalize_axis_index(axis, terms[0].ndim)
    if len({(term.ndim, term.shape[:axis], term.shape[axis + 1 :]) for term in terms}) > 1:
        raise SettingError(f"Cannot join the shapes {', '.join(str(x.shape) for x in terms)} on axis {axis}.")
    stops = list(itertools.accumulate(term.shape[axis] for term in terms))
    base = probe((*terms[0].shape[:axis], stops[-1], *terms[0].shape[axis + 1 :]))
    parts = np.split(base, stops[:-1], axis)
    return place(base.shape, [(term, access_of(part, base)) for term, part in zip(terms, parts, strict=True)])


def linear(matrix: Term, operand: Term) -> Term:
    return Term("linear", (*operand.shape[:-1], matrix.shape[0]), (matrix, operand))


def matmul(left: Term, right: Term) -> Term:
    """NumPy's `@`."""
    if not (left.ndim and right.ndim and left.shape[-1] == right.shape[-min(2, right.ndim)]):
        raise SettingError(f"Cannot take the matrix product of the shapes {left.shape} and {right.shape}.")
    if left.is_static and left.ndim >= 2 and right.ndim == 1:
        return linear(left.reshape(-1, left.shape[-1]), right).reshape(left.shape[:-1])
    if right.is_static and right.ndim == 2:
        return linear(right.T, left)
    if left.is_static and left.ndim == 2:
        return linear(left, right.swapaxes(-1, -2)).swapaxes(-1, -2)
    if right.ndim == 1:
        return (left * right).sum(-1)
    return (left[..., None] * (right if left.ndim == 1 else right[..., None, :, :])).sum(-2)


def ordered(roots: Iterable[Term], known: Container[Term] = ()) -> list[Term]:
    """All that `roots` need, arguments first. The search does not go behind terms that are `known`."""
    found, waiting = set(), list(roots)
    while waiting:
        if (term := waiting.pop()) not in found:
            found.add(term)
            waiting += () if term in known else term.args
    return sorted(found, key=lambda term: term.serial)


def evaluate(roots: Iterable[Term], known: Mapping[Term, Any], apply: Callable[..., Any]) -> dict[Term, Any]:
    """`known`, and the value of all else that `roots` need: `apply(term, *values of its arguments)`."""
    values = dict(known)
    for term in ordered(roots, known):
        if term not in values:
            values[term] = apply(term, *(values[arg] for arg in term.args))
    return values


def rebuilt(term: Term, *args: Term) -> Term:
    """`term` with other arguments. As the `apply` of `evaluate`, it substitutes terms for terms."""
    if all(new is old for new, old in zip(args, term.args, strict=True)):
        return term
    if term.op == "view":
        return view(args[0], term.shape, term.data)
    return (
        elementwise(term.op, *args) if term.op in ELEMENTWISE else Term(term.op, term.shape, args, term.data)
    )
