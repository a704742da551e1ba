"""The forward and backward passes through time, for any cell, as writers for `routines.compiled`.

Arrays, all laid out by `Shape`:

- `weights`, `gradient`: the flat parameters; `mirror`: their transposed copies.
- `symbols[t, row]` (int32): the input of step t, which leads from `states[t]` to `states[t + 1]`.
- `saved[t, row]`: the cell's values at step t. The backward pass replaces them with the feedback errors.
- `outputs[t, row]`: the readout of `states[t + 1]`. The loss replaces it with its error.
- `errors[row]`: the loss's gradient at the state that the backward pass has reached.
"""

from collections.abc import Iterator
from operator import add

from chaomata.backends.cpu.layout import Shape
from chaomata.backends.cpu.losses import LOSSES, RULES, Answer
from chaomata.compiler.products import Finish, Order, multiply, multiply_transposed, transpose
from chaomata.compiler.vectors import Array, Code, Index, Integer, Vector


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
    """Cover one gate's width with bundles of vectors, the largest first."""
    done, size = 0, 2
    while size:
        count = (shape.width - done) // (size * shape.lanes)
        with code.bundles(size):
            for bundle in code.range(count):
                yield done + bundle * code.lanes
        done, size = done + count * size * shape.lanes, size // 2


def _adding(array: Array) -> Finish:
    def finish(row: Integer, column: Integer, value: Vector) -> None:
        array[row, column] += value

    return finish


def _storing(array: Array) -> Finish:
    return lambda row, column, value: array.__setitem__((row, column), value)


def _orders(code: Code, shape: Shape, step: Integer) -> Iterator[Order]:
    """The order of a step's feedback product. The loop's body is written once for each that can occur."""
    if shape.zigzag:
        with code.either((code.index(step) & 1) > 0) as (odd, even):
            with odd:
                yield "backwards"
            with even:
                yield "forwards"
    else:
        yield "exact" if shape.ordered else "forwards"


def step_forward(
    code: Code,
    shape: Shape,
    weights: Array,
    symbols: Array,
    before: Array,
    after: Array,
    saved: Array,
    step: Integer,
) -> None:
    """One step of every row. `after` may be `before`."""
    cell, gates = shape.cell, shape.cell.GATES
    feedback_weights = parameter(shape, weights, "feedback_weights")
    sizes = shape.rows, shape.gates_width, shape.hidden_size
    for order in _orders(code, shape, step):
        multiply(code, before, feedback_weights, *sizes, _storing(saved), order)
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
        step_forward(code, shape, weights, symbols + step * shape.rows, before, after, kept, step)


def read_out(code: Code, shape: Shape, weights: Array, states: Array, outputs: Array, steps: Index) -> None:
    """outputs[t] = W_out h[t] + b_out, for the first `steps` steps of both arrays."""
    matrix, bias = (parameter(shape, weights, name) for name in ("readout_weights", "readout_bias"))
    for step in code.range(steps):
        result = at_step(shape, outputs, shape.output_stride, step)

        def finish(row: Integer, column: Integer, value: Vector, result: Array = result) -> None:
            result[row, column] = value + bias[0, column]

        hidden = at_step(shape, states, shape.state_stride, step)
        order: Order = "exact" if shape.ordered else "forwards"
        multiply(code, hidden, matrix, shape.rows, shape.n_outputs, shape.hidden_size, finish, order)


def score(
    code: Code,
    shape: Shape,
    gradient: Array,
    labels: Array,
    outputs: Array,
    tallies: Array,
    steps: Index,
    count: Index,
    weight: Vector,
    target: Vector,
) -> None:
    """Replace `steps` ≥ 1 steps of outputs with `weight` times their errors, and sum b_out's gradient.

    Rows from `count` on get no error. `tallies[row, 0]` is a row's summed loss, and `tallies[row, 1]` is 0 if
    all its answers were right, each in every lane.
    """
    bias, tallies = parameter(shape, gradient, "readout_bias"), tallies.rows(2 * shape.lanes)
    for row in code.range(shape.rows):

        def add_step(step: Integer, totals: list[Vector], row: Integer = row) -> list[Vector]:
            own = at_step(shape, outputs, shape.output_stride, step).at(row)
            label = labels.rows(shape.rows).integer(step, row).at_least(0)
            answer = Answer(code, own, shape.n_outputs, label)
            faults = RULES[shape.correct](answer)
            loss = LOSSES[shape.loss](answer, (count > row).choose(weight, 0), target)
            for vector in code.range(shape.output_stride // shape.lanes):
                bias[0, vector * shape.lanes] += own[0, vector * shape.lanes]
            return _summed(totals, [loss, faults])

        for place, total in enumerate(code.fold(steps, add_step, [code.vector(0)] * 2)):
            tallies[row, place * shape.lanes] = total.across(add)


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
    order: Order = "forwards",
) -> None:
    """The error at h, given `errors` at the `depth` results of the matrix `name`."""
    if block := shape.mirror.get(name):
        matrix = (mirror + block.start).rows(block.stride)
        multiply(code, errors, matrix, shape.rows, shape.hidden_size, depth, finish)
    else:
        multiply_transposed(
            code, errors, parameter(shape, weights, name), shape.rows, shape.hidden_size, depth, finish, order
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
    step: Integer,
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
    # Against the forward pass, whose last step has just ended where this one begins.
    for order in _orders(code, shape, step + 1):
        _pull_back(
            code,
            shape,
            weights,
            mirror,
            "feedback_weights",
            feedback_errors,
            shape.gates_width,
            finish,
            order,
        )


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
            code,
            shape,
            weights,
            mirror,
            before,
            kept,
            errors,
            kept,
            step,
            (symbols + step * shape.rows, gradient),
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
