"""Long repeats of short words, under which a small drift adds up.

An orbit is one loop repeated from one point. All orbits run for a while, and then for twice as long, and so
on. Each stage has the same work, so the fewer orbits go on, the longer they get. Those that have converged or
merged stop first. After each stage, suffixes expose a network that has lost its state without yet answering
wrongly.
"""

import numpy as np
from numpy.typing import NDArray

from chaomata.arrays import Floats, Integers
from chaomata.backends.cpu.inference import ROWS
from chaomata.verification.refute.joint import Joint, Points, join
from chaomata.verification.refute.words import padded, random_walks, short_loops
from chaomata.verification.work import WORD_WORK

FIRST_STAGE = 64  # symbols
LONGEST_LOOP = 16
LONGEST_ORDER = 32
RANDOM_SUFFIX = 24
ROUNDING = 4e-6  # A few units in the last place of float32: what a converged orbit still moves by.


def _orbits(joint: Joint, starts: Points, count: int, random: np.random.Generator) -> tuple[Points, Integers]:
    """Start points and their loops [step, orbit]: the shortest loops from every point, then random ones."""
    loops = padded(short_loops(joint.n_symbols, max(joint.n_symbols, count // (2 * starts.size))))
    # Loops vary fastest, so that every symbol is tried somewhere even if not every point is.
    pairs = np.arange(min(count * 3 // 4, loops.shape[1] * starts.size))
    chosen, sources = pairs % loops.shape[1], pairs // loops.shape[1]
    drawn = random.integers(starts.size, size=count - len(pairs))
    walks = random_walks(joint, starts.state[drawn], LONGEST_LOOP, random)
    walks[np.arange(LONGEST_LOOP)[:, None] >= random.integers(2, LONGEST_LOOP + 1, len(drawn))] = -1
    walks = np.take_along_axis(walks, np.argsort(walks < 0, axis=0, kind="stable"), axis=0)
    listed = np.pad(loops[:, chosen], ((0, LONGEST_LOOP - len(loops)), (0, 0)), constant_values=-1)
    order = np.argsort((listed >= 0).sum(axis=0), kind="stable")
    loops, sources = np.hstack([listed[:, order], walks]), np.concatenate([sources[order], drawn])
    return starts.take(sources[loops[0] >= 0]), loops[:, loops[0] >= 0]


def _periods(joint: Joint, states: Integers, loops: Integers) -> NDArray[np.int64]:
    """The symbols after which the machine is back where it was; the loop's length if too many."""
    first = states = joint.walk(states, np.tile(loops, (LONGEST_ORDER, 1)))[2]
    orders = np.zeros(len(states), np.int64)
    for order in range(1, LONGEST_ORDER + 1):
        states = joint.walk(states, loops)[2]
        orders[(orders == 0) & (states == first)] = order
    return np.asarray(np.maximum(orders, 1) * (loops >= 0).sum(axis=0))


def _repeated(loops: Integers, periods: NDArray[np.int64], steps: int) -> Integers:
    """Each loop for about `steps` symbols: whole periods, six at a time in case the network has its own."""
    lengths = (loops >= 0).sum(axis=0)
    unit = np.select([12 * periods <= steps, periods <= steps], [6 * periods, periods], lengths)
    words = np.empty((steps, len(lengths)), np.int32)
    for length in np.unique(lengths):
        words[:, lengths == length] = np.tile(loops[:length, lengths == length], (steps // length + 1, 1))[
            :steps
        ]
    words[np.arange(steps)[:, None] >= steps // unit * unit] = -1
    return words


def _movement(before: Floats, after: Floats) -> Floats:
    """How far each orbit has moved. A unit that grows from nearly 0 counts by its growth."""
    moved = np.abs(after - before) / np.maximum(np.abs(before), 1)
    growing = (np.abs(before) < 1e-5) & (np.abs(after) > 1.001 * np.abs(before))
    return np.asarray(np.nan_to_num(np.where(growing, 1, moved), nan=0).max(axis=(1, 2)))


def _in_turn(*rankings: NDArray[np.intp]) -> NDArray[np.intp]:
    """One ranking, which takes the best that is left from each of several in turn."""
    merged = np.column_stack(rankings).ravel()
    return np.asarray(merged[np.sort(np.unique(merged, return_index=True)[1])])


def repeats(
    joint: Joint, starts: Points, suffixes: Integers, work: float, longest: int, random: np.random.Generator
) -> tuple[int, int, Points]:
    """Repeat loops for up to `longest` symbols. Returns the orbits' number, greatest length and ends."""
    end = joint.work + work
    stages = [FIRST_STAGE << max(stage - 1, 0) for stage in range((longest // FIRST_STAGE).bit_length())]
    probing = suffixes.shape[1] * (len(suffixes) + WORD_WORK) + 2 * (RANDOM_SUFFIX + WORD_WORK)
    count = max(ROWS, int(work / len(stages) / (FIRST_STAGE + probing)))
    points, loops = _orbits(joint, starts, count, random)
    count, reached, ends = points.size, 0, [starts]
    periods = _periods(joint, points.state, loops)
    for stage, steps in enumerate(stages):
        if not points.size or (stage and joint.work + ROWS * steps > end):
            break
        before, points = points, joint.advance(points, _repeated(loops, periods, steps))
        reached += steps
        moved = np.where(before.state == points.state, _movement(before.hidden, points.hidden), 1)
        joint.branch(points, suffixes)
        twice = points.take(np.repeat(np.arange(points.size), 2))
        joint.advance(twice, random_walks(joint, twice.state, RANDOM_SUFFIX, random))
        ends.append(points)

        # Orbits of one loop that have met go on as one.
        loop_numbers = np.unique(loops, axis=1, return_inverse=True)[1]
        going = points._replace(state=loop_numbers * len(joint.next_state) + points.state).distinct(1e-4)
        going = going[moved[going] > ROUNDING]
        later = stages[stage + 1 :]
        spare = max(end - joint.work - ROWS * sum(later), 0) / max(len(later), 1)
        room = ROWS * (1 + int(spare / (ROWS * (2 * steps + probing))))
        by_merit = _in_turn(
            np.arange(len(going)), np.argsort(-moved[going]), np.argsort(points.margin[going])
        )
        kept = np.sort(going[by_merit[:room]])
        points, loops, periods = points.take(kept), loops[:, kept], periods[kept]
    return count, reached, join(ends)
