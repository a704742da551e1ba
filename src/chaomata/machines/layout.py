"""Where the states, arrows and labels of a diagram go. Positions are complex numbers x + iy, in points."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import shortest_path

Points = NDArray[np.complex128]
Pair = tuple[int, int]
ALONG = np.linspace(0, 1, 121)
DIRECTIONS = np.exp(2j * np.pi * np.arange(24) / 24)
START_ARROW = 22.0
LOOP = 30.0  # How far a loop's control points reach beyond its state.


class Layout(NamedTuple):
    centers: Points
    start_arrow: Points
    curves: dict[Pair, Points]
    labels: dict[Pair, complex]


def lay_out(n_states: int, start: int, sizes: Mapping[Pair, complex], radius: float) -> Layout:
    """Arrange states of this radius and arrows whose labels have these sizes (width + i height)."""
    links = [pair for pair in sizes if pair[0] != pair[1]]
    widest = max((sizes[pair].real for pair in links), default=0)
    crowding = max(len(links) / n_states - 2, 0)
    spacing = 2 * radius + max(48, widest + 16) + 22 * min(crowding, 5)
    centers = spacing * _place_states(n_states, start, links)
    curves = {pair: _link(centers, pair, pair[::-1] in sizes, radius) for pair in links}

    def ink() -> Points:
        return np.concatenate([(centers[:, None] + radius * DIRECTIONS).ravel(), *curves.values()])

    direction = _free_direction(centers[start], radius, ink(), -1)
    start_arrow = centers[start] + direction * (radius + START_ARROW * ALONG[::-1])
    for state in range(n_states):
        if (state, state) in sizes:
            outward = centers[state] - centers.mean() + 1j
            direction = _free_direction(centers[state], radius, np.append(ink(), start_arrow), outward)
            curves[state, state] = _loop(centers[state], direction, radius)
    labels = _place_labels(curves, sizes, np.append(ink(), start_arrow), centers, radius)
    return Layout(centers, start_arrow, curves, labels)


def _place_states(n_states: int, start: int, links: Sequence[Pair]) -> Points:
    """Positions at least 1 apart: the tidiest of several stress layouts, with the start on the left."""
    if n_states == 1:
        return np.zeros(1, complex)
    adjacent = np.zeros((n_states, n_states), bool)
    for pair in links:
        adjacent[pair] = adjacent[pair[::-1]] = True
    hops = shortest_path(adjacent, unweighted=True)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    generator = np.random.default_rng(0)
    circle = -np.exp(-2j * np.pi * np.arange(n_states) / n_states)
    # Classical scaling lays a chain straight; the trace of a circle parts states that it would stack.
    centering = np.eye(n_states) - 1 / n_states
    variances, axes = np.linalg.eigh(-centering @ hops**2 @ centering / 2)
    scaled = (axes * np.sqrt(abs(variances)))[:, -2:] @ [1j, 1] + 1e-3 * circle
    starts = [scaled, circle, *(generator.normal(size=(10, n_states, 2)) @ [1, 1j])]
    edges = np.argwhere(np.triu(adjacent))
    points = min((_relax(first, hops) for first in starts), key=lambda points: _clutter(points, edges))

    points = points - points.mean()
    elongation = (points**2).sum() / (abs(points) ** 2).sum()
    if abs(elongation) > 0.1:
        points *= np.exp(-0.5j * np.angle(elongation))
    elif n_states == 4:
        points *= np.exp(1j * (0.75 * np.pi - np.angle(points[start])))
    else:
        points *= np.exp(-1j * np.angle(points[start]))
    if points[start].real > 0:
        points = -points.conj()
    return points.conj() if points[(start + 1) % n_states].imag < 0 else points


def _relax(points: Points, hops: NDArray[np.float64]) -> Points:
    """Minimise Σ weight × (distance - hops)² by majorisation, then push crowded states apart."""
    others = ~np.eye(len(points), dtype=bool)
    weights = others / np.maximum(hops, 1) ** 2
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    for _ in range(200):
        points = inverse @ (weights * hops * np.sign(points[:, None] - points)).sum(axis=1)
    for _ in range(40):
        offsets = points[:, None] - points
        points = points + 0.4 * (np.maximum(0.9 - abs(offsets), 0) * np.sign(offsets)).sum(axis=1)
    return points / max(abs(points[:, None] - points)[others].min(), 0.1)


def _clutter(points: Points, edges: NDArray[np.intp]) -> int:
    """Crossings of straight edges, plus the states that they run over."""
    tails, heads = points[edges.T]
    # Each state in each edge's own frame, where the edge runs from 0 to 1.
    seen = (points - tails[:, None]) / (heads - tails)[:, None]
    separates = seen.imag[:, edges[:, 0]] * seen.imag[:, edges[:, 1]] < -1e-9
    run_over = (abs(seen.real - 0.5) < 0.45) & (abs(seen.imag) * abs(heads - tails)[:, None] < 0.2)
    return int((separates & separates.T).sum() + 2 * run_over.sum())


def _link(centers: Points, pair: Pair, two_way: bool, radius: float) -> Points:
    """The straightest arc that clears the other states; opposite arrows bend to opposite sides."""
    tail, head = centers[list(pair)]
    others = np.delete(centers, pair)
    bends = [20, 34, 50, 70, 95] if two_way else [0, 25, -25, 50, -50, 80, -80, 120, -120]
    arcs = [
        tail + (head - tail) * ALONG + 2j * bend * np.sign(head - tail) * ALONG * (1 - ALONG)
        for bend in bends
    ]
    arc = max(arcs, key=lambda arc: abs(arc[:, None] - others).min(initial=radius + 9))
    # Sample again between the rims, so that the arrowhead touches its state.
    leaves = np.interp(radius, np.maximum.accumulate(abs(arc - tail)), ALONG)
    arrives = np.interp(radius, np.maximum.accumulate(abs(arc[::-1] - head)), ALONG[::-1])
    return np.interp(np.linspace(leaves, arrives, len(ALONG)), ALONG, arc)


def _loop(center: complex, direction: complex, radius: float) -> Points:
    """A cubic Bézier curve from the rim and back."""
    reach = np.array([radius, radius + LOOP, radius + LOOP, radius])
    spread = np.array([7, 22, -22, -7]) / reach
    controls = center + direction * reach * np.exp(1j * spread)
    weights = [count * ALONG**i * (1 - ALONG) ** (3 - i) for i, count in enumerate([1, 3, 3, 1])]
    return np.asarray(controls @ weights)


def _free_direction(center: complex, radius: float, ink: Points, preferred: complex) -> complex:
    """The direction nearest to `preferred` among those with room beside the state."""
    room = abs((center + (radius + 22) * DIRECTIONS)[:, None] - ink).min(axis=1)
    return complex(DIRECTIONS[(np.minimum(room, 21) + (DIRECTIONS / np.sign(preferred)).real).argmax()])


def _place_labels(
    curves: Mapping[Pair, Points], sizes: Mapping[Pair, complex], ink: Points, centers: Points, radius: float
) -> dict[Pair, complex]:
    """Put each label beside its arrow, where it covers the least and is nearest to the middle."""
    labels: dict[Pair, complex] = {}
    for pair in sorted(curves, key=lambda pair: (pair[0] != pair[1], abs(np.diff(curves[pair])).sum())):
        curve, half = curves[pair], sizes[pair] / 2
        loop = pair[0] == pair[1]
        shifts = np.repeat(
            [0, 12, -12, 24, -24] if loop else [0, 8, -8, 16, -16, 24, -24, 32, -32, 40, -40], 2
        )
        anchors = len(curve) // 2 + shifts
        normals = 1j * np.sign(curve[anchors + 1] - curve[anchors - 1]) * np.resize([1, -1], len(anchors))
        # Beside a slanting arrow the label's corner is nearest to it; otherwise the middle of a side is.
        corner = (
            np.clip(3 * normals.real, -1, 1) * half.real + 1j * np.clip(3 * normals.imag, -1, 1) * half.imag
        )
        places = curve[anchors] + corner + normals

        outward = (normals / np.sign(places - centers.mean() + 1e-3j)).real
        cost = _overlap(places, half, ink, np.zeros_like(ink)) + abs(shifts) / 10 - 0.1 * outward
        cost += 60 * _overlap(
            places, half, np.array([*labels.values()]), np.array([sizes[p] / 2 for p in labels])
        )
        cost += 60 * _overlap(places, half, centers, np.full_like(centers, 0.8 * radius * (1 + 1j)))
        if pair[::-1] in curves:  # Between two opposite arrows a label could belong to either.
            cost[1::2] += 30
        labels[pair] = complex(places[cost.argmin()])
    return labels


def _overlap(places: Points, half: complex, others: Points, halves: Points) -> NDArray[np.intp]:
    """How many of the other boxes a box at each place would touch."""
    offsets, reach = places[:, None] - others, half + halves
    return np.asarray(((abs(offsets.real) < reach.real) & (abs(offsets.imag) < reach.imag)).sum(axis=1))
