"""The kernel's weight updates, against the oracle; the oracle, against finite differences."""

from dataclasses import replace

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import chaomata as cm
from chaomata.seeds import stream_key

CELLS = ["tanh", "relu", "gru", "lstm"]
MACHINE = cm.load_machine("random:5,3,1")


def check(**overrides):
    chosen = {"lengths": [7], "trials": 3, "hidden_size": 19, "test_trials": 4} | overrides
    run = cm.train(MACHINE, "paper", **chosen)
    batches = oracle.uniform_batches(MACHINE, run.settings)
    oracle.assert_same_change(run, oracle.train(run.initial_network, run.settings, batches))


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("loss", ["squared", "cross_entropy"])
def test_oracle_gradient_matches_finite_differences(cell, loss):
    run = cm.train(MACHINE, "paper", cell=cell, loss=loss, hidden_size=3, trials=0, test_trials=4)
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.6, array.shape) for name, array in run.network.parameters.items()}
    trial = [0, 2, 1, 1, 0], {2: 1, 5: 3}
    _, gradient = oracle.loss_and_gradient(run.settings, weights, *trial)
    for name, values in weights.items():
        direction = 1e-6 * random.normal(size=values.shape)
        ahead, behind = (
            oracle.loss_and_gradient(run.settings, weights | {name: values + sign * direction}, *trial)[0]
            for sign in (1, -1)
        )
        assert (ahead - behind) / 2 == pytest.approx((gradient[name] * direction).sum(), rel=1e-5)


@pytest.mark.parametrize("hidden_size", [1, 16, 33, 100, 128, 257, 530])
def test_paper_recipe_at_any_size(hidden_size):
    check(hidden_size=hidden_size, feedback_learning_rate=0.01)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(("batch_size", "hidden_size"), [(1, 19), (3, 19), (37, 19), (8, 128)])
def test_every_cell(cell, batch_size, hidden_size):
    check(
        cell=cell,
        hidden_size=hidden_size,
        batch_size=batch_size,
        trials=2 * batch_size + 1,
        hidden_bias=True,
        supervision="every",
        loss="cross_entropy",
        learning_rate=0.1,
    )


@settings(max_examples=60)
@given(
    cell=st.sampled_from(CELLS),
    batch_size=st.sampled_from([1, 37]),
    rule=st.sampled_from([{}, {"momentum": 0.9}, {"optimizer": "adam"}, {"optimizer": "adamw"}]),
    extra=st.sampled_from(
        [{}, {"weight_decay": 0.1}, {"train_feedback": "diagonal"}, {"train_feedback": "none"}]
    ),
    clip=st.sampled_from([0, 0.05]),
    truncation=st.integers(0, 8),
    supervision=st.sampled_from(["last", "every"]),
    loss=st.sampled_from(["squared", "cross_entropy"]),
    learning_rate_decay=st.sampled_from([0, 0.8]),
    seed=st.integers(0, 1000),
)
def test_any_mix_of_settings(rule, extra, **chosen):
    # A large ε keeps Adam from magnifying the rounding of gradients that are nearly zero.
    check(
        trials=3 * chosen["batch_size"],
        hidden_bias=True,
        learning_rate=0.02,
        epsilon=1e-3,
        **rule,
        **extra,
        **chosen,
    )


def test_words_longer_than_one_gradient_product():
    check(lengths=[300], trials=1, supervision="every", feedback_scale=0.7, learning_rate=0.1)


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_data_sets_with_uneven_and_empty_words(cell):
    data = cm.Dataset.from_lists(["", "a", "abba", "bbbabab", "ba"], ["x", "y", "z", "x", "y"])
    run = cm.train(
        data,
        "paper",
        test=data,
        cell=cell,
        hidden_size=9,
        hidden_bias=True,
        batch_size=6,
        trials=18,
        truncation=3,
        learning_rate=0.1,
    )
    drawn = [(oracle.splitmix(stream_key(0, "trials"), trial) >> 32) * 5 >> 32 for trial in range(18)]
    assert set(drawn) == set(range(5))
    trials = [
        (run.network.encode(data.word(index)), {data.lengths[index]: data.labels[index]}) for index in drawn
    ]
    oracle.assert_same_change(
        run, oracle.train(run.initial_network, run.settings, [trials[:6], trials[6:12], trials[12:]])
    )


