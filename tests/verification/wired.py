"""Networks wired by hand from a machine, so that what they run, and where they fail, is known."""

from dataclasses import replace

import numpy as np

import chaomata as cm

CELLS = ("tanh", "relu", "gru", "lstm")
GAIN = 6.0
SHUT = 30.0  # A gate with this bias is 0 or 1 to within rounding.


def wired(machine, cell="tanh"):
    """One unit for each transition, which is on just after that transition is taken."""
    next_state, label, start, _ = machine.table
    sources, symbols = np.nonzero(next_state >= 0)
    size = len(sources)
    # No unit is on at first. That stands for the start state, so its transitions are inhibited, not excited.
    feedback = (next_state[sources, symbols] == sources[:, None]) - 1.0 * (sources == start)[:, None]
    inputs = (symbols[:, None] == np.arange(len(machine.symbols))) + 1.0 * (sources == start)[:, None] - 1.5
    readout = 1.0 * (label[sources, symbols] == np.arange(len(machine.outputs))[:, None])
    closed, opened = np.full_like(inputs, -SHUT), np.full_like(inputs, SHUT)
    if cell == "relu":
        gates = [(inputs + 0.5, feedback)]
    elif cell == "lstm":  # The input gate chooses the unit, whose state is then tanh(1) or 0.
        unused = 0 * feedback
        chosen = (SHUT * inputs, SHUT * feedback / np.tanh(1))
        gates = [chosen, (closed, unused), (opened, unused), (opened, unused)]
    else:
        # A tanh unit is −1 when off. An always-on unit, which is 0 at first, takes that offset away.
        inputs, feedback = np.pad(inputs, ((0, 1), (0, 0)), constant_values=3), feedback / 2
        feedback = np.pad(np.column_stack([feedback, feedback.sum(axis=1)]), ((0, 1), (0, 0)))
        readout = np.column_stack([readout, readout.sum(axis=1)]) / 2
        gates, size = [(2 * GAIN * inputs, 2 * GAIN * feedback)], size + 1
        if cell == "gru":
            gates = [(np.full_like(inputs, bias), 0 * feedback) for bias in (SHUT, -SHUT)] + gates
    input_weights, feedback_weights = map(np.vstack, zip(*gates, strict=True))
    bias = np.zeros(len(input_weights))
    weights = input_weights, feedback_weights, bias, bias, readout, np.zeros(len(readout))
    return cm.Network(cell, machine.symbols, machine.outputs, *weights)


def with_noise(network, scale, seed=0):
    """Gaussian noise on every weight."""
    random = np.random.default_rng(seed)
    noisy = {name: array + scale * random.normal(size=array.shape) for name, array in network.weights.items()}
    return network.with_weights(noisy)


def with_start(network, start):
    """One layer of a built-in cell with one part, given a learned start."""
    structure = replace(network.structure, learn_start=True)
    return replace(network, structure=structure, other_weights={"start.h_l0": start})


def with_slow_fault(network, symbol=0):
    """Two more units: one creeps up while `symbol` repeats, and the other forces output 0 after thousands."""
    cell, size = network.cell, network.hidden_size
    gates = len(network.input_bias) // size
    same = np.arange(len(network.symbols)) == symbol
    inputs = np.pad(network.input_weights.reshape(gates, size, -1), ((0, 0), (0, 2), (0, 0)))
    feedback = np.pad(network.feedback_weights.reshape(gates, size, size), ((0, 0), (0, 2), (0, 2)))
    readout, readout_bias = np.pad(network.readout_weights, ((0, 0), (0, 2))), network.readout_bias.copy()
    counter, alarm, readout[0, -1] = -2, -1, 10
    if cell == "relu":
        inputs[0, counter], inputs[0, alarm] = np.where(same, 1, -1e6), -5000
        feedback[0, :, counter][-2:] = 1
    elif cell == "lstm":
        inputs[:, -2:] = SHUT
        inputs[1, counter], inputs[2, counter] = np.where(same, SHUT, -SHUT), 1e-4
        inputs[0, alarm], inputs[1, alarm], feedback[0, alarm, counter] = -500, -SHUT, 1000
    else:
        if cell == "gru":
            inputs[0, -2:], inputs[1, -2:] = SHUT, -SHUT
        inputs[-1, counter], feedback[-1, counter, counter] = np.where(same, 4e-6, -5), 1
        inputs[-1, alarm], feedback[-1, alarm, counter] = -100, 1e4
        readout_bias[0] += 10
    biases = (
        np.pad(bias.reshape(gates, size), ((0, 0), (0, 2))).ravel()
        for bias in (network.input_bias, network.feedback_bias)
    )
    weights = np.vstack(inputs), np.vstack(feedback), *biases, readout, readout_bias
    return cm.Network(cell, network.symbols, network.outputs, *weights)


def chaotic(size=64, gain=4.0):
    random = np.random.default_rng(0)
    inputs, feedback, readout = (random.normal(size=shape) for shape in [(size, 2), (size, size), (2, size)])
    weights = inputs, gain * feedback / np.sqrt(size), np.zeros(size), np.zeros(size), readout, np.zeros(2)
    return cm.Network("tanh", ("a", "b"), ("reject", "accept"), *weights)
