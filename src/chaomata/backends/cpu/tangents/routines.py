"""Vector code for a state and its perturbations, as writers for `routines.compiled`."""

from functools import reduce
from operator import add
from typing import Any

from chaomata.backends.cpu.layout import Shape
from chaomata.backends.cpu.passes import parameter
from chaomata.compiler.products import multiply, multiply_transposed
from chaomata.compiler.vectors import Array, Code, Index, Integer, Vector

BLOCK = 16  # rows whose overlaps are taken together; a whole number of vectors on any processor


def advance(
    code: Code, shape: Shape, weights: Array, stack: Array, scratch: Array, slopes: Array, symbol: Index
) -> None:
    """One step of the state in row 0 of `stack`, and of the perturbations in its other rows.

    One product serves them all, so the weights are read once. The cell's own derivatives come from its
    backward step on unit errors, and the sum of their squares is left in `slopes`.
    """
    cell, width = shape.cell, shape.width
    stack, scratch = stack.rows(shape.state_stride), scratch.rows(shape.saved_stride)
    matrix, inputs, input_bias, feedback_bias = (
        parameter(shape, weights, name)
        for name in ("feedback_weights", "input_weights", "input_bias", "feedback_bias")
    )

    def store(row: Integer, column: Integer, value: Vector) -> None:
        scratch[row, column] = value

    multiply(code, stack, matrix, shape.rows, shape.gates_width, shape.hidden_size, store)
    for vector in code.range(width // shape.lanes):
        gates, parts = (
            [vector * shape.lanes + block * width for block in range(count)]
            for count in (cell.GATES, cell.PARTS)
        )
        old = [stack[0, at] for at in parts]
        new, saved = cell.forward(
            [inputs[symbol, at] + input_bias[0, at] for at in gates],
            [scratch[0, at] + feedback_bias[0, at] for at in gates],
            old,
        )
        derivatives = []
        for part, at in enumerate(parts):
            probe = [code.vector(other == part) for other in range(cell.PARTS)]
            _, feedback, direct = cell.backward(saved, old, probe)
            derivatives.append([*feedback, *direct])
            stack[0, at], slopes[0, at] = new[part], _dot(derivatives[-1], derivatives[-1])
        for row in code.range(shape.rows - 1):
            changes = [*(scratch[row + 1, at] for at in gates), *(stack[row + 1, at] for at in parts)]
            for at, factors in zip(parts, derivatives, strict=True):
                stack[row + 1, at] = _dot(factors, changes)


def _dot(factors: list[Any], values: list[Any]) -> Vector:
    """A factor of None is 0."""
    return reduce(add, (one * other for one, other in zip(factors, values, strict=True) if one is not None))


def remove_overlaps(
    code: Code, shape: Shape, vectors: Array, overlaps: Array, row: Index, blocks: Index
) -> None:
    """Subtract from `vectors[row]` its projection on the orthonormal rows before it (`blocks` blocks)."""
    vectors, size = vectors.rows(shape.state_stride), shape.cell.PARTS * shape.width
    vector = vectors.at(row)
    for block in code.range(blocks):
        goal = overlaps + block * BLOCK

        def store(_: Integer, column: Integer, value: Vector, goal: Array = goal) -> None:
            goal[0, column] = value

        multiply_transposed(code, vector, vectors.at(block * BLOCK), 1, BLOCK, size, store)

    def subtract(_: Integer, column: Integer, value: Vector) -> None:
        vector[0, column] -= value

    multiply(code, overlaps, vectors, 1, size, row, subtract)
