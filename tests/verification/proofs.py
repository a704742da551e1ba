"""Small networks for the tests of proofs, and a replay of certificates that uses only the real inference."""

from dataclasses import replace

import numpy as np

import chaomata as cm
from chaomata.cells import CELLS


def random_network(machine, cell="tanh", size=8, gain=1.0, seed=0):
    random = np.random.default_rng(seed)
    rows, n_symbols, n_outputs = CELLS[cell].gates * size, len(machine.symbols), len(machine.outputs)
    shapes = (rows, n_symbols), (rows, size), (rows,), (rows,), (n_outputs, size), (n_outputs,)
    scales = 1, gain / np.sqrt(size), 0.2, 0.2, 1, 0.1
    weights = (scale * random.normal(size=shape) for scale, shape in zip(scales, shapes, strict=True))
    return cm.Network(cell, machine.symbols, machine.outputs, *weights)


LAST_SYMBOL = cm.Machine.from_table([[0, 1], [0, 1]], symbols="ab")


def echoing(cell="tanh", size=20):
    """Runs `LAST_SYMBOL`. Its feedback shrinks distances but widens boxes, so intervals cannot prove it."""
    base, random = random_network(LAST_SYMBOL, cell, size), np.random.default_rng(1)
    gates, candidate = CELLS[cell].gates, 2 if cell in ("gru", "lstm") else 0
    inputs, feedback = np.zeros((gates, size, 2)), 0.02 * random.normal(size=(gates, size, size))
    inputs[candidate] = 0.1 * random.normal(size=(size, 2)) + (2 if cell == "relu" else 0)
    feedback[candidate] = 0.55 * np.linalg.qr(random.normal(size=(size, size)))[0]
    inputs[candidate, 0], feedback[candidate, 0], feedback[candidate, :, 0] = [-2, 2], 0, 0
    if cell in ("gru", "lstm"):
        inputs[:, :], inputs[1] = inputs + 3 * (np.arange(gates) != candidate)[:, None, None], -3
    readout = random.normal(size=(2, size)) * (0.05 if cell == "relu" else 0.4)
    readout[1, 0] = 4
    return replace(
        base,
        input_weights=np.vstack(inputs),
        feedback_weights=np.vstack(feedback),
        input_bias=0 * base.input_bias,
        feedback_bias=0 * base.input_bias,
        readout_weights=readout,
        readout_bias=[2 if cell == "relu" else 0, 0],
    )


def points_in(low, high, count, random):
    """Float32 corners and inner points of a box."""
    share = random.random((count, len(low)))
    share[::2] = share[::2].round()
    points = (low + share * (high - low)).astype(np.float32)
    points = np.where(points < low, np.nextafter(points, np.float32(np.inf)), points)
    return np.where(points > high, np.nextafter(points, np.float32(-np.inf)), points)


def assert_holds_when_run(certificate, network, machine, boxes=20):
    """Run points of some boxes down their trees, which must answer and land as the certificate says."""
    random, table = np.random.default_rng(0), machine.table
    columns, outputs = network.indices_for(machine.symbols, machine.outputs)
    waiting = [
        (box, certificate.states[box], points_in(certificate.low[box], certificate.high[box], 16, random))
        for box in random.permutation(certificate.n_boxes)[:boxes]
    ]
    for node, state, points in waiting:
        for symbol in np.flatnonzero(table.next_state[state] >= 0):
            start = points.reshape(16, -1, network.hidden_size)
            answers, after = network.run(np.full((1, 16), columns[symbol]), start)
            assert (answers.argmax(axis=1) == outputs[table.label[state, symbol]]).all()
            target, after = certificate.successors[node, symbol], after.reshape(16, -1)
            if target < certificate.n_boxes:
                assert (certificate.low[target] <= after).all() and (after <= certificate.high[target]).all()
            else:
                waiting.append((target, table.next_state[state, symbol], after))
