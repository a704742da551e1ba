"""Cells of the kinds that the field studies. Like random cells, they run on any `library`."""

import chaomata as cm
from chaomata import ops


class Portable(cm.Cell):
    library = ops


class Minimal(Portable):
    def parameters(self, inputs, units):
        return {"w": (units, inputs), "u": (units, units), "b": (units,)}

    def step(self, p, state, x):
        h = self.library.tanh(p["w"] @ x + p["u"] @ state["h"] + p["b"])
        return {"h": h}, h


class MinimalGated(Portable):
    """Its products take the state and the input end to end, and the second waits for the first."""

    def parameters(self, inputs, units):
        return {
            "f": (units, units + inputs),
            "n": (units, units + inputs),
            "bf": ((units,), 1.0),
            "bn": (units,),
        }

    def step(self, p, state, x):
        o, h = self.library, state["h"]
        forget = o.sigmoid(p["f"] @ o.concatenate([h, x]) + p["bf"])
        h = (1 - forget) * h + forget * o.tanh(p["n"] @ o.concatenate([forget * h, x]) + p["bn"])
        return {"h": h}, h


class MinGRU(Portable):
    def parameters(self, inputs, units):
        return {"z": (units, inputs), "w": (units, inputs)}

    def step(self, p, state, x):
        o = self.library
        z, u = o.sigmoid(p["z"] @ x), p["w"] @ x
        h = (1 - z) * state["h"] + z * o.where(u >= 0, u + 0.5, o.sigmoid(u))
        return {"h": h}, h


class Selective(Portable):
    def parameters(self, inputs, units):
        shapes = {"embed": (units, inputs), "delta": (units, units), "b": (4, units), "c": (4, units)}
        return shapes | {"a": (4, units), "d": (units,)}

    def state(self, units):
        return {"h": (4, units)}

    def step(self, p, state, x):
        o, u = self.library, p["embed"] @ x
        delta = o.softplus(p["delta"] @ u)
        h = o.exp(-delta * o.exp(p["a"])) * state["h"] + o.outer(p["b"] @ u, delta * u)
        return {"h": h}, (p["c"] @ u) @ h + p["d"] * u


class Rotating(Portable):
    def parameters(self, inputs, units):
        return {"angle": (units, inputs), "b": (2 * units, inputs)}

    def state(self, units):
        return {"h": (units, 2)}

    def step(self, p, state, x):
        o, first, second = self.library, state["h"][:, :1], state["h"][:, 1:]
        cos, sin = (wave((p["angle"] @ x)[:, None]) for wave in (o.cos, o.sin))
        h = 0.9 * o.concatenate([cos * first - sin * second, sin * first + cos * second], 1)
        h = h + (p["b"] @ x).reshape(-1, 2)
        return {"h": h}, h


class DeltaProduct(Portable):
    """Two heads, and two signed delta steps."""

    def parameters(self, inputs, units):
        return {
            "k": (2, 2 * units, inputs),
            "v": (2, 2 * units, inputs),
            "beta": (2, 2, inputs),
            "q": (2 * units, inputs),
        }

    def state(self, units):
        return {"s": (2, units, units)}

    def step(self, p, state, x):
        o, s = self.library, state["s"]
        for k, v, beta in zip(p["k"] @ x, p["v"] @ x, 2 * o.sigmoid(p["beta"] @ x), strict=True):
            k, v = k.reshape(2, -1, 1), v.reshape(2, 1, -1)
            k = k / o.sqrt((k * k).sum(1)[:, None] + 1e-6)
            s = s + beta[:, None, None] * k * (v - k.swapaxes(1, 2) @ s)
        return {"s": s}, ((p["q"] @ x).reshape(2, 1, -1) @ s).reshape(-1)


class Bilinear(Portable):
    def parameters(self, inputs, units):
        return {"w": (units, units, inputs), "first": (units,)}

    def step(self, p, state, x):
        h = (p["w"] @ x) @ (state["h"] + p["first"] * (1 - (state["h"] ** 2).sum()))
        h = h / self.library.sqrt((h * h).sum() + 1e-3)
        return {"h": h}, h


class SLSTM(Portable):
    def parameters(self, inputs, units):
        return {"w": (4 * units, inputs), "r": (4 * units, units)}

    def state(self, units):
        return dict.fromkeys("hcnm", (units,))

    def step(self, p, state, x):
        o = self.library
        i, f, z, show = (p["w"] @ x + p["r"] @ state["h"]).reshape(4, -1)
        m = o.maximum(kept := state["m"] - o.softplus(-f), i)
        i, f = o.exp(i - m), o.exp(kept - m)
        c, n = f * state["c"] + i * o.tanh(z), f * state["n"] + i
        h = o.sigmoid(show) * c / (1 + abs(n))
        return {"h": h, "c": c, "n": n, "m": m}, h


class M2RNN(Portable):
    def parameters(self, inputs, units):
        return {"w": (units, units), "k": (5, inputs), "v": (units, inputs), "q": (5, inputs), "f": (inputs,)}

    def state(self, units):
        return {"s": (5, units)}

    def step(self, p, state, x):
        o, s = self.library, state["s"]
        f = o.sigmoid(p["f"] @ x)
        s = f * s + (1 - f) * o.tanh(s @ p["w"] + o.outer(p["k"] @ x, p["v"] @ x))
        return {"s": s}, s.T @ (p["q"] @ x)


FIELD_CELLS = [Minimal, MinimalGated, MinGRU, Selective, Rotating, DeltaProduct, Bilinear, SLSTM, M2RNN]
