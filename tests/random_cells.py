"""Seeded random cells. Their steps run on any `library` with the names of `chaomata.ops`."""

import random

import numpy as np

import chaomata as cm

UNARY = {
    **{name: lambda o, x, name=name: getattr(o, name)(x) for name in ("tanh", "sigmoid", "relu", "softplus")},
    **{name: lambda o, x, name=name: getattr(o, name)(x) for name in ("abs", "sin", "cos")},
    "exp": lambda o, x: o.exp(o.tanh(x)),
    "log": lambda o, x: o.log(1.5 + o.tanh(x)),
    "sqrt": lambda o, x: o.sqrt(0.5 + x**2),
    "subtract": lambda o, x: 1 - x,
}
BINARY = {
    "add": lambda o, a, b: a + b,
    "subtract": lambda o, a, b: a - 0.5 * b,
    "multiply": lambda o, a, b: a * o.tanh(b),
    "divide": lambda o, a, b: a / (1 + b * b),
    # The offsets keep the two sides from being equal, where rounding would choose.
    "maximum": lambda o, a, b: o.maximum(a, b + 0.123),
    "select": lambda o, a, b: o.where(a > 0.0123, a * 0.5, b),
}
MOVES = (
    "product",
    "product",
    "unary",
    "binary",
    "binary",
    "weight",
    "slice",
    "join",
    "outer",
    "sum",
    "turn",
    "pair",
)


class RandomCell(cm.Cell):
    library = cm.ops

    def __init__(self, seed, ops=None):
        self.seed = seed
        self.unary, self.binary = (
            [f for name, f in x.items() if ops is None or name in ops] for x in (UNARY, BINARY)
        )

    def state(self, units):
        draw = random.Random(self.seed)
        extra = [
            (units,),
            (draw.randint(1, 20),),
            (draw.randint(1, 4), draw.choice([1, 3, 16, 19])),
            (2, 3, 2),
            (),
        ]
        return {"h": (units,)} | {
            f"s{n}": shape for n, shape in enumerate(draw.sample(extra, draw.randint(0, 2)))
        }

    def parameters(self, inputs, units):
        shapes = {}

        def declare(name, shape):
            shapes[name] = shape, cm.ops.normal(0, 0.9 / np.sqrt(max(shape) if len(shape) > 1 else 2))
            return np.zeros(shape)

        state = {name: np.zeros(shape) for name, shape in self.state(units).items()}
        self.run(cm.ops, declare, state, np.zeros(inputs))
        return shapes

    def step(self, p, state, x):
        return self.run(self.library, lambda name, shape: p[name], state, x)

    def run(self, o, parameter, state, x):
        draw, used = random.Random(f"step {self.seed}"), {}
        units = state["h"].shape[0]

        def weight(*shape):
            """Sometimes one that is already in use, or a function of weights."""
            if shape not in used or draw.random() < 0.8:
                used[shape] = parameter(f"p{draw.getrandbits(32)}", shape)
            found, kind = used[shape], draw.random()
            if kind < 0.1 and len(shape) == 2:
                return found + parameter(f"a{kind:.8f}"[3:], (shape[0], 2)) @ parameter(
                    f"b{kind:.8f}"[3:] + "b", (2, shape[1])
                )
            return o.tanh(found) if kind < 0.2 else found

        def project(value, size):
            value, kind = value.reshape(-1), draw.random()
            if kind < 0.15:
                return weight(size + 1, value.shape[0] + 2)[1:, 1:-1] @ value
            return (
                value @ weight(value.shape[0], size) if kind < 0.4 else weight(size, value.shape[0]) @ value
            )

        def like(shape):
            """Something that broadcasts to `shape`."""
            fitting = [
                v
                for v in pool
                if len(v.shape) <= len(shape)
                and all(a in (1, b) for a, b in zip(v.shape[::-1], shape[::-1], strict=False))
            ]
            if fitting and draw.random() < 0.7:
                return draw.choice(fitting)
            return project(draw.choice(pool), int(np.prod(shape))).reshape(shape)

        pool = [x, *state.values(), project(x, units) + project(state["h"], units)]
        for _ in range(draw.randint(2, 12)):
            move, value = draw.choice(MOVES), draw.choice(pool[-3:] if draw.random() < 0.6 else pool)
            shape, size = tuple(value.shape), draw.choice([1, 2, 5, 16, 17, 35, units])
            axis = draw.randrange(len(shape)) if shape else None
            if move == "unary":
                value = draw.choice(self.unary)(o, value)
            elif move == "binary":
                value = draw.choice(self.binary)(o, *draw.sample([value, like(shape)], 2))
            elif move == "weight":
                value = value * weight(*shape[-1:]) + weight(*shape)
            elif move == "slice" and shape:
                first = draw.randrange(shape[axis])
                part = draw.choice([slice(first, None), slice(0, first + 1), slice(None, None, 2), first])
                value = value[(*[slice(None)] * axis, part)]
            elif move == "join" and shape:
                value = o.concatenate([value, o.tanh(value + like(shape))], axis)
            elif move == "outer" and np.prod(shape) <= 40:
                value = o.outer(value.reshape(-1), project(draw.choice(pool), draw.choice([2, 3, 16])))
            elif move == "sum" and shape:
                value = o.mean(value, draw.choice([axis, None]), keepdims=draw.random() < 0.5)
            elif move == "turn" and len(shape) > 1:
                value = value.swapaxes(0, -1)
            elif move == "pair" and shape:
                other = project(draw.choice(pool), 2 * shape[-1]).reshape(-1, 2)
                value = value @ o.tanh(other if draw.random() < 0.5 else other[:, 0]) / shape[-1]
            elif len(shape) > 1 and draw.random() < 0.7:
                value = (
                    value @ weight(shape[-1], size) if draw.random() < 0.6 else weight(3, shape[-2]) @ value
                )
            else:
                value = project(value, size)
            pool.append(value if np.prod(value.shape) <= 700 else project(value, size))
        new = {}
        for name, old in state.items():
            fresh = o.tanh(
                project(pool[-1], int(np.prod(old.shape))).reshape(tuple(old.shape)) + like(tuple(old.shape))
            )
            pool.append(fresh if draw.random() < 0.5 else 0.5 * (old + fresh))
            new[name] = pool[-1]
        kind = draw.random()
        return new, new["h"] if kind < 0.6 else pool[-1] if kind < 0.7 else project(pool[-1], units) * new[
            "h"
        ]


def random_cell(seed, ops=None):
    """`ops` names the `UNARY` and `BINARY` operations that it may use, beside tanh, sums and products."""
    return RandomCell(seed, ops)