def test_signed_input_is_descent_on_the_weights_of_a_plus_minus_code():
    chosen = {"lengths": [5], "trials": 1, "hidden_size": 19}
    plain, run = (cm.train(MACHINE, "paper", input_code=code, **chosen) for code in ("one_hot", "signed"))
    code, raw = 2 * np.eye(3) - 1, plain.initial_network.input_weights
    np.testing.assert_allclose(run.initial_network.input_weights, raw @ code, atol=1e-6)
    [[trial]] = oracle.uniform_batches(MACHINE, run.settings)
    weights = {name: array.astype(float) for name, array in run.initial_network.parameters.items()}
    gradient = oracle.loss_and_gradient(run.settings, weights, *trial)[1]["input_weights"] @ code.T
    np.testing.assert_allclose(run.network.input_weights, (raw - 0.005 * gradient) @ code, atol=1e-6)


def test_sensitivity_adjustment_climbs_the_gradient_of_sensitivity():
    run = cm.train(
        MACHINE,
        "paper",
        hidden_size=5,
        hidden_bias=True,
        lengths=[4],
        trials=1,
        feedback_scale=0.5,
        learning_rate=1e-12,
        sensitivity_rate=0.01,
    )
    [[(word, _)]] = oracle.uniform_batches(MACHINE, run.settings)
    weights = {name: array.astype(float) for name, array in run.initial_network.parameters.items()}
    previous = np.array(oracle.run("tanh", weights, word)[0][:-1])

    def total_sensitivity(feedback_weights=weights["feedback_weights"], feedback_bias=0):
        drive = weights["input_weights"][:, word].T + previous @ feedback_weights.T + feedback_bias
        return (np.linalg.norm(feedback_weights, axis=1) / np.cosh(drive) ** 2).sum()

    for name in ("feedback_weights", "feedback_bias"):
        for place in np.ndindex(weights[name].shape):
            nudged = weights[name].copy()
            nudged[place] += 1e-7
            slope = (total_sensitivity(**{name: nudged}) - total_sensitivity()) / 1e-7
            assert (run.network.parameters[name] - weights[name])[place] == pytest.approx(
                0.01 * slope, abs=1e-6
            )


def test_sensitivity_adjustment_stops_where_mean_sensitivity_is_one():
    run = cm.train(
        MACHINE,
        "paper",
        hidden_size=33,
        lengths=[20],
        trials=4000,
        feedback_scale=0.1,
        learning_rate=0,
        sensitivity_rate=1e-4,
    )
    words = np.random.default_rng(0).integers(0, 3, (20, 200))
    hidden = run.network.run(words, keep="states").states[:, :, 0]
    sensitivity = (1 - hidden**2).mean((0, 1)) * np.linalg.norm(run.network.feedback_weights, axis=1)
    assert 0.97 < sensitivity.min() <= sensitivity.max() < 1.15


def test_noise_has_the_stated_deviation():
    # With no weights, h is the noise itself, and one step of descent on the readout reveals it.
    blank = cm.train(MACHINE, "paper", hidden_size=530, trials=0, input_range=0, feedback_scale=0).network
    blank = replace(blank, readout_weights=0 * blank.readout_weights)
    run = cm.train(MACHINE, "paper", network=blank, lengths=[1], trials=1, hidden_noise=0.3, learning_rate=1)
    noise = run.network.readout_weights[0] / (run.network.readout_bias - blank.readout_bias)[0]
    assert noise.std() == pytest.approx(0.3, rel=0.1)
    assert abs(noise.mean()) < 0.04
    assert abs(np.corrcoef(noise[1:], noise[:-1])[0, 1]) < 0.15


def test_start_noise_is_the_first_state():
    chosen = {"hidden_size": 257, "lengths": [1], "trials": 1, "feedback_scale": 0, "learning_rate": 1}
    run = cm.train(MACHINE, "paper", start_noise=0.5, **chosen)
    drive_change = (run.network.input_weights - run.initial_network.input_weights).sum(axis=1)
    unit = np.abs(drive_change).argmax()
    assert (run.network.feedback_weights[unit] / drive_change[unit]).std() == pytest.approx(0.5, rel=0.15)
