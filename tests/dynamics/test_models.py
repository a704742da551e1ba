"""The dynamics of a user's step, against closed forms and the same network's exact derivatives."""

import numpy as np
import pytest
from models.functions import exact, stepped
from verification.proofs import random_network
from verification.wired import CELLS, wired

import chaomata as cm

MACHINE = cm.load_machine("tomita:4")
KINDS = [np.float32, np.float64]


def from_map(function, start):
    def step(state, indices):
        state = function(state)
        return state, np.stack([state.sum(axis=1), 0 * state[:, 0]], axis=1)

    return cm.Model("a", "xy", start=np.asarray(start), step=step)


@pytest.mark.parametrize("kind", KINDS)
def test_the_henon_map_has_its_published_exponents(kind):
    model = from_map(
        lambda s: np.stack([1 - 1.4 * s[:, 0] ** 2 + s[:, 1], 0.3 * s[:, 0]], 1), np.zeros(2, kind)
    )
    spectrum = cm.lyapunov_spectrum(model, steps=5000)
    assert spectrum[0] == pytest.approx(0.419, abs=0.02) and spectrum.sum() == pytest.approx(
        np.log(0.3), 1e-3
    )


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_the_logistic_map_at_any_scale_has_its_orbits(scale):
    model = from_map(lambda s: 3.2 * s * (1 - s / scale), np.float32([0.3 * scale]))
    assert cm.lyapunov_spectrum(model)[0] == pytest.approx(np.log(0.16) / 2, abs=0.01)
    if scale == 1:
        cycle, *_, point = cm.find_orbits(model)
        assert (cycle.period, cycle.share, point.period, point.stability) == (2, 1, 1, "unstable")
        assert (cycle.multiplier, point.multiplier) == pytest.approx((0.16, 1.2), abs=0.01)


def test_the_gradient_of_a_linear_map_falls_by_its_factor():
    flow = cm.gradient_flow(from_map(lambda s: 0.7 * s + 1, np.zeros(3)), length=30)
    np.testing.assert_allclose(flow, 0.7 ** np.arange(30), rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cell", CELLS)
def test_differences_agree_with_exact_derivatives(cell, kind):
    network = random_network(MACHINE, cell)
    model = stepped(network, kind)
    ours, theirs = (cm.lyapunov_spectrum(one, 3, MACHINE) for one in (network, model))
    np.testing.assert_allclose(theirs[np.isfinite(ours)], ours[np.isfinite(ours)], atol=0.02)
    assert ("too high" in theirs.note) == (cell == "relu")
    ours, theirs = (cm.gradient_flow(one, MACHINE, length=12, count=1, log=True) for one in (network, model))
    np.testing.assert_allclose(theirs[:-1], ours[1:] - ours[1], atol=0.02)
    ours, theirs = (cm.state_pca(one, MACHINE) for one in (network, model))
    np.testing.assert_allclose(theirs.points, ours.points, atol=1e-3)
    ours, theirs = (cm.find_orbits(one, ["1"])[0] for one in (network, model))
    assert (theirs.period, theirs.stability, theirs.answers) == (ours.period, ours.stability, ours.answers)
    assert theirs.multiplier == pytest.approx(ours.multiplier, abs=0.01)


def test_a_cycles_answers_are_those_of_its_states():
    network = wired(cm.load_machine("cyclic:3"))
    cycles = [one for one in cm.find_orbits(stepped(network)) if one.period == 3]
    for cycle in cycles:
        answers = (cycle.states @ network.readout_weights.T).argmax(axis=1)
        assert cycle.answers == tuple(network.outputs[at] for at in answers)
    assert cycles


def test_exponents_that_rounding_hides_are_marked():
    assert "may be too high" in cm.lyapunov_spectrum(stepped(wired(MACHINE), np.float32), 2).note


def test_float32_inside_a_float64_step_is_noticed():
    model = from_map(lambda s: np.tanh(np.float32(0.5 * s + 0.3)).astype(float), np.zeros(1))
    point = cm.find_orbits(model)[0].states[0, 0]
    assert cm.lyapunov_spectrum(model)[0] == pytest.approx(np.log(0.5 * (1 - point**2)), abs=1e-3)


@pytest.mark.parametrize("measure", [cm.lyapunov_spectrum, cm.gradient_flow, cm.state_pca, cm.find_orbits])
def test_what_needs_more_says_so(measure):
    with pytest.raises(cm.ChaomataError, match="whole words only"):
        measure(exact(MACHINE, "each"))
    if measure is not cm.state_pca:
        with pytest.raises(cm.ChaomataError, match="holds integers"):
            measure(exact(MACHINE, "step"))


@pytest.mark.parametrize(
    ("model", "figures", "says"),
    [
        (lambda: stepped(random_network(MACHINE, "lstm")), 5, "a state of 16 numbers"),
        (lambda: exact(MACHINE, "step"), 2, "holds integers"),
        (lambda: exact(MACHINE, "last"), 1, "whole words only"),
    ],
)
def test_the_page_shows_what_the_model_offers(model, figures, says, tmp_path):
    cm.write_inspection(model(), MACHINE, out=tmp_path / "page.html", longest=30, steps=100)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count("<figure") == figures and says in page
