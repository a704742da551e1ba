"""Fixed points and cycles of a network that reads one symbol for ever, or nothing."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from chaomata import limits
from chaomata.arrays import Doubles
from chaomata.backends.numpy.step import Step
from chaomata.dynamics.differences import Differences
from chaomata.dynamics.words import uniform_words
from chaomata.errors import LimitError, SettingError
from chaomata.models.load import ModelLike, load_model
from chaomata.models.model import Model, require_finite, require_step
from chaomata.models.network import Network
from chaomata.resources import require_memory, single_threaded_blas
from chaomata.seeds import generator
from chaomata.validation import whole_number

SETTLING_STEPS = 600
NEWTON_STEPS = 40
SHARES = 0.5 ** np.arange(6)  # of a move of Newton's, the largest of which that helps is made
SOLVED, EXACT = 1e-9, 1e-13  # the residuals at which Newton's method has succeeded, and at which it stops
SAME = 1e-3  # states that differ by less in every number are one state
ARRIVED = 0.02  # a trajectory that ends this near an orbit has settled on it
RETURNED = 0.25  # a trajectory that comes back this near suggests a cycle
MARGIN = 1e-6

Map = Any  # a `Step` or `Differences`


@dataclass(frozen=True, eq=False)
class Orbit:
    """A fixed point (period 1) or a cycle."""

    symbol: str | None
    """The input that is repeated; None for no input."""
    period: int
    stability: Literal["stable", "marginal", "unstable"]
    multiplier: float
    """The factor by which the worst small perturbation grows in one period: the largest |eigenvalue|."""
    unstable_directions: int
    answers: tuple[str, ...]
    """The network's answer at each state."""
    share: float
    """Of the starting states, those that settled on it."""
    states: Doubles = field(repr=False)
    """[period, number of the state]"""


def find_orbits(
    network: ModelLike,
    symbols: Iterable[str | None] | None = None,
    *,
    starts: int = 24,
    max_period: int = 32,
    seed: int = 0,
) -> list[Orbit]:
    """The fixed points and cycles found under each of `symbols`; by default no input (None) and every symbol.

    The search begins at the start state and at states that random words lead to, `starts` in all. Iterating
    finds the attracting orbits. Newton's method in float64 finds unstable ones, from those states, from
    points between attractors and from near returns. Every orbit is checked, but there may be more than are
    found.

    A model that is no `Network` is searched in its own precision and under symbols only.
    """
    network = load_model(network)
    starts, max_period = whole_number("starts", starts, 1), whole_number("max_period", max_period, 1, 10_000)
    if isinstance(symbols, str):
        raise SettingError(f"symbols must be a list, such as [{symbols!r}].")
    require_step(network, "An orbit")
    native = isinstance(network, Network)
    inputs = [*[None] * native, *network.alphabet] if symbols is None else list(symbols)
    if None in inputs and not native:
        raise SettingError("symbols holds None, for no input, but only a Network can run without one.")
    places = [-1 if symbol is None else int(network.encode([symbol])[0]) for symbol in inputs]
    require_finite(network)
    if (size := network.state_size) > limits.ORBIT_STATE_SIZE:
        raise LimitError(
            f"The state has {size:,} numbers; orbits are found for up to {limits.ORBIT_STATE_SIZE:,}."
        )
    require_memory(64 * starts * max_period * size, "starts and max_period")
    random = generator(whole_number("seed", seed), "orbits")
    words = uniform_words(network, random, 20, starts)
    words[np.arange(20)[:, None] < random.integers(20, size=starts)] = -1
    words[:, 0] = -1
    visited = network.run(words).states.reshape(starts, size).astype(np.float64)
    steps: list[Map] = (
        [Step(network.structure, network.weights, silent) for silent in (False, True)]
        if isinstance(network, Network)
        else [Differences(network, "An orbit")]
    )
    found = []
    # A ReLU network's state may overflow, and then simply settles nowhere.
    with single_threaded_blas(), np.errstate(over="ignore", invalid="ignore"):
        for place in places:
            cycles, ends = _search(step := steps[place < 0], place, visited, max_period)
            orbits = [_describe(network, step, place, cycle, random) for cycle in cycles]
            if orbits:
                gaps = np.array([_gap(ends[:, None], cycle).min(axis=1) for cycle in cycles])
                counts = np.bincount(gaps.argmin(axis=0)[gaps.min(axis=0) < ARRIVED], minlength=len(cycles))
                orbits = [replace(one, share=int(n) / starts) for one, n in zip(orbits, counts, strict=True)]
            found += sorted(orbits, key=lambda one: (one.stability == "unstable", -one.share, one.period))
    return found


def _gap(first: Doubles, second: Doubles) -> Doubles:
    return np.nan_to_num(np.abs(first - second).max(axis=-1), nan=np.inf, posinf=np.inf)


def _solved(step: Map, state: Doubles) -> float:
    return max(SOLVED, min(100 * step.rounding * max(1, abs(state).max()), SAME / 2))


