"""Muon's orthogonalisation of an update, as a writer for `routines.compiled`."""

from chaomata.backends.cpu.layout import Shape
from chaomata.backends.cpu.memory import padded, skewed
from chaomata.compiler.products import multiply, multiply_symmetric, transpose
from chaomata.compiler.vectors import Array, Code, Index, Integer, Vector

A, B, C = 3.4445, -4.7750, 2.0315  # PyTorch's


def _sides(shape: Shape, name: str) -> list[int]:
    """The matrix's shorter and longer side, in whole vectors."""
    return sorted(padded(side, shape.lanes) for side in shape.layout.weights.held[name].shape)


def workspace_size(shape: Shape) -> int:
    sides = (_sides(shape, name) for name in shape.orthogonal)
    return max((2 * (short + long) * skewed(short) for short, long in sides), default=0)


def _iterate(code: Code, x: Array, work: Array, short: int, long: int) -> None:
    """X ← X (a + b G + c G²) with G = XᵀX, for X [long, short]."""
    gram, factor, result = (work.at(part * short) for part in range(3))

    def polynomial(row: Integer, column: Integer, value: Vector) -> Vector:
        diagonal = code.counting(column).equals(code.index(row).vector()).choose(A, 0)
        return diagonal + B * gram[row, column] + C * value

    def keep(row: Integer, column: Integer, value: Vector) -> None:
        result[row, column] = value

    multiply_symmetric(code, x, short, long, gram, lambda row, column, value: value)
    multiply_symmetric(code, gram, short, short, factor, polynomial)
    multiply(code, x, factor, long, short, short, keep)
    _copy(code, result, long, short, x)


def _copy(code: Code, source: Array, rows: int, columns: int, goal: Array) -> None:
    for row in code.range(rows):
        for vector in code.range(columns // code.lanes):
            goal[row, vector * code.lanes] = source[row, vector * code.lanes]


def orthogonalize(code: Code, shape: Shape, gradient: Array, workspace: Array, steps: Index) -> None:
    """Take Newton–Schulz steps on each of Muon's matrices, which must have a Frobenius norm of at most 1."""
    weights = shape.layout.weights
    for name in sorted(shape.orthogonal):
        block, (columns, rows) = weights.blocks[weights.held[name]], weights.held[name].shape
        (short, long), width = _sides(shape, name), padded(columns, code.lanes)
        stored, x = (gradient + block.start).rows(block.stride), workspace.rows(skewed(short))
        for row in code.range(long):
            for vector in code.range(short // code.lanes):
                x[row, vector * code.lanes] = 0
        if is_wide := rows < columns:
            transpose(code, stored, rows, width, x)
        else:
            _copy(code, stored, rows, width, x)
        for _ in code.range(steps):
            _iterate(code, x, x.at(long), short, long)
        if is_wide:
            transpose(code, x, long, short, turned := x.at(long).rows(long))
        _copy(code, turned if is_wide else x, rows, width, stored)
