"""Small networks, and their steps and Jacobians from the oracle's forward equations alone."""

import numpy as np
import oracle

import chaomata as cm

GATES = {"tanh": 1, "relu": 1, "gru": 3, "lstm": 4}


def with_feedback(feedback, cell="tanh", **weights):
    """A network for `ring:3` with these weights, and zeros for the others."""
    rows, units = np.shape(feedback)
    blank = {
        "input_weights": np.zeros((rows, 2)),
        "input_bias": np.zeros(rows),
        "feedback_bias": np.zeros(rows),
        "readout_weights": np.zeros((3, units)),
        "readout_bias": np.zeros(3),
    }
    return cm.Network(cell, ("a", "b"), ("0", "1", "2"), feedback_weights=feedback, **blank | weights)


def gaussian(cell="tanh", units=7, gain=0.8, seed=0, inputs=0.5, bias=0.2):
    random, rows = np.random.default_rng(seed), GATES[cell] * units
    return with_feedback(
        random.normal(0, gain / np.sqrt(units), (rows, units)),
        cell,
        input_weights=random.normal(0, inputs, (rows, 2)),
        input_bias=random.normal(0, bias, rows),
        feedback_bias=random.normal(0, bias, rows),
        readout_weights=random.normal(size=(3, units)),
    )


def exact(machine):
    """A ReLU network that runs a complete machine, with a unit for each transition."""
    table = machine.table
    sources, symbols = np.divmod(np.arange(table.next_state.size), len(machine.symbols))
    leads = table.next_state.ravel()[None] == sources[:, None]
    # Counted from the start's side, so that the zero state stands for the start.
    at_start = sources == table.start
    feedback = np.where(at_start[:, None], leads - 1.0, leads)
    return cm.Network(
        "relu",
        machine.symbols,
        machine.outputs,
        np.eye(len(machine.symbols))[symbols],
        feedback,
        at_start - 1.0,
        np.zeros(len(sources)),
        np.eye(len(machine.outputs))[table.label.ravel()].T,
        np.zeros(len(machine.outputs)),
    )


def size(network):
    return network.hidden_size * (2 if network.cell == "lstm" else 1)


def step(network, state, symbol=None):
    """The next state in float64, as h and then an LSTM's c. A symbol of None is no input."""
    units = network.hidden_size
    drive = network.input_bias.astype(float) + (0 if symbol is None else network.input_weights[:, symbol])
    feedback = network.feedback_weights @ state[:units] + network.feedback_bias
    hidden, memory, _ = oracle.step(network.cell, drive, feedback, state[:units], state[units:])
    return np.concatenate([hidden, memory])


def jacobian(network, state, symbol=None):
    """By central differences."""
    nudges = 1e-6 * np.eye(len(state))
    return (
        np.transpose([step(network, state + n, symbol) - step(network, state - n, symbol) for n in nudges])
        / 2e-6
    )
