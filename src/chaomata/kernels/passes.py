"""The forward and backward passes through time, for any cell, as writers for `routines.compiled`.

Arrays, all laid out by `Shape`:

- `weights`, `gradient`: the flat parameters; `mirror`: their transposed copies.
- `symbols[t, row]` (int32): the input of step t, which leads from `states[t]` to `states[t + 1]`.
- `saved[t, row]`: the cell's values at step t. The backward pass replaces them with the feedback errors.
- `outputs[t, row]`: the readout of `states[t + 1]`. The loss replaces it with its error.
- `errors[row]`: the loss's gradient at the state that the backward pass has reached.
"""

from collections.abc import Iterator

from chaomata.kernels.layout import Shape
from chaomata.kernels.products import Finish, multiply, multiply_transposed, transpose
from chaomata.kernels.vectors import Array, Code, Index, Integer, Vector


def parameter(shape: Shape, flat: Array, name: str) -> Array:
    block = shape.blocks[name]
    return (flat + block.start).rows(block.stride)


def at_step(shape: Shape, array: Array, stride: int, step: Integer) -> Array:
    """The [row, item] matrix of one step of a [step, row, item] array."""
    return (array + step * (shape.rows * stride)).rows(stride)


def _gather(shape: Shape, array: Array, count: int) -> list[Vector]:
    return [array[0, part * shape.width] for part in range(count)]


def _scatter(shape: Shape, array: Array, values: list[Vector]) -> None:
    for part, value in enumerate(values):
        array[0, part * shape.width] = value


def _summed(first: list[Vector], second: list[Vector]) -> list[Vector]:
    return [one + other for one, other in zip(first, second, strict=True)]


