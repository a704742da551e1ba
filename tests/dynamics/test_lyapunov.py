import pickle
from dataclasses import replace

import numpy as np
import pytest
from dynamics.reference import GATES, gaussian, jacobian, size, step, with_feedback
from hypothesis import given
from hypothesis import strategies as st

import chaomata as cm
from chaomata.backends.cpu.tangents import single
from chaomata.backends.numpy import rewind
from chaomata.dynamics.lyapunov import Spectrum
from chaomata.tasks.load import load_task

RING = cm.load_machine("ring:3")


def two_trajectories(network, symbols, discard=200):
    """The mean log growth of the gap between two runs, which is set back to 1e-8 at each step."""
    state, gap = np.random.default_rng(1).uniform(-1, 1, (2, size(network)))
    logs = []
    for symbol in symbols:
        near = step(network, state + 1e-8 * gap / np.linalg.norm(gap), symbol)
        state = step(network, state, symbol)
        gap = near - state
        logs.append(np.log(np.linalg.norm(gap) / 1e-8))
    return np.mean(logs[discard:])


def measured_jacobians(network, steps):
    """Those of the steps that `lyapunov_spectrum` measures, for a network that forgets its start."""
    state, found = np.zeros(size(network)), []
    for symbol in load_task(RING).stream(steps + 200, 0, "balanced")[: steps + 100]:
        found.append(jacobian(network, state, symbol))
        state = step(network, state, symbol)
    return found[100:]


@given(st.integers(0, 10**6), st.floats(0.05, 0.95))
def test_a_linear_map_has_the_logs_of_its_eigenvalues(seed, radius):
    matrix = np.random.default_rng(seed).normal(size=(7, 7))
    moduli = np.sort(np.abs(np.linalg.eigvals(matrix)))[::-1]
    spectrum = cm.lyapunov_spectrum(with_feedback(matrix * radius / moduli[0]), steps=2000, discard=300)
    np.testing.assert_allclose(spectrum, np.log(moduli * radius / moduli[0]), atol=5e-3)


@pytest.mark.parametrize("feedback_init", ["random", "self", "orthogonal"])
@pytest.mark.parametrize("scale", [0.01, 0.2, 0.6, 0.9])
def test_below_1_the_exponent_is_the_log_of_the_scale(feedback_init, scale):
    run = cm.train(RING, "paper", feedback_init=feedback_init, feedback_scale=scale, trials=0)
    assert cm.lyapunov_spectrum(run.initial_network, 1)[0] == pytest.approx(np.log(scale), abs=3e-3)


@pytest.mark.parametrize(
    ("cell", "gain", "driven"),
    [("tanh", 2, False), ("tanh", 4, False), ("tanh", 3, True), ("gru", 6, True), ("lstm", 8, True)],
)
def test_chaos_agrees_with_two_trajectories(cell, gain, driven):
    network = gaussian(cell, 100, gain, bias=0)
    symbols = load_task(RING).stream(5000, 1, "uniform") if driven else [None] * 5000
    spectrum = cm.lyapunov_spectrum(network, 1, RING if driven else None, steps=20_000)
    assert spectrum[0] > 10 * spectrum.error[0] > 0
    assert spectrum[0] == pytest.approx(two_trajectories(network, symbols), abs=0.02)


@pytest.mark.parametrize(("gain", "theory"), [(1.5, 0.065), (2, 0.155), (3, 0.310)])
def test_large_gaussian_networks_follow_mean_field_theory(gain, theory):
    spectrum = cm.lyapunov_spectrum(gaussian("tanh", 1000, gain, bias=0), 1)
    assert spectrum[0] == pytest.approx(theory, abs=0.02)


@pytest.mark.parametrize("cell", GATES)
def test_the_spectrum_sums_to_the_mean_log_determinant(cell):
    network = gaussian(cell, gain=0.6)
    if cell == "relu":  # A unit that is off makes the determinant 0.
        network = replace(network, input_bias=np.full(7, 10), feedback_bias=np.zeros(7))
        network = replace(network, feedback_weights=network.feedback_weights / 3)
    expected = np.mean([np.linalg.slogdet(matrix)[1] for matrix in measured_jacobians(network, 100)])
    spectrum = cm.lyapunov_spectrum(network, task=RING, steps=100)
    assert len(spectrum) == size(network)
    assert spectrum.sum() == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("cell", GATES)
