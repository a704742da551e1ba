"""Any cell with biases, cross-entropy at every step and Adam in JAX: one jitted scan over the updates."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import sigmoid


def _gru(drive, feedback, state):
    drive, feedback = jnp.split(drive, 3, -1), jnp.split(feedback, 3, -1)
    new = jnp.tanh(drive[2] + sigmoid(drive[0] + feedback[0]) * feedback[2])
    return (new + sigmoid(drive[1] + feedback[1]) * (state[0] - new),)


def _lstm(drive, feedback, state):
    write, keep, new, show = jnp.split(drive + feedback, 4, -1)
    memory = sigmoid(keep) * state[1] + sigmoid(write) * jnp.tanh(new)
    return sigmoid(show) * jnp.tanh(memory), memory


CELLS = {
    "tanh": lambda drive, feedback, state: (jnp.tanh(drive + feedback),),
    "relu": lambda drive, feedback, state: (jax.nn.relu(drive + feedback),),
    "gru": _gru,
    "lstm": _lstm,
}


def gradient(cell, weights, symbols, labels):
    """Differentiates at a zero added to each step's feedback, so that W_hh's gradient is one product."""
    feedback = weights[1]

    def loss(weights, nudges):
        inputs, _, readout, bias, input_bias, feedback_bias = weights

        def step(state, data):
            after = CELLS[cell](data[0], state[0] @ feedback + data[1], state)
            return after, after[0]

        start = (jnp.zeros((symbols.shape[1], len(feedback))),) * (1 + (cell == "lstm"))
        drives = jax.nn.one_hot(symbols, len(inputs)) @ (inputs + input_bias)
        hidden = jax.lax.scan(step, start, (drives, nudges + feedback_bias))[1]
        chances = jax.nn.log_softmax(hidden @ readout + bias)
        return -jnp.mean(jnp.sum(chances * jax.nn.one_hot(labels, len(bias)), -1)), hidden

    nudges = jnp.zeros((*symbols.shape, feedback.shape[1]))
    (slopes, errors), hidden = jax.grad(loss, (0, 1), has_aux=True)(weights, nudges)
    return (slopes[0], jnp.einsum("tbi,tbj->ij", hidden[:-1], errors[1:]), *slopes[2:])


def _gated_loss(weights, symbols, labels, nudges=(0, 0)):
    forget_in, forget_back, forget_bias, new_in, new_back, new_bias, readout, bias = weights

    def step(h, drives):
        forget = sigmoid(drives[0] + h @ forget_back)
        kept = forget * h
        after = h + forget * (jnp.tanh(drives[1] + kept @ new_back) - h)
        return after, (after, kept)

    inputs = jax.nn.one_hot(symbols, len(new_in))
    drives = inputs @ (forget_in + forget_bias) + nudges[0], inputs @ (new_in + new_bias) + nudges[1]
    hidden, kept = jax.lax.scan(step, jnp.zeros((symbols.shape[1], len(new_back))), drives)[1]
    chances = jax.nn.log_softmax(hidden @ readout + bias)
    return -jnp.mean(jnp.sum(chances * jax.nn.one_hot(labels, len(bias)), -1)), (hidden, kept)


def gated_gradient(weights, symbols, labels):
    """The minimal gated unit."""
    return jax.grad(_gated_loss, has_aux=True)(weights, symbols, labels)[0]


def nudged_gated_gradient(weights, symbols, labels):
    """The same, with each feedback matrix's gradient as one product."""
    nudges = (jnp.zeros((*symbols.shape, len(weights[1]))),) * 2
    both = jax.grad(_gated_loss, (0, 3), has_aux=True)
    (slopes, errors), (hidden, kept) = both(weights, symbols, labels, nudges)
    forget, new = (
        jnp.einsum("tbi,tbj->ij", *pair) for pair in ((hidden[:-1], errors[0][1:]), (kept, errors[1]))
    )
    return (slopes[0], forget, *slopes[2:4], new, *slopes[5:])


def peer(gradient, rate):
    def update(carried, data):
        weights, mean, square, count = carried
        slopes, count = gradient(weights, *data), count + 1
        mean = jax.tree.map(lambda old, slope: 0.9 * old + 0.1 * slope, mean, slopes)
        square = jax.tree.map(lambda old, slope: 0.999 * old + 0.001 * slope**2, square, slopes)

        def moved(part, first, second):
            return part - rate / (1 - 0.9**count) * first / (jnp.sqrt(second / (1 - 0.999**count)) + 1e-8)

        return (jax.tree.map(moved, weights, mean, square), mean, square, count), None

    @jax.jit
    def run(weights, symbols, labels):
        zeros = jax.tree.map(jnp.zeros_like, weights)
        return jax.lax.scan(update, (weights, zeros, zeros, 0.0), (symbols, labels))[0][0]

    def prepare(weights, symbols, labels):
        arguments = jax.device_put((tuple(weights), symbols, labels))
        return lambda: np.asarray(run(*arguments)[1])

    return prepare
