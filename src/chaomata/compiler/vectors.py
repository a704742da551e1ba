"""Write vector code as Python expressions.

Arithmetic on a `Vector` or an `Index` appends an LLVM instruction to the function being written. Python's
own loops and conditions therefore run while writing (they unroll and specialise), and `Code.range`,
`Code.fold` and `Code.when` run in the compiled function.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from llvmlite import ir

from chaomata.compiler.target import Target

FLOAT, INT32, INT64, POINTER = ir.FloatType(), ir.IntType(32), ir.IntType(64), ir.PointerType()


class Code:
    """The body of one function that is being written."""

    def __init__(self, function: ir.Function, target: Target) -> None:
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.lanes, self.registers = target.lanes, target.registers

    @property
    def vector_type(self) -> ir.VectorType:
        return ir.VectorType(FLOAT, self.lanes)

    @contextmanager
    def bundles(self, size: int) -> Iterator[None]:
        """Within this block a vector fills `size` registers, so that their instructions are interleaved.

        A processor looks too few instructions ahead to overlap long chains, such as tanh's, by itself.
        """
        self.lanes *= size
        yield
        self.lanes //= size

    def vector(self, value: Vector | float) -> Vector:
        if isinstance(value, Vector):
            return value
        return Vector(self, ir.Constant(self.vector_type, [float(value)] * self.lanes))

    def index(self, value: Integer) -> Index:
        return value if isinstance(value, Index) else Index(self, INT64(value))

    def splat(self, scalar: ir.Value) -> Vector:
        first = Vector(self, self.builder.insert_element(self.vector_type(ir.Undefined), scalar, INT32(0)))
        return first.shuffle(first, [0] * self.lanes)

    def counting(self, first: Integer) -> Vector:
        """`first`, `first` + 1 and so on, one to a lane."""
        return (
            Vector(self, self.vector_type([float(lane) for lane in range(self.lanes)]))
            + self.index(first).vector()
        )

    @contextmanager
    def _loop(self, count: Integer, carried: list[Vector]) -> Iterator[Index]:
        """A loop of at least one turn. The body replaces the items of `carried` with their next values."""
        builder = self.builder
        entry, body = builder.block, builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        initial = [INT64(0), *(vector.value for vector in carried)]
        phis = [builder.phi(value.type) for value in initial]
        carried[:] = [Vector(self, phi) for phi in phis[1:]]
        yield Index(self, phis[0])
        following = [builder.add(phis[0], INT64(1)), *(vector.value for vector in carried)]
        for phi, first, later in zip(phis, initial, following, strict=True):
            phi.add_incoming(first, entry)
            phi.add_incoming(later, builder.block)
        after = builder.append_basic_block()
        builder.cbranch(builder.icmp_signed("<", following[0], self.index(count).value), body, after)
        builder.position_at_end(after)

    def range(self, count: Integer, unroll: int = 1) -> Iterator[Integer]:
        """Loop over 0 to `count` − 1, with no loop at all if `count` is a constant up to `unroll`."""
        if isinstance(count, int) and count <= unroll:
            yield from range(count)
        else:
            with self.when(self.index(count) > 0), self._loop(count, []) as turn:
                yield turn

    def fold(
        self, count: Integer, step: Callable[[Integer, list[Vector]], list[Vector]], initial: list[Vector]
    ) -> list[Vector]:
        """Apply `step(turn, values)` `count` ≥ 1 times, with the values held in registers."""
        if isinstance(count, int) and count == 1:
            return step(0, initial)
        carried = list(initial)
        with self._loop(count, carried) as turn:
            carried[:] = step(turn, carried)
        return carried

    def when(self, condition: Condition) -> Any:
        """A `with` block that runs only if `condition` holds."""
        return self.builder.if_then(condition.value)

    def either(self, condition: Condition) -> Any:
        """A `with` block that gives two more: one for when `condition` holds, and one for when not."""
        return self.builder.if_else(condition.value)


@dataclass(frozen=True, eq=False)
class Value:
    code: Code
    value: ir.Value


class Condition(Value):
    """A truth value, or one for each lane."""

    def choose(self, yes: Vector | float, no: Vector | float) -> Vector:
        code = self.code
        return Vector(code, code.builder.select(self.value, code.vector(yes).value, code.vector(no).value))

    def any(self) -> Condition:
        """Whether it holds in any lane."""
        builder, bits = self.code.builder, ir.IntType(self.code.lanes)
        return Condition(self.code, builder.icmp_unsigned("!=", builder.bitcast(self.value, bits), bits(0)))


class Number(Value):
    """The operators that vectors and indices share; a subclass says which instruction each one is."""

    def _apply(self, operation: str, left: Any, right: Any) -> Self:
        raise NotImplementedError

    def __add__(self, other: Self | float) -> Self:
        return self._apply("add", self, other)

    def __sub__(self, other: Self | float) -> Self:
        return self._apply("sub", self, other)

    def __rsub__(self, other: float) -> Self:
        return self._apply("sub", other, self)

    def __mul__(self, other: Self | float) -> Self:
        return self._apply("mul", self, other)

    __radd__ = __add__
    __rmul__ = __mul__


class Index(Number):
    """A 64-bit integer."""

    def _apply(self, operation: str, left: Any, right: Any) -> Self:
        if right == (1 if operation == "mul" else 0):
            return left
        code = self.code
        return type(self)(
            code, getattr(code.builder, operation)(code.index(left).value, code.index(right).value)
        )

    def __floordiv__(self, divisor: int) -> Index:
        """Of a number that is not negative."""
        return self._apply("udiv", self, divisor) if divisor > 1 else self

    def __and__(self, mask: Integer) -> Index:
        return Index(self.code, self.code.builder.and_(self.value, self.code.index(mask).value))

    def __gt__(self, other: Integer) -> Condition:
        return Condition(
            self.code, self.code.builder.icmp_signed(">", self.value, self.code.index(other).value)
        )

    def vector(self) -> Vector:
        return self.code.splat(self.code.builder.sitofp(self.value, FLOAT))

    def at_least(self, floor: int) -> Index:
        return Index(self.code, self.code.builder.select((self > floor).value, self.value, INT64(floor)))


Integer = Index | int


class Vector(Number):
    """One register of float32 values. A product and a sum may fuse into one rounding, nothing else."""

    def _apply(self, operation: str, left: Any, right: Any) -> Self:
        code = self.code
        instruction = getattr(code.builder, f"f{operation}")
        return type(self)(
            code, instruction(code.vector(left).value, code.vector(right).value, flags=["contract"])
        )

    def __truediv__(self, other: Vector | float) -> Vector:
        return self._apply("div", self, other)

    def _compare(self, relation: str, other: Vector | float) -> Condition:
        code = self.code
        return Condition(code, code.builder.fcmp_ordered(relation, self.value, code.vector(other).value))

    def __gt__(self, other: Vector | float) -> Condition:
        return self._compare(">", other)

    def __lt__(self, other: Vector | float) -> Condition:
        return self._compare("<", other)

    def equals(self, other: Vector) -> Condition:
        return self._compare("==", other)

    def across(self, join: Callable[[Vector, Vector], Vector]) -> Vector:
        """All lanes joined, in every lane."""
        lanes, result = self.code.lanes, self
        for bit in range(lanes.bit_length() - 1):
            result = join(result, result.shuffle(result, [lane ^ (1 << bit) for lane in range(lanes)]))
        return result

    def shifted(self, bits: int) -> Vector:
        """Each lane's bits, moved left or, if `bits` is negative, moved right and read as an integer."""
        code, integers = self.code, ir.VectorType(INT32, self.code.lanes)
        pattern, distance = code.builder.bitcast(self.value, integers), integers([abs(bits)] * code.lanes)
        if bits < 0:
            return Vector(code, code.builder.sitofp(code.builder.lshr(pattern, distance), code.vector_type))
        return Vector(code, code.builder.bitcast(code.builder.shl(pattern, distance), code.vector_type))

    def fraction(self) -> Vector:
        """m in [1, 2), for a normal number ±2^k m."""
        builder, integers = self.code.builder, ir.VectorType(INT32, self.code.lanes)
        bits = builder.and_(builder.bitcast(self.value, integers), integers([2**23 - 1] * self.code.lanes))
        bits = builder.or_(bits, integers([127 << 23] * self.code.lanes))
        return Vector(self.code, builder.bitcast(bits, self.code.vector_type))

    def sqrt(self) -> Vector:
        builder, kind = self.code.builder, self.code.vector_type
        root = builder.module.declare_intrinsic(
            f"llvm.sqrt.v{kind.count}f32", (), ir.FunctionType(kind, [kind])
        )
        return Vector(self.code, builder.call(root, [self.value]))

    def first(self, count: int) -> Vector:
        """Zeros in all but the first `count` lanes."""
        lanes = self.code.lanes
        chosen = [lane + lanes * (lane >= count) for lane in range(lanes)]
        return self if count == lanes else self.shuffle(self.code.vector(0), chosen)

    def shuffle(self, other: Vector, lanes: Sequence[int]) -> Vector:
        """The given lanes of `self` followed by `other`."""
        mask = ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes))
        return Vector(self.code, self.code.builder.shuffle_vector(self.value, other.value, mask))


