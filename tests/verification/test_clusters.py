"""Proofs and faults of saturated networks that remember more than their machine does."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from verification.proofs import LAST_SYMBOL, assert_holds_when_run, echoing, points_in, random_network
from verification.wired import CELLS

import chaomata as cm
from chaomata.verification import checker
from chaomata.verification.prove import WORK, Prover
from chaomata.verification.refute import wrong_words

IS_FIRST = cm.Machine.from_table([[1] + [0] * 7] * 2)
"""Whether the last of eight symbols was the first of them."""


def tanh_network(inputs, feedback, readout, bias=(0, 0)):
    zeros = np.zeros(len(inputs))
    return cm.Network(
        "tanh", IS_FIRST.symbols, IS_FIRST.outputs, inputs, feedback, zeros, zeros, readout, bias
    )


def twins(depth=3):
    """Two equal shift registers hold which symbols were odd. The answer needs their ends to cancel."""
    size = 1 + 2 * depth
    inputs, feedback, readout = np.zeros((size, 8)), np.zeros((size, size)), np.zeros((2, size))
    inputs[0], inputs[1:3] = np.where(np.arange(8) == 0, 6, -6), np.where(np.arange(8) % 2, 6, -6)
    feedback[np.arange(3, size), np.arange(1, size - 2)] = 6
    readout[1, [0, -2, -1]] = 1, 5, -5
    return tanh_network(inputs, feedback, readout)


def test_clusters_are_split_until_the_answer_is_sure():
    prover = Prover(twins(), IS_FIRST)
    assert "budget ran out" in prover.with_intervals(0).sentence
    certificate = prover.with_intervals(0.01).certificate
    assert 1 + 16 < certificate.n_boxes == certificate.n_nodes < 300
    assert_holds_when_run(certificate, twins(), IS_FIRST)


def test_one_wide_box_among_those_that_are_checked_together_is_rejected():
    certificate = cm.verify(twins(), IS_FIRST).certificate
    for box in range(1, certificate.n_boxes, 7):
        low, high = certificate.low.copy(), certificate.high.copy()
        low[box, 3], high[box, 3] = -1, 1
        assert not cm.check_certificate(replace(certificate, low=low, high=high), twins(), IS_FIRST)


@pytest.mark.parametrize("cell", CELLS)
@given(seed=st.integers(0, 999), gain=st.floats(0.1, 8), width=st.floats(0, 1))
def test_the_joint_image_of_boxes_holds_that_of_each(cell, seed, gain, width):
    network, random = random_network(LAST_SYMBOL, cell, 5, gain, seed), np.random.default_rng(seed)
    low = random.uniform(-1, 1, (5, network.structure.wiring.size))
    high, runs = low + 1e-5 + width * random.random(low.shape), [0, 0, 1, 1, 1]
    with np.errstate(all="ignore"):
        images = checker._Bounds(network).joint_images(
            low, high, [0, 2], [0, 0, 1, 1], np.array([0, 1, 0, 1])
        )
    for box, symbol in np.ndindex(5, 2):
        start = points_in(low[box], high[box], 16, random).reshape(16, *network.structure.state_shape)
        after, row = (
            network.run(np.full((1, 16), symbol), start).states.reshape(16, -1),
            2 * runs[box] + symbol,
        )
        assert ((images.low[row] <= after) & (after <= images.high[row])).all()


def test_a_fault_behind_one_long_word_is_found_and_never_proved():
    """A chain of units follows a secret word, and its end turns the answer round."""
    secret = np.random.default_rng(0).integers(1, 8, 25)
    inputs, feedback, readout = np.zeros((26, 8)), np.zeros((26, 26)), np.zeros((2, 26))
    inputs[0], inputs[1:] = (
        np.where(np.arange(8) == 0, 9, -9),
        np.where(secret[:, None] == np.arange(8), -6, -40),
    )
    inputs[1, secret[0]], feedback[np.arange(2, 26), np.arange(1, 25)] = 9, 15
    readout[1, [0, -1]] = 1, 2
    network = tanh_network(inputs, feedback, readout, (0, 2))
    assert cm.evaluate(network, IS_FIRST, 1000).accuracy == 1
    found = cm.refute(network, IS_FIRST, effort=0.1)
    assert IS_FIRST.encode(found.counterexample) == secret.tolist() and "hidden states" in found.tried[-1]
    assert wrong_words(network, IS_FIRST, lambda *_: None)[0][0].tolist() == secret.tolist()
    assert Prover(network, IS_FIRST).with_intervals(0.01).certificate is None


def test_intervals_stop_at_once_on_a_network_that_is_not_saturated():
    works = []
    attempt = Prover(echoing(size=60), LAST_SYMBOL).with_intervals(1, lambda work, _: works.append(work))
    assert attempt.certificate is None and "budget" not in attempt.sentence and max(works) < 3e10


def test_zonotopes_stop_long_before_the_end_of_a_budget_that_cannot_be_enough():
    network, works = cm.train("cycle_navigation", "bounded", hidden_size=48).network, []
    attempt = Prover(network, cm.load_machine("cycle_navigation")).with_zonotopes(
        0.2, lambda work, _: works.append(work)
    )
    assert attempt.certificate is None and max(works) < 0.05 * WORK