def test_leading_exponents_agree_with_a_forward_qr_of_finite_differences(cell, precision, monkeypatch):
    if precision == "float64":
        monkeypatch.setattr(single, "log_growth", lambda *arguments, **options: None)
    network = gaussian(cell, bias=0.5)
    if cell == "relu":
        network = replace(network, input_bias=np.full(7, 1))
    basis, logs = np.random.default_rng(0).normal(size=(size(network), 3)), []
    for matrix in measured_jacobians(network, 600):
        basis, triangle = np.linalg.qr(matrix @ basis)
        logs.append(np.log(np.abs(triangle.diagonal())))
    spectrum = cm.lyapunov_spectrum(network, 3, RING, steps=600)
    np.testing.assert_allclose(spectrum, np.sort(np.mean(logs[20:], axis=0))[::-1], atol=0.012)


def test_with_nothing_discarded_the_first_step_counts_in_full():
    spectrum = cm.lyapunov_spectrum(with_feedback(np.eye(7) / 2), steps=3, discard=0, start_range=0)
    np.testing.assert_allclose(spectrum, np.log(0.5), atol=1e-5)


def test_the_error_is_the_scatter_between_seeds():
    network = gaussian(units=100, gain=3)
    spectra = [cm.lyapunov_spectrum(network, 1, RING, seed=seed) for seed in range(40)]
    assert 0.6 < np.std(spectra) / np.mean([spectrum.error for spectrum in spectra]) < 1.6


def test_saturated_units_keep_their_exponents():
    """float32 rounds these slopes to 0."""
    network, drives = with_feedback(np.eye(7) / 2, input_bias=np.arange(4.0, 11)), np.arange(4.0, 11)
    states = np.tanh(drives + np.tanh(drives + 0.5) / 2)
    expected = np.log(0.5 / np.cosh(drives + states / 2) ** 2)
    np.testing.assert_allclose(cm.lyapunov_spectrum(network, steps=50), expected, atol=1e-3)


def test_working_in_short_stretches_changes_nothing(monkeypatch):
    network = gaussian("gru", gain=2)
    spectrum, flow = cm.lyapunov_spectrum(network, 3, RING), cm.gradient_flow(network, RING)
    monkeypatch.setattr(single, "CALL_WORK", 1)
    monkeypatch.setattr(rewind, "RECORD_ITEMS", 1)
    np.testing.assert_allclose(cm.lyapunov_spectrum(network, 3, RING), spectrum, atol=1e-4)
    np.testing.assert_array_equal(cm.gradient_flow(network, RING), flow)


def test_values_that_need_care_come_with_a_note():
    growing = cm.lyapunov_spectrum(with_feedback(np.full((7, 7), 3 / 7), "relu", input_bias=np.ones(7)), 1)
    assert growing[0] == pytest.approx(np.log(3), abs=1e-4) and "without bound" in growing.note
    erased = cm.lyapunov_spectrum(with_feedback(np.zeros((7, 7))))
    assert (erased == -np.inf).all() and "erases" in erased.note and erased.kaplan_yorke == 0
    diverged = cm.lyapunov_spectrum(with_feedback(np.full((7, 7), np.nan)))
    assert np.isnan(diverged).all() and "diverged" in repr(diverged)


@pytest.mark.parametrize(
    ("values", "state_size", "dimension"),
    [([0.5, 0, -2], 3, 2.25), ([-0.1, -1], 2, 0), ([0.5, -0.1], 2, 2), ([0.5, -0.1], 9, np.nan)],
)
def test_kaplan_yorke(values, state_size, dimension):
    spectrum = pickle.loads(pickle.dumps(Spectrum(values, np.zeros(len(values)), state_size)))
    np.testing.assert_equal(spectrum.kaplan_yorke, dimension)
    assert type(spectrum[:1]) is type(2 * spectrum) is np.ndarray


def test_symbols_are_matched_by_name():
    network = gaussian()
    swapped = replace(network, symbols=("b", "a"), input_weights=network.input_weights[:, ::-1])
    data = (["aab", "a", ""], [0, 1, 0])
    np.testing.assert_array_equal(*(cm.lyapunov_spectrum(one, 3, data) for one in (network, swapped)))


def test_a_stream_joins_words_where_they_end():
    finite = cm.Machine.from_table([[1, -1], [-1, 2], [-1, -1]], outputs=["0", "1", "2"], symbols="ab")
    for task in finite, cm.Dataset.from_lists(["ab", ""], [0, 1]):
        assert load_task(task).stream(7, 0, "uniform").tolist() == [0, 1, 0, 1, 0, 1, 0]


@pytest.mark.parametrize(
    "bad", [{"count": 0}, {"steps": 10**7}, {"discard": -1}, {"start_range": np.nan}, {"sampling": "any"}]
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(cm.ChaomataError, match=next(iter(bad))):
        cm.lyapunov_spectrum(gaussian(), **bad)