def _columns(code: Code, shape: Shape) -> Iterator[Integer]:
    for vector in code.range(shape.width // shape.lanes, unroll=2):
        yield vector * shape.lanes


def _adding(array: Array) -> Finish:
    def finish(row: Integer, column: Integer, value: Vector) -> None:
        array[row, column] += value

    return finish


def _storing(array: Array) -> Finish:
    return lambda row, column, value: array.__setitem__((row, column), value)


def step_forward(
    code: Code, shape: Shape, weights: Array, symbols: Array, before: Array, after: Array, saved: Array
) -> None:
    """One step of every row. `after` may be `before`."""
    cell, gates = shape.cell, shape.cell.GATES
    feedback_weights = parameter(shape, weights, "feedback_weights")
    multiply(
        code,
        before,
        feedback_weights,
        shape.rows,
        shape.gates_width,
        shape.hidden_size,
        _storing(saved),
        shape.ordered,
    )
    for row in code.range(shape.rows):
        symbol = symbols.integer(0, row)
        inputs = parameter(shape, weights, "input_weights").at(symbol.at_least(0) if shape.ragged else symbol)
        for column in _columns(code, shape):
            drive = _gather(shape, inputs + column, gates)
            feedback = _gather(shape, saved.at(row, column), gates)
            if shape.bias:
                drive = _summed(
                    drive, _gather(shape, parameter(shape, weights, "input_bias") + column, gates)
                )
                feedback = _summed(
                    feedback, _gather(shape, parameter(shape, weights, "feedback_bias") + column, gates)
                )
            old = _gather(shape, before.at(row, column), cell.PARTS)
            new, kept = cell.forward(drive, feedback, old)
            if shape.noisy:
                new = [new[0] + after[row, column], *new[1:]]
            if shape.ragged:
                new = [(symbol > -1).choose(*pair) for pair in zip(new, old, strict=True)]
            _scatter(shape, saved.at(row, column), kept)
            _scatter(shape, after.at(row, column), new)


def forward(
    code: Code,
    shape: Shape,
    weights: Array,
    symbols: Array,
    states: Array,
    saved: Array,
    steps: Index,
    record: Index,
) -> None:
    """Run `steps` steps. With `record` 0 in place of 1, every step overwrites `states[0]` and `saved[0]`."""
    for step in code.range(steps):
        slot = step * record
        before, after = (at_step(shape, states, shape.state_stride, slot + later) for later in (0, record))
        kept = at_step(shape, saved, shape.saved_stride, slot)
        step_forward(code, shape, weights, symbols + step * shape.rows, before, after, kept)


def read_out(code: Code, shape: Shape, weights: Array, states: Array, outputs: Array, steps: Index) -> None:
    """outputs[t] = W_out h[t] + b_out, for the first `steps` steps of both arrays."""
    matrix, bias = (parameter(shape, weights, name) for name in ("readout_weights", "readout_bias"))
    for step in code.range(steps):
        result = at_step(shape, outputs, shape.output_stride, step)

        def finish(row: Integer, column: Integer, value: Vector, result: Array = result) -> None:
            result[row, column] = value + bias[0, column]

        hidden = at_step(shape, states, shape.state_stride, step)
        multiply(code, hidden, matrix, shape.rows, shape.n_outputs, shape.hidden_size, finish, shape.ordered)


def reflect(code: Code, shape: Shape, weights: Array, mirror: Array) -> None:
    """Bring `mirror` up to date with `weights`."""
    for name, block in shape.mirror.items():
        copy = (mirror + block.start).rows(block.stride)
        transpose(code, parameter(shape, weights, name), shape.hidden_size, block.rows, copy)


def _pull_back(
    code: Code,
    shape: Shape,
    weights: Array,
    mirror: Array,
    name: str,
    errors: Array,
    depth: int,
    finish: Finish,
) -> None:
    """The error at h, given `errors` at the `depth` results of the matrix `name`."""
    if block := shape.mirror.get(name):
        matrix = (mirror + block.start).rows(block.stride)
        multiply(code, errors, matrix, shape.rows, shape.hidden_size, depth, finish)
    else:
        multiply_transposed(
            code, errors, parameter(shape, weights, name), shape.rows, shape.hidden_size, depth, finish
        )


def step_backward(
    code: Code,
    shape: Shape,
    weights: Array,
    mirror: Array,
    before: Array,
    saved: Array,
    errors: Array,
    feedback_errors: Array,
    learning: tuple[Array, Array] | None = None,
) -> None:
    """Carry `errors` from the state after a step to the state `before` it.

    `feedback_errors` may be `saved`. Giving `before` and `saved` a row stride of 0 sends many errors back
    along one trajectory. `learning` = (symbols, gradient) sums the inputs' and biases' gradients too.
    """
    cell = shape.cell
    for row in code.range(shape.rows):
        symbol = learning[0].integer(0, row) if learning else code.index(0)
        for column in _columns(code, shape):
            error = _gather(shape, errors.at(row, column), cell.PARTS)
            if shape.ragged:
                error = [(symbol > -1).choose(part, 0) for part in error]
            kept, old = (
                _gather(shape, saved.at(row, column), cell.SAVED),
                _gather(shape, before.at(row, column), cell.PARTS),
            )
            drive, feedback, direct = cell.backward(kept, old, error)
            _scatter(shape, feedback_errors.at(row, column), feedback)
            for part, value in enumerate(direct):
                if value is not None:
                    errors[row, column + part * shape.width] = value
            if learning:
                sums: list[tuple[str, Integer, list[Vector]]]
                sums = [("input_weights", symbol.at_least(0) if shape.ragged else symbol, drive)]
                if shape.bias:
                    sums += [("input_bias", 0, drive), ("feedback_bias", 0, feedback)]
                for name, line, values in sums:
                    total = parameter(shape, learning[1], name).at(line, column)
                    _scatter(shape, total, _summed(_gather(shape, total, cell.GATES), values))
    finish = _storing(errors) if direct[0] is None else _adding(errors)
    _pull_back(code, shape, weights, mirror, "feedback_weights", feedback_errors, shape.gates_width, finish)


def backward(
    code: Code,
    shape: Shape,
    weights: Array,
    mirror: Array,
    gradient: Array,
    symbols: Array,
    states: Array,
    saved: Array,
    outputs: Array,
    errors: Array,
    start: Index,
    stop: Index,
    first_labelled: Index,
) -> None:
    """Carry `errors` back through steps `stop` − 1 down to `start`, and sum input and bias gradients.

    Steps from `first_labelled` on add the error in `outputs[step − first_labelled]`.
    """
    errors = errors.rows(shape.state_stride)
    for turn in code.range(stop - start):
        step = stop - 1 - turn
        with code.when(step > first_labelled - 1):
            output_errors = at_step(shape, outputs, shape.output_stride, step - first_labelled)
            _pull_back(
                code,
                shape,
                weights,
                mirror,
                "readout_weights",
                output_errors,
                shape.n_outputs,
                _adding(errors),
            )
        before, kept = (
            at_step(shape, states, shape.state_stride, step),
            at_step(shape, saved, shape.saved_stride, step),
        )
        step_backward(
            code, shape, weights, mirror, before, kept, errors, kept, (symbols + step * shape.rows, gradient)
        )


def _add_outer_products(
    code: Code,
    shape: Shape,
    matrix: Array,
    factor: Vector,
    states: Array,
    errors: Array,
    columns: int,
    count: Index,
) -> None:
    def finish(row: Integer, column: Integer, value: Vector) -> None:
        matrix[row, column] += factor * value

    multiply(
        code, states.rows(shape.state_stride).transposed, errors, shape.hidden_size, columns, count, finish
    )


def feedback_gradient(
    code: Code, shape: Shape, flat: Array, factor: Vector, states: Array, saved: Array, count: Index
) -> None:
    """W_hh in `flat` += factor Σ hᵀ error, over the first `count` ≥ 1 (step, row) pairs."""
    matrix, errors = parameter(shape, flat, "feedback_weights"), saved.rows(shape.saved_stride)
    _add_outer_products(code, shape, matrix, factor, states, errors, shape.gates_width, count)


def readout_gradient(
    code: Code, shape: Shape, flat: Array, factor: Vector, states: Array, outputs: Array, count: Index
) -> None:
    """The same for W_out."""
    matrix, errors = parameter(shape, flat, "readout_weights"), outputs.rows(shape.output_stride)
    _add_outer_products(code, shape, matrix, factor, states, errors, shape.n_outputs, count)
