"""The paper's training in JAX: one jitted scan over the trials, with the gradient by `grad` or by hand.

weights = (input [symbol, unit], feedback [source, unit], readout [unit, output], bias [output])
"""

import jax
import jax.numpy as jnp
import numpy as np

from chaomata import RECIPES

PAPER = RECIPES["paper"]
RATES = (
    PAPER.input_learning_rate,
    PAPER.feedback_learning_rate,
    PAPER.readout_learning_rate,
    PAPER.readout_bias_learning_rate,
)


def _forward(weights, symbols):
    inputs, feedback, readout, bias = weights

    def step(hidden, drive):
        return jnp.tanh(drive + hidden @ feedback), hidden

    last, before = jax.lax.scan(step, jnp.zeros(len(feedback), feedback.dtype), inputs[symbols])
    return jnp.tanh(last @ readout + bias), last, before


def _miss(outputs, label):
    return outputs - jnp.where(jnp.arange(len(outputs)) == label, PAPER.target, -PAPER.target)


def _descend(weights, gradients):
    return tuple(part - rate * slope for part, rate, slope in zip(weights, RATES, gradients, strict=True))


def grad_trial(weights, symbols, label):
    def loss(weights):
        return 0.5 * jnp.sum(_miss(_forward(weights, symbols)[0], label) ** 2)

    return _descend(weights, jax.grad(loss)(weights))


def hand_trial(weights, symbols, label):
    """The weights after one trial. The feedback gradient is one product; `grad` adds one a step."""
    inputs, feedback, readout, _ = weights
    outputs, last, before = _forward(weights, symbols)
    output_error = _miss(outputs, label) * (1 - outputs**2)

    def step(error, hidden):
        error *= 1 - hidden**2
        return feedback @ error, error

    _, errors = jax.lax.scan(step, readout @ output_error, jnp.vstack([before[1:], last]), reverse=True)
    one_hot = jax.nn.one_hot(symbols, len(inputs), dtype=inputs.dtype)
    return _descend(
        weights, (one_hot.T @ errors, before.T @ errors, jnp.outer(last, output_error), output_error)
    )


def peer(trial, networks=1):
    """With several `networks`, `vmap` trains that many copies side by side, each on its own trials."""

    def one(weights, symbols, labels):
        return jax.lax.scan(lambda weights, data: (trial(weights, *data), None), weights, (symbols, labels))[
            0
        ]

    run = jax.jit(one if networks == 1 else jax.vmap(one))

    def prepare(weights, symbols, labels):
        arguments = (tuple(weights), symbols[:, :, 0], labels[:, -1, 0])
        arguments = jax.device_put(
            arguments if networks == 1 else jax.tree.map(lambda x: np.stack([x] * networks), arguments)
        )
        return lambda: np.asarray(run(*arguments)[1]).reshape(-1, *weights[1].shape)[0]

    return prepare
