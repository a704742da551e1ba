"""Cells and networks for the tests of files and of `to_torch`."""

import numpy as np

import chaomata as cm
from chaomata import ops
from chaomata.cells import make_structure
from chaomata.models.network import assemble


class Awkward(cm.Cell):
    """Names that modules and networks use, scalars, reversed slices, and an output that grows with depth."""

    library = ops

    def parameters(self, inputs, units):
        shapes = {"weight": (units, inputs), "forward": (units, units), "λ": (units,), "bias_ih": ()}
        return shapes | {"unused": ((2,), ops.uniform(0, 1)), "training": ((units,), ops.normal())}

    def state(self, units):
        return {"output": (units,), "记忆": (units, 2), "fixed": ()}

    def step(self, p, state, x):
        o, old = self.library, state["output"]
        mirrored = old[::-1] if o is ops else old.flip(0)
        h = o.tanh(p["weight"] @ x + old @ p["forward"] + p["λ"] * mirrored + p["bias_ih"] * state["fixed"])
        scales = np.array([0.25, -0.5]) if o is ops else h.new_tensor([0.25, -0.5])
        memory = o.sigmoid(p["training"])[:, None] * state["记忆"] + o.outer(h, scales)
        return {"output": h, "记忆": memory, "fixed": p["bias_ih"]}, o.concatenate([x, memory.sum(1) + h])


def network_of(cell, seed=0, units=5, **options):
    """Three symbols, two outputs, and no weight left at 0."""
    structure, random = make_structure(cell, 3, units, 2, **options), np.random.default_rng(seed)
    weights = {
        name: random.normal(size=term.shape) / np.sqrt(max(term.shape, default=1) + 1)
        for name, term in structure.wiring.weights.items()
    }
    return assemble(structure, "abc", "ny", weights)


def deep(cell, seed=0):
    return network_of(cell, seed, layers=3, learn_start=True, readout_hidden=4, readout_activation="tanh")
