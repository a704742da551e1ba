import numpy as np
import pytest
from dynamics.reference import GATES, exact, gaussian, size, step, with_feedback
from scipy.spatial import KDTree

import chaomata as cm
from chaomata.tasks.load import load_task

RING = cm.load_machine("ring:3")


@pytest.mark.parametrize("cell", GATES)
def test_it_agrees_with_an_svd_of_the_oracles_states(cell):
    network, hidden, truth = gaussian(cell), [], []
    for word in load_task(RING).sample(10, 6, 0, "balanced", "pca").symbols.T:
        state = np.zeros(size(network))
        for time, symbol in enumerate(word, start=1):
            hidden.append(state := step(network, state, symbol))
            truth.append(RING.output([RING.symbols[index] for index in word[:time]]))
    hidden = np.reshape(hidden, (10, 6, -1)).swapaxes(0, 1).reshape(60, -1)
    truth, centred = np.reshape(truth, (10, 6)).T.ravel(), hidden - hidden.mean(axis=0)
    left, singular, _ = np.linalg.svd(centred, full_matrices=False)
    steps, words = np.divmod(np.arange(60), 10)
    asked, known = (steps >= 3) & (words % 2 == 0), words % 2 == 1
    guesses = truth[known][KDTree(hidden[known]).query(hidden[asked])[1]]
    chance = sum(np.mean(guesses == name) * np.mean(truth[asked] == name) for name in RING.states)
    kappa = (np.mean(guesses == truth[asked]) - chance) / (1 - chance)

    found = cm.state_pca(network, RING, length=6, count=10)
    assert [found.names[state] for state in found.states] == truth.tolist()
    np.testing.assert_allclose(np.abs(found.points), np.abs(left * singular)[:, :2], atol=1e-4)
    np.testing.assert_allclose(found.project(hidden), found.points, atol=1e-4)
    np.testing.assert_allclose(found.explained, (singular**2 / (singular**2).sum())[:2], atol=1e-5)
    assert found.separation == pytest.approx(kappa)


def test_separation_tells_a_network_that_has_the_states_from_one_that_forgets():
    assert cm.state_pca(exact(RING), RING).separation == 1
    assert abs(cm.state_pca(gaussian(), RING).separation) < 0.1
    assert np.isnan(cm.state_pca(gaussian(), RING, count=1).separation)


@pytest.mark.parametrize("name", ["cerny:3", "tomita:4"])
def test_the_transitions_are_the_machines(name):
    machine = cm.load_machine(name)
    expected = [[*place, after] for place, after in np.ndenumerate(machine.transitions)]
    assert cm.state_pca(exact(machine), machine).transitions.tolist() == expected


def test_without_a_machine_points_go_by_label_or_answer():
    network = exact(RING)
    labelled = cm.state_pca(network, cm.sample(RING, 40))
    assert (labelled.grouped_by, len(labelled.points)) == ("label", 40)
    assert labelled.separation > 0.7
    assert cm.state_pca(network).grouped_by == "answer"


def test_an_overflowing_state_is_refused():
    with pytest.raises(cm.ChaomataError, match="overflows"):
        cm.state_pca(with_feedback(100 * np.eye(7), "relu", input_bias=np.ones(7)))
