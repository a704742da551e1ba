"""Two copies of a machine that read the same word: whether they can meet, and how fast they do.

The functions take a [states, symbols] table of next states. Up to `limits.PROFILE_PAIR_TRANSITIONS` they
work on the graph of all pairs of states; past it they sample, with a fixed seed and a bounded effort.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph, linalg

from chaomata import limits

HORIZON = 50  # Symbols after which `still_differ` is measured: the paper's longest trial.
DENSE_PAIRS = 500
FACTORED_PAIRS = 5000
SAMPLED_PAIRS = 4096
SAMPLED_STEPS = 1000


class Forgetting(NamedTuple):
    rate: float
    still_differ: float
    exact: bool


def pairs_fit(table: NDArray[np.int32]) -> bool:
    n_states, n_symbols = table.shape
    return n_states * (n_states - 1) // 2 * n_symbols <= limits.PROFILE_PAIR_TRANSITIONS


def pair_chain(table: NDArray[np.int32]) -> tuple[sparse.csr_array, NDArray[np.bool_]]:
    """The Markov chain on pairs, in `triu_indices` order, and which pairs have a symbol in common.

    A symbol is drawn uniformly from those defined in both states. The last node stands for "met".
    """
    first, second = np.triu_indices(len(table), 1)
    met = len(first)
    number = np.full((len(table), len(table)), met)
    number[first, second] = number[second, first] = np.arange(met)
    shared = (table[first] >= 0) & (table[second] >= 0)
    pair, symbol = np.nonzero(shared)
    target = number[table[first[pair], symbol], table[second[pair], symbol]]
    choices = shared.sum(axis=1)
    return sparse.csr_array((1 / choices[pair], (pair, target)), shape=(met + 1, met + 1)), choices > 0


def meeting_distances(table: NDArray[np.int32]) -> NDArray[np.float64]:
    """[states, states]: the length of a shortest word that takes both to one state, or infinity."""
    chain, _ = pair_chain(table)
    distances = np.zeros((len(table), len(table)))
    distances[np.triu_indices(len(table), 1)] = _steps_to_meet(chain)
    return distances + distances.T


def forgetting(table: NDArray[np.int32]) -> Forgetting:
    """How random input erases the difference between two copies that start in a random pair of states.

    P(they differ after t symbols) decays as (1 - rate)^t, where 1 - rate is the spectral radius of the pair
    chain without "met". Pairs with no symbol in common cannot read the same word: they are not started
    from, and copies that arrive at one differ for good.
    """
    if not pairs_fit(table):
        return _sampled_forgetting(table)
    chain, movable = pair_chain(table)
    if not movable.any():
        return Forgetting(1.0, 0.0, exact=True)
    apart = chain[:-1, :-1] + sparse.diags_array((~movable).astype(float))
    differ = np.ones(len(movable))
    for _ in range(HORIZON):
        differ = apart @ differ
    still_differ = min(float(differ[movable].mean()), 1.0)
    if np.isinf(_steps_to_meet(chain)[movable]).any() or chain[:-1, :-1][:, ~movable].nnz:
        return Forgetting(0.0, still_differ, exact=True)
    try:
        radius = _spectral_radius(apart[movable][:, movable])
    except linalg.ArpackError:
        return Forgetting(_sampled_forgetting(table).rate, still_differ, exact=False)
    return Forgetting(max(1 - radius, 0.0), still_differ, exact=True)


def _steps_to_meet(chain: sparse.csr_array) -> NDArray[np.float64]:
    return np.asarray(csgraph.dijkstra(chain.T, indices=chain.shape[0] - 1, unweighted=True)[:-1])


def _spectral_radius(matrix: sparse.csr_array) -> float:
    # Steps between strong components change no eigenvalue, but they make equal ones ill-conditioned.
    _, component = csgraph.connected_components(matrix, connection="strong")
    steps = matrix.tocoo()
    steps.data *= component[steps.row] == component[steps.col]
    steps.eliminate_zeros()
    recurrent = np.unique(steps.row)
    matrix = steps.tocsr()[recurrent][:, recurrent]
    if len(recurrent) <= DENSE_PAIRS:
        return float(np.abs(np.linalg.eigvals(matrix.toarray())).max(initial=0))
    restarts = int(np.clip(1e6 / len(recurrent), 10, 200))
    search = partial(
        linalg.eigs, k=1, v0=np.ones(len(recurrent)), maxiter=restarts, return_eigenvectors=False
    )
    try:
        (largest,) = search(matrix, which="LR", tol=1e-10)
    except linalg.ArpackNoConvergence:
        # Slow forgetting crowds the eigenvalues near 1. Inverting there parts them, at the cost of an LU.
        if len(recurrent) > FACTORED_PAIRS:
            raise
        (largest,) = search(matrix.tocsc(), sigma=1 + 1e-9)
    return float(largest.real)


def _sampled_forgetting(table: NDArray[np.int32]) -> Forgetting:
    """Follow a population of pairs, replacing each pair that meets by a copy of one that has not."""
    generator = np.random.default_rng(0)
    n_states, n_symbols = table.shape
    first = generator.integers(n_states, size=SAMPLED_PAIRS)
    pairs = np.stack([first, (first + generator.integers(1, n_states, size=SAMPLED_PAIRS)) % n_states])
    has_gaps = bool((table < 0).any())
    if has_gaps:
        pairs = pairs[:, [(table[pair] >= 0).all(axis=0).any() for pair in pairs.T]]
    kept = np.zeros(SAMPLED_STEPS)
    for step in range(SAMPLED_STEPS):
        moved = table[pairs, generator.integers(n_symbols, size=pairs.shape[1])]
        for _ in range(16 * has_gaps):  # Draw again where a symbol is undefined; what still fails waits.
            (again,) = np.nonzero((moved < 0).any(axis=0))
            moved[:, again] = table[pairs[:, again], generator.integers(n_symbols, size=len(again))]
        pairs = np.where((moved < 0).any(axis=0), pairs, moved)
        apart = pairs[0] != pairs[1]
        if not apart.any():
            break
        kept[step] = apart.mean()
        pairs[:, ~apart] = pairs[:, generator.choice(np.flatnonzero(apart), size=int((~apart).sum()))]
    rate = 1 - kept[SAMPLED_STEPS // 2 :].mean()
    return Forgetting(float(rate), float(kept[:HORIZON].prod()), exact=False)
