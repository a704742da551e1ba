import numpy as np
import pytest

import chaomata as cm
from chaomata.training.recipes import resolve


def initial(**chosen):
    return cm.train("cerny:3", "paper", trials=0, test_trials=1, **chosen).initial_network


def radius(matrix):
    return np.abs(np.linalg.eigvals(matrix.astype(float))).max()


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"feedback_scal": 1}, "no setting 'feedback_scal'. Did you mean 'feedback_scale'"),
        ({"feedback_scale": float("nan")}, "feedback_scale is nan"),
        ({"learning_rate": float("inf")}, "learning_rate is inf"),
        ({"hidden_size": -3}, "hidden_size is -3"),
        ({"hidden_size": 2.5}, "hidden_size is 2.5; it must be a whole"),
        ({"hidden_size": True}, "hidden_size is True"),
        ({"hidden_size": 10**400}, "hidden_size is 1000"),
        ({"hidden_size": 8000, "cell": "lstm", "lengths": [10**6]}, "hidden_size=8000.*GiB of memory"),
        ({"trials": "many"}, "trials is 'many'"),
        ({"trials": 10**12}, "record_every"),
        ({"cell": "GRU"}, "cell is 'GRU'.*Did you mean 'gru'"),
        ({"hidden_bias": "False"}, "hidden_bias is 'False'"),
        ({"lengths": []}, "lengths"),
        ({"lengths": [5, 3]}, "rising"),
        ({"lengths": [0]}, "lengths is 0"),
        ({"seed": None}, "seed is None"),
        ({"recipe": "papr"}, "Did you mean 'paper'"),
        ({"momentum": 0.9}, "set beta1"),
        ({"feedback_init": "matrix"}, "feedback_matrix"),
        ({"feedback_matrix": [[1, 2, 3]]}, "feedback_matrix has the shape"),
        ({"feedback_matrix": [[float("nan")]]}, "finite"),
        ({"sensitivity_rate": 0.1, "cell": "gru"}, "sensitivity_rate needs"),
        ({"target_lyapunov": 0, "feedback_scale": 1}, "only one"),
    ],
)
def test_a_bad_setting_is_named(chosen, message):
    with pytest.raises(cm.ChaomataError, match=message):
        cm.train("cerny:3", **chosen)


@pytest.mark.parametrize(
    "flags",
    [["--hidden-size", "-1"], ["--feedback-scale", "nan"], ["--lengths", "3;5"], ["--hiden-size", "3"]],
)
def test_the_command_names_a_bad_setting_and_exits_2(command, flags):
    result = command("train", "cerny:3", *flags)
    assert (result.status, result.out) == (2, "")
    assert flags[0][2:] in result.err.replace("_", "-")


def test_one_learning_rate_replaces_the_papers_four():
    settings = resolve("paper", learning_rate=0.1, readout_learning_rate=0.2)
    assert (settings.feedback_learning_rate, settings.readout_learning_rate) == (None, 0.2)


def test_the_papers_initial_weights():
    network = initial()
    assert radius(network.feedback_weights) == pytest.approx(1.2, rel=1e-5)
    assert 0.24 < np.abs(network.input_weights).max() <= 0.25
    assert 0.19 < np.abs(network.readout_weights).max() <= 0.2
    assert 0 < np.abs(network.readout_bias).max() <= 0.01
    assert not network.input_bias.any()
    np.testing.assert_allclose(
        initial(feedback_scale=2.4).feedback_weights, 2 * network.feedback_weights, 1e-6
    )
    np.testing.assert_array_equal(initial(feedback_init="self").input_weights, network.input_weights)


@pytest.mark.parametrize(("distribution", "kurtosis"), [("uniform", 1.8), ("gaussian", 3)])
def test_gain_sets_the_variance(distribution, kurtosis):
    matrix = initial(
        feedback_distribution=distribution, feedback_norm="gain", feedback_scale=2
    ).feedback_weights
    assert matrix.std() * 10 == pytest.approx(2, rel=0.03)
    assert (matrix**4).mean() / matrix.var() ** 2 == pytest.approx(kurtosis, rel=0.06)


def test_structured_matrices():
    eye, dense = np.eye(100), initial(feedback_scale=1).feedback_weights
    orthogonal = initial(feedback_init="orthogonal", feedback_scale=0.5).feedback_weights
    np.testing.assert_allclose(orthogonal @ orthogonal.T, eye / 4, atol=1e-6)
    np.testing.assert_array_equal(
        initial(feedback_init="self", feedback_scale=1.5).feedback_weights, 1.5 * eye
    )
    mixed = initial(feedback_init="mixed", feedback_self_share=0.25, feedback_scale=2).feedback_weights
    np.testing.assert_allclose(mixed, 0.5 * eye + 1.5 * dense, atol=1e-6)
    sparse = initial(feedback_init="sparse", feedback_density=0.2).feedback_weights
    assert ((sparse != 0).mean(), radius(sparse)) == pytest.approx((0.2, 1.2), abs=0.015)
    gates = np.split(initial(cell="gru", hidden_size=19).feedback_weights, 3)
    assert [radius(gate) for gate in gates] == pytest.approx([1.2] * 3, rel=1e-5)


def test_the_users_own_matrix_is_used_as_it_is(tmp_path):
    matrix = np.arange(9).reshape(3, 3) / 8
    np.save(tmp_path / "own.npy", matrix)
    np.savetxt(tmp_path / "own.csv", matrix, delimiter=",")
    for source in (matrix, tmp_path / "own.npy", str(tmp_path / "own.csv")):
        np.testing.assert_array_equal(initial(feedback_matrix=source).feedback_weights, matrix)
