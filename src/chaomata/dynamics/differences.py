"""The derivative of a user's step, from central differences in that step's own arithmetic.

It serves any library, since it only calls the step. The spacing is the one at which a smaller one changes the
result least, which finds the balance of rounding and curvature without trusting the state's type or scale.
"""

from collections.abc import Iterator
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from chaomata.arrays import Doubles, Integers
from chaomata.backends.numpy.rewind import rewind, span_for
from chaomata.dynamics.words import uniform_words
from chaomata.errors import SettingError
from chaomata.models.model import Model, require_step

SPACINGS = 2.3 ** -np.arange(2, 48)  # as shares of the state, down to where float64 loses them
COARSEST = 0.02  # the relative error past which a derivative is refused
BATCH_NUMBERS = 2**21


class Point(NamedTuple):
    states: Doubles
    symbols: Any


class Differences:
    """As `Step`, for a `Model`. A state is [..., number]."""

    def __init__(self, model: Model, what: str) -> None:
        require_step(model, what)
        model = copy(model)
        model._engine = model._engine.finest
        if not model._engine.precision:
            raise SettingError(f"{what} needs derivatives, and the model's state holds integers.")
        self.model, self.size, self.rounding = model, model.state_size, model._engine.precision
        random = np.random.default_rng(0)
        words = uniform_words(model, random, 4, 16)
        states = np.asarray(model.run(words[:-1]).states[:, 0], float)
        self.spacing = self.usual = float(abs(states).max()) or 1.0
        directions = random.normal(size=(len(states), 1, self.size))
        directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
        shares = random.uniform(0.7, 1.4, (len(states), 1)) * SPACINGS
        with np.errstate(all="ignore"):
            found = self.along(Point(states, words[-1]), directions, shares[..., None])[0]
            sizes = np.linalg.norm(found, axis=-1)
            changes = np.linalg.norm(np.diff(found, axis=1), axis=-1) / np.maximum(sizes[:, 1:], 1)
            # The least change that the step shows is its rounding, even if it hides float32 in float64.
            least = np.nan_to_num(np.where(sizes > 0, sizes * shares, np.inf).min(axis=1), posinf=0)
        self.rounding = max(self.rounding, float(np.median(least)))
        errors = np.median(np.nan_to_num(changes, nan=np.inf), axis=0)
        errors = np.maximum(errors, self.rounding / SPACINGS[1:] / 4)
        # Of those that are good enough, the smallest is the least likely to reach across a ReLU's kink.
        best = np.flatnonzero(errors <= max(errors.min(), 2 * self.rounding ** (2 / 3)))[-1]
        self.spacing *= SPACINGS[1 + best]
        self.error = float(errors[best])
        """Of a derivative, where that is about 1."""
        if self.error > COARSEST:
            raise SettingError(
                f"{what} needs derivatives, and this model's step is too coarse to give them. Half precision "
                "is the usual cause: give a float32 or float64 copy."
            )

    def forward(self, states: Doubles, symbols: Any) -> tuple[Doubles, Doubles]:
        """The next states and the scores."""
        shape = states.shape[:-1]
        rows = np.broadcast_to(symbols, shape).reshape(1, -1)
        scores, after = self.model.run(rows, states.reshape(-1, 1, self.size))
        return after.reshape(*shape, -1).astype(float), scores.reshape(*shape, -1).astype(float)

    point = Point

    def scores(self, states: Doubles, symbols: Any) -> Doubles:
        return self.forward(states, symbols)[1]

    def along(self, point: Point, directions: Doubles, scale: Any = 1.0) -> tuple[Doubles, Doubles, Doubles]:
        """The derivatives of the next state and of the scores along unit `directions` [..., k, number], and
        the next state itself."""
        states = point.states[..., None, :]
        growth = np.maximum(abs(states).max(axis=-1, keepdims=True) / self.usual, 1)
        spacing = scale * self.spacing * np.maximum(np.cbrt(growth), growth / 1000)
        moves = spacing * directions
        count = moves.shape[-2]
        given = np.concatenate([states + moves, states - moves, states], axis=-2)
        after, scores = self.forward(given, np.asarray(point.symbols)[..., None])
        change, lead = ((x[..., :count, :] - x[..., count:-1, :]) / (2 * spacing) for x in (after, scores))
        return change, lead, after[..., -1, :]

    def backward(self, point: Point, errors: Doubles, of_scores: bool = False) -> Doubles:
        """errors · J, where J is the Jacobian of the next state, or of the scores, at `point`."""
        count = max(1, BATCH_NUMBERS // point.states.size)
        parts = []
        for first in range(0, self.size, count):
            directions = np.eye(min(count, self.size - first), self.size, first)
            parts.append((self.along(point, directions)[of_scores] @ errors[..., None])[..., 0])
        return np.concatenate(parts, axis=-1)

    def on_kink(self, states: Doubles, symbol: int, direction: Doubles) -> bool:
        """Whether the slope jumps at one of `states`, so that looking closer does not lessen its change."""
        spacings = self.spacing * np.array([1, 0.25])[:, None, None]
        moves = spacings * direction / np.linalg.norm(direction) * np.array([1, 0, -1])[:, None, None, None]
        ahead, here, behind = self.forward(states + moves, symbol)[0]
        wide, near = np.linalg.norm((ahead + behind - 2 * here) / spacings, axis=-1)
        return bool(((near > wide / 2) & (near > 0.01 + 100 * self.error)).any())

    def backwards(self, start: Doubles, symbols: Integers) -> Iterator[tuple[int, Point]]:
        """Each step of the trajectory under `symbols` [step, word], last first; −1 skips a step."""

        def run(states: Doubles, stretch: slice) -> tuple[Doubles, list[Point]]:
            path = self.model.run(symbols[stretch], states[:, None], "states").states[:, :, 0]
            return path[-1], list(map(Point, np.array([states, *path[:-1]], float), symbols[stretch]))

        for stretch, points in rewind(run, start, len(symbols), span_for(len(symbols), 2 * start.size)):
            yield from zip(range(stretch.stop - 1, -1, -1), reversed(points), strict=False)

    def log_growth(
        self, start: Doubles, vectors: Doubles, symbols: Integers, batches: Integers
    ) -> tuple[Any, Any]:
        """Sums of log |R_ii| [batch, vector], and how often each was raised to what rounding can hide."""
        logs, hidden = np.zeros((batches.max() + 1, len(vectors))), np.zeros(len(vectors))
        for symbol, batch in zip(symbols, batches, strict=True):
            moved, _, start = self.along(Point(start, symbol), vectors)
            if not np.isfinite(moved).all():
                return logs + np.nan, hidden
            basis, triangle = np.linalg.qr(moved.T)
            vectors, sizes = basis.T, abs(triangle.diagonal())
            if batch >= 0:
                logs[batch] += np.log(np.maximum(sizes, self.error))
                hidden += sizes < 4 * self.error
        return logs, hidden
