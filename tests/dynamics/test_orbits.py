import numpy as np
import pytest
from dynamics.reference import GATES, exact, gaussian, jacobian, step, with_feedback
from scipy.optimize import brentq

import chaomata as cm

ROOT = brentq(lambda x: np.tanh(2 * x) - x, 0.1, 1)
SLOPE = 2 * (1 - ROOT**2)


def test_a_bistable_unit():
    network = with_feedback([[2.0]], input_weights=[[0.5, -0.5]])
    *stable, saddle = cm.find_orbits(network, [None])
    assert sorted(orbit.states.item() for orbit in stable) == pytest.approx([-ROOT, ROOT])
    assert [(orbit.stability, orbit.multiplier) for orbit in stable] == [("stable", pytest.approx(SLOPE))] * 2
    assert (saddle.stability, saddle.multiplier, saddle.states.item()) == ("unstable", 2, 0)
    assert sum(orbit.share for orbit in [*stable, saddle]) == pytest.approx(1)


def test_negative_feedback_gives_a_cycle_of_two():
    cycle, centre = cm.find_orbits(with_feedback([[-2.0]], input_weights=[[0.5, -0.5]]), [None])
    assert (cycle.period, cycle.stability, cycle.multiplier) == (2, "stable", pytest.approx(SLOPE**2))
    assert (centre.period, centre.unstable_directions) == (1, 1)


@pytest.mark.parametrize("cell", GATES)
def test_every_orbit_closes_and_has_the_multiplier_of_finite_differences(cell):
    network = gaussian(cell, gain=0.7 if cell == "relu" else 3)
    orbits = cm.find_orbits(network, starts=8)
    assert {orbit.symbol for orbit in orbits} == {None, "a", "b"}
    for orbit in orbits:
        symbol, product = {None: None, "a": 0, "b": 1}[orbit.symbol], np.eye(orbit.states.shape[1])
        for state, after in zip(orbit.states, np.roll(orbit.states, -1, axis=0), strict=True):
            np.testing.assert_allclose(step(network, state, symbol), after, atol=1e-7)
            product = jacobian(network, state, symbol) @ product
        assert orbit.multiplier == pytest.approx(np.abs(np.linalg.eigvals(product)).max(), 1e-4, 1e-7)
        assert (orbit.stability == "stable") == (orbit.multiplier < 1)


def test_a_counter_cycles_through_its_answers():
    orbit = cm.find_orbits(exact(cm.load_machine("ring:5")), ["a"], starts=4)
    (counting,) = [one for one in orbit if one.share == 1]
    assert counting.period == 5 and "".join(counting.answers) in "012340123"


def test_stability_on_a_relu_kink_comes_from_a_perturbation():
    (origin,) = cm.find_orbits(with_feedback(np.full((7, 7), 0.5 / 7) + np.eye(7) / 4, "relu"), [None])
    assert origin.stability == "stable" and origin.multiplier in (0, pytest.approx(0.75))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"symbols": "a"}, "list"), ({"symbols": ["z"]}, "z"), ({"starts": 0}, "starts")],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(cm.ChaomataError, match=message):
        cm.find_orbits(gaussian(), **arguments)
