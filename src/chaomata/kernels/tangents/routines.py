"""Vector code for many errors on one trajectory, as writers for `routines.compiled`. `shape.rows` counts them."""

from chaomata.kernels import passes
from chaomata.kernels.layout import Shape
from chaomata.kernels.products import multiply, multiply_transposed
from chaomata.kernels.vectors import Array, Code, Index, Integer, Vector

BLOCK = 16  # rows whose overlaps with a vector are taken together; a whole number of vectors on any processor


def pull_back(
    code: Code,
    shape: Shape,
    weights: Array,
    mirror: Array,
    states: Array,
    saved: Array,
    errors: Array,
    scratch: Array,
    stop: Index,
    steps: Index,
) -> None:
    """Carry every row of `errors` back through the `steps` steps before step `stop` of one word."""
    for turn in code.range(steps):
        step = stop - 1 - turn
        passes.step_backward(
            code,
            shape,
            weights,
            mirror,
            states + step * shape.state_stride,
            saved + step * shape.saved_stride,
            errors.rows(shape.state_stride),
            scratch.rows(shape.saved_stride),
        )


def remove_overlaps(
    code: Code, shape: Shape, errors: Array, overlaps: Array, row: Index, blocks: Index
) -> None:
    """Subtract from `errors[row]` its projection on the orthonormal rows before it, which fill `blocks` blocks."""
    errors, size = errors.rows(shape.state_stride), shape.cell.PARTS * shape.width
    vector = errors.at(row)
    for block in code.range(blocks):
        goal = overlaps + block * BLOCK

        def store(_: Integer, column: Integer, value: Vector, goal: Array = goal) -> None:
            goal[0, column] = value

        multiply_transposed(code, vector, errors.at(block * BLOCK), 1, BLOCK, size, store)

    def subtract(_: Integer, column: Integer, value: Vector) -> None:
        vector[0, column] -= value

    multiply(code, overlaps, errors, 1, size, row, subtract)