@dataclass(frozen=True, eq=False)
class Array(Value):
    """A view of 4-byte items as a matrix. `array[row, column]` is the vector that starts there."""

    row_stride: Integer = 0
    column_stride: Integer = 1
    offset: int = 0

    def rows(self, stride: Integer) -> Array:
        return replace(self, row_stride=stride)

    @cached_property
    def transposed(self) -> Array:
        return replace(self, row_stride=self.column_stride, column_stride=self.row_stride)

    def __add__(self, items: Integer) -> Array:
        if isinstance(items, int):
            return replace(self, offset=self.offset + items)
        return replace(self, value=self.code.builder.gep(self.value, [items.value], source_etype=FLOAT))

    def at(self, row: Integer, column: Integer = 0) -> Array:
        """The view whose first item is at `row`, `column`."""
        view = self
        for position, stride in ((row, self.row_stride), (column, self.column_stride)):
            if position != 0 and stride != 0:
                view += position * stride
        return view

    @property
    def address(self) -> ir.Value:
        if self.offset == 0:
            return self.value
        return self.code.builder.gep(self.value, [INT64(self.offset)], source_etype=FLOAT)

    def __getitem__(self, place: tuple[Integer, Integer]) -> Vector:
        code = self.code
        return Vector(code, code.builder.load(self.at(*place).address, align=4, typ=code.vector_type))

    def __setitem__(self, place: tuple[Integer, Integer], value: Vector | float) -> None:
        self.code.builder.store(self.code.vector(value).value, self.at(*place).address, align=4)

    def broadcast(self, row: Integer, column: Integer) -> Vector:
        """One float32 item, in every lane."""
        return self.code.splat(self.code.builder.load(self.at(row, column).address, align=4, typ=FLOAT))

    def gather(self, stride: int, count: int) -> Vector:
        """`count` items that lie `stride` apart, in the first lanes. The others may hold anything."""
        if stride in (0, 1):
            return self[0, 0] if stride else self.broadcast(0, 0)
        builder, vector = self.code.builder, self.code.vector(0).value
        for lane in range(count):
            item = builder.load((self + lane * stride).address, align=4, typ=FLOAT)
            vector = builder.insert_element(vector, item, INT32(lane))
        return Vector(self.code, vector)

    def scatter(self, stride: int, count: int, vector: Vector) -> None:
        """Write the first `count` lanes `stride` apart, and nothing else."""
        for lanes in [range(count)] if stride == 1 else ([lane] for lane in range(count)):
            self.code.builder.store(
                vector.shuffle(vector, lanes).value, (self + lanes[0] * stride).address, align=4
            )

    def integer(self, row: Integer, column: Integer) -> Index:
        """One int32 item."""
        builder = self.code.builder
        return Index(self.code, builder.sext(builder.load(self.at(row, column).address, typ=INT32), INT64))
