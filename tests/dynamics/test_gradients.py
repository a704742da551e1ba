import numpy as np
import pytest
from dynamics.reference import GATES, gaussian, size, step, with_feedback

import chaomata as cm
from chaomata.tasks.load import load_task


def by_finite_differences(network, word, label):
    """‖∂m/∂s‖ for each state after a symbol, last first."""

    def margin(state, rest):
        for symbol in rest:
            state = step(network, state, symbol)
        outputs = network.readout_weights @ state[: network.hidden_size]
        return outputs[label] - np.delete(outputs, label).mean()

    state, sizes = np.zeros(size(network)), []
    for time, symbol in enumerate(word, start=1):
        state = step(network, state, symbol)
        nudges, rest = 1e-6 * np.eye(len(state)), word[time:]
        sizes.append(np.linalg.norm([margin(state + n, rest) - margin(state - n, rest) for n in nudges]))
    return np.array(sizes[::-1]) / sizes[-1]


@pytest.mark.parametrize("cell", GATES)
def test_it_agrees_with_finite_differences(cell):
    network, machine = gaussian(cell, gain=1.5), cm.load_machine("ring:3")
    words = load_task(machine).sample(4, 8, 0, "balanced", "gradient")
    pairs = zip(words.symbols.T, words.labels[-1], strict=True)
    expected = np.mean([by_finite_differences(network, *pair) for pair in pairs], axis=0)
    np.testing.assert_allclose(cm.gradient_flow(network, machine, length=8, count=4), expected, 1e-4, 1e-8)


def test_each_word_of_a_data_set_counts_as_far_back_as_it_goes():
    network = gaussian("gru")
    short, long = by_finite_differences(network, [1, 0], 0), by_finite_differences(network, [0, 0, 1, 1], 2)
    flow = cm.gradient_flow(network, (["ba", "aabb"], [0, 2]), length=5)
    np.testing.assert_allclose(flow, [*(short + long[:2]) / 2, *long[2:], np.nan], 1e-4)


def test_logarithms_outlast_float64():
    network = with_feedback(np.eye(7) / 16, readout_weights=np.eye(3, 7))
    np.testing.assert_allclose(cm.gradient_flow(network, length=500, log=True), -np.log(16) * np.arange(500))


def test_a_diverged_network_has_none():
    assert np.isnan(cm.gradient_flow(with_feedback(np.full((7, 7), np.inf)), "ring:3")).all()