def _path(step: Map, symbol: int, state: Doubles, steps: int) -> Doubles:
    """`state` and the `steps` states after it."""
    states = [state]
    for _ in range(steps):
        states.append(step.forward(states[-1], symbol)[0])
    return np.array(states)


def _monodromy(step: Map, symbol: int, states: Doubles) -> Doubles:
    """The Jacobian of the steps from all of `states` in turn."""
    product = np.eye(step.size)
    for state in states[::-1]:
        product = step.backward(step.point(state, symbol), product)
    return product


def _newton(step: Map, symbol: int, state: Doubles, period: int) -> Doubles | None:
    """The cycle through a solution of F^period(x) = x near `state`, at its least period, or None."""
    path = _path(step, symbol, state, period)
    for _ in range(NEWTON_STEPS):
        if (
            not max(EXACT, 4 * step.rounding)
            < (size := np.linalg.norm(residual := path[-1] - path[0]))
            < np.inf
        ):
            break
        try:
            move = np.linalg.solve(np.eye(step.size) - _monodromy(step, symbol, path[:-1]), residual)
        except np.linalg.LinAlgError:
            break
        trials = _path(step, symbol, path[0] + SHARES[:, None] * move, period)
        if not (better := np.linalg.norm(trials[-1] - trials[0], axis=1) < (1 - SHARES / 4) * size).any():
            break
        path = trials[:, better.argmax()]
    if not _gap(path[-1], path[0]) < _solved(step, path[0]):
        return None
    least = int(np.argmax(_gap(path[1:], path[0]) < SAME)) + 1
    return path[:-1] if least == period else _newton(step, symbol, path[0], least)


def _search(step: Map, symbol: int, visited: Doubles, max_period: int) -> tuple[list[Doubles], Doubles]:
    """The distinct cycles found, and where each start has got to."""
    cycles: list[Doubles] = []

    def known(state: Doubles) -> bool:
        return any(_gap(cycle, state).min() < SAME for cycle in cycles)

    def attempt(state: Doubles, period: int) -> None:
        cycle = None if known(state) else _newton(step, symbol, state, period)
        if cycle is not None and not known(cycle[0]):
            cycles.append(cycle)

    def follow_returns(paths: Doubles) -> None:
        for gaps, state in zip(_gap(paths[1:], paths[0]).T, paths[0], strict=True):
            # The first return that is about as near as any; later ones are its multiples.
            if (nearest := gaps.min()) < RETURNED:
                attempt(state, int(np.argmax(gaps <= 2 * nearest + _solved(step, state))) + 1)

    ends = visited
    for _ in range(SETTLING_STEPS):
        ends = step.forward(ends, symbol)[0]
    follow_returns(_path(step, symbol, ends, max_period))
    # A saddle tends to lie between two attractors, and an unstable point inside a cycle.
    centres = [cycle.mean(axis=0) for cycle in cycles]
    between = [(centres[index - 1] + centres[index]) / 2 for index in range(1, len(centres))]
    follow_returns(_path(step, symbol, visited, max_period))
    for state in [*centres, *between, *visited]:
        attempt(state, 1)
    return cycles, ends


def _describe(network: Model, step: Map, symbol: int, cycle: Doubles, random: np.random.Generator) -> Orbit:
    moduli = np.abs(np.linalg.eigvals(_monodromy(step, symbol, cycle)))
    margin, nudge = (
        max(MARGIN, 10 * step.error * max(1, abs(cycle).max() / step.usual)),
        random.normal(size=step.size),
    )
    multiplier, directions = float(moduli.max()), int((moduli > 1 + margin).sum())
    if step.on_kink(cycle, symbol, nudge):
        # On a kink, as at 0 in a ReLU network with no bias, the Jacobian says nothing: follow a nudge.
        multiplier = _growth(step, symbol, cycle, nudge)
        directions = int(multiplier > 1 + margin)
    outputs = step.scores(np.roll(cycle, 1, axis=0), symbol)
    return Orbit(
        None if symbol < 0 else network.symbols[symbol],
        len(cycle),
        "unstable" if directions else "stable" if multiplier < 1 - margin else "marginal",
        multiplier,
        directions,
        tuple(network.outputs[answer] for answer in outputs.argmax(axis=1)),
        0.0,
        cycle,
    )


def _growth(step: Map, symbol: int, cycle: Doubles, nudge: Doubles) -> float:
    """The mean factor by which a small perturbation grows in a period, once it has settled."""
    logs, end = [], _path(step, symbol, cycle[0], len(cycle))[-1]
    for _ in range(200):
        nudge = nudge * (step.spacing / np.linalg.norm(nudge))
        nudge = _path(step, symbol, cycle[0] + nudge, len(cycle))[-1] - end
        if not nudge.any():
            return 0.0
        logs.append(np.log(np.linalg.norm(nudge) / step.spacing))
    return float(np.exp(np.mean(logs[100:])))
