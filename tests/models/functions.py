"""Models as users give them, in NumPy."""

import numpy as np
import oracle

import chaomata as cm


def table_step(machine):
    """The machine itself, on an integer state."""
    table = machine.table

    def step(state, indices):
        return table.next_state[state, indices], np.eye(len(machine.outputs))[table.label[state, indices]]

    return step


def table_forward(machine, each=False, fault=None):
    """The same on whole words. `fault(words)` marks the last answers to spoil."""
    step = table_step(machine)

    def forward(words):
        state, scores = np.full(len(words), machine.table.start), []
        for column in words.T:
            state, found = step(state, column)
            scores.append(found)
        scores = np.stack(scores, axis=1)
        if fault:
            scores[fault(words), -1] *= -1
        return scores if each else scores[:, -1]

    return forward


def exact(machine, way):
    if way == "step":
        return cm.Model(machine.symbols, machine.outputs, start=machine.table.start, step=table_step(machine))
    return cm.Model(machine.symbols, machine.outputs, forward=table_forward(machine, way == "each"))


def stepped(network, kind=np.float64):
    """A `Network` again, from the oracle's equations."""
    weights = {name: array.astype(kind) for name, array in network.parameters.items()}
    parts = 2 if network.cell == "lstm" else 1

    def step(state, indices):
        drive = weights["input_weights"].T[indices] + weights["input_bias"]
        fed = state[0] @ weights["feedback_weights"].T + weights["feedback_bias"]
        h, c, _ = oracle.step(network.cell, drive.T, fed.T, state[0].T, state[-1].T)
        return (h.T, c.T)[:parts], h.T @ weights["readout_weights"].T + weights["readout_bias"]

    start = (np.zeros(network.hidden_size, kind),) * parts
    return cm.Model(network.symbols, network.outputs, start=start, step=step)
