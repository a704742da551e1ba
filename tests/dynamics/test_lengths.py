import tracemalloc

import numpy as np
import pytest
from dynamics.reference import exact, gaussian, with_feedback
from scipy.linalg import block_diag
from scipy.stats import binomtest

import chaomata as cm

RING = cm.load_machine("ring:3")


def test_an_exact_network_is_right_out_to_100_000():
    found = cm.accuracy_by_length(exact(RING), RING, count=16)
    assert found.lengths.tolist() == [1, 3, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000]
    assert (found.accuracy == 1).all() and "100,000" in repr(found)


def test_a_slow_drift_shows_on_long_words_only():
    """A further unit counts the steps, and outweighs the right answer after 1,000."""
    network = exact(RING)
    drifting = with_feedback(
        block_diag(network.feedback_weights, 1),
        "relu",
        input_weights=np.vstack([network.input_weights, [1, 1]]),
        input_bias=np.append(network.input_bias, 0),
        readout_weights=np.column_stack([network.readout_weights, [0.001, 0, 0]]),
    )
    found = cm.accuracy_by_length(drifting, RING, [10, 100, 10_000], count=300)
    assert found.accuracy[:2].tolist() == [1, 1] and found.accuracy[2] < 0.45
    wilson = binomtest(round(300 * found.accuracy[2]), 300).proportion_ci(method="wilson")
    assert [end[2] for end in found.interval] == pytest.approx(list(wilson), abs=1e-4)


def test_memory_does_not_grow_with_length():
    network, peaks = gaussian(), []
    for length in (10, 20_000, 100_000):
        tracemalloc.start()
        cm.accuracy_by_length(network, RING, [length], count=208)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1] < 64 * 2**20


def test_a_data_set_is_grouped_by_length():
    data = (["a", "b", "aa", "aaa", "aaaa"], [1, 0, 2, 0, 0])
    found = cm.accuracy_by_length(exact(RING), data, [1, 4, 9])
    assert (found.lengths.tolist(), found.count.tolist()) == ([1, 4], [2, 3])
    np.testing.assert_allclose(found.accuracy, [1 / 2, 2 / 3])


@pytest.mark.parametrize("lengths", [5, [0], [10**7], [2.5], []])
def test_bad_lengths_are_refused(lengths):
    with pytest.raises(cm.ChaomataError, match="lengths"):
        cm.accuracy_by_length(gaussian(), RING, lengths)
