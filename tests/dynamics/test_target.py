import numpy as np
import pytest

import chaomata as cm


def fresh(task="ring:3", **settings):
    return cm.train(task, "paper", trials=0, **settings)


@pytest.mark.parametrize(
    ("cell", "target"), [("tanh", -1), ("tanh", 0), ("tanh", 0.1), ("relu", -0.2), ("gru", -0.1), ("lstm", 0)]
)
def test_the_target_is_met_on_input_that_the_search_did_not_see(cell, target):
    network = fresh(cell=cell, target_lyapunov=target).initial_network
    assert cm.lyapunov_spectrum(network, 1, "ring:3", steps=10_000, seed=7)[0] == pytest.approx(
        target, abs=0.03
    )


def test_with_no_input_weights_the_scale_is_the_exponential_of_the_target():
    run = fresh(target_lyapunov=-0.5, input_range=0)
    assert run.settings.feedback_scale == pytest.approx(np.exp(-0.5), rel=5e-3)


def test_a_data_set_gives_the_input():
    data = cm.sample("ring:3", 50)
    network = fresh(data, target_lyapunov=-0.3).initial_network
    assert cm.lyapunov_spectrum(network, 1, data)[0] == pytest.approx(-0.3, abs=0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"feedback_init": "self"}, "comes nearest"), ({"feedback_matrix": np.zeros((7, 7))}, "zeros")],
)
def test_a_target_out_of_reach_is_refused(settings, message):
    with pytest.raises(cm.ChaomataError, match=message):
        fresh(target_lyapunov=0.5, lyapunov_steps=100, **settings)
