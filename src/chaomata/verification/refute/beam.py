"""Beam search: go on from the points that look nearest to a wrong answer."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from chaomata.arrays import Floats, Integers
from chaomata.verification.refute.joint import Joint, Points
from chaomata.verification.refute.words import random_walks
from chaomata.verification.work import WORD_WORK

WIDTH = 48
CHILDREN = 4
PIECES = (1, 1, 2, 3, 4, 8)  # symbols in one move
PATIENCE = 24  # moves without a new record, after which a beam starts again elsewhere

Danger = Callable[[Points], Floats]


def dangers(joint: Joint, starts: Points, work: float, random: np.random.Generator) -> list[Danger]:
    """Scores: a small margin, and the distance from a state's usual hidden values, plain and in deviations.

    In deviations, a unit that hardly moves on ordinary words stands out as soon as it starts to drift.
    """
    sample = starts.take(np.arange(max(16, min(int(work / (16 + WORD_WORK)), 2048))) % starts.size)
    sample = joint.advance(sample, random_walks(joint, sample.state, 16, random))
    hidden = sample.hidden.reshape(sample.size, -1)
    states, group, counts = np.unique(sample.state, return_inverse=True, return_counts=True)
    usual = np.zeros((len(states) + 1, hidden.shape[1]), np.float32)
    np.add.at(usual, group, hidden / counts[group, None])
    usual[-1] = hidden.mean(axis=0)
    row = np.full(len(joint.next_state), -1)
    row[states] = np.arange(len(states))
    variances = np.square(hidden - usual[group]).mean(axis=0)

    def distance(weights: Floats) -> Danger:
        return lambda points: (
            np.square(points.hidden.reshape(points.size, -1) - usual[row[points.state]]) @ weights
        )

    return [
        lambda points: -points.margin,
        distance(np.ones_like(variances)),
        distance(1 / (variances + 1e-8)),
    ]


def most_dangerous(points: Points, scores: Floats, count: int) -> NDArray[np.intp]:
    """Distinct points of high score, with no machine state allowed to crowd out the others."""
    order = np.argsort(-scores, kind="stable")
    order = order[points.take(order).distinct(0.02)]
    by_state = np.argsort(points.state[order], kind="stable")
    sorted_states = points.state[order][by_state]
    place = np.empty(len(order), np.intp)
    place[by_state] = np.arange(len(order)) - np.searchsorted(sorted_states, sorted_states)
    return order[np.argsort(place // (count // 6), kind="stable")[:count]]


def beams(
    joint: Joint,
    pool: Points,
    suffixes: Integers,
    scores: list[Danger],
    work: float,
    random: np.random.Generator,
) -> int:
    """Run beams from samples of `pool`, with each score in turn. Returns the number of moves."""
    end, moves, turn = joint.work + work, 0, 0
    while joint.work < end:
        danger, turn = scores[turn % len(scores)], turn + 1
        # The first beams start from the worst of the whole pool, and later ones from ever smaller samples.
        points = pool.take(random.permutation(pool.size)[: max(WIDTH, 4096 >> 2 * (turn // len(scores)))])
        stop, record, idle = min(end, joint.work + work / len(scores)), -np.inf, 0
        while joint.work < stop and idle < PATIENCE:
            values = danger(points)
            kept = most_dangerous(points, values, WIDTH)
            best = float(values[kept[0]])
            record, idle = (best + 1e-3 * abs(best), 0) if best > record else (record, idle + 1)
            points = points.take(np.resize(kept, WIDTH * CHILDREN))
            points = joint.advance(points, random_walks(joint, points.state, random.choice(PIECES), random))
            moves += 1
        joint.branch(points.take(slice(WIDTH)), suffixes)
    return moves
