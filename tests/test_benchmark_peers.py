"""The benchmark's peers do the same training as Chaomata."""

from pathlib import Path

import numpy as np
import pytest

import chaomata as cm

pytestmark = pytest.mark.peers


@pytest.mark.parametrize("cell", [None, "tanh", "relu", "gru", "lstm"])
def test_peers_change_the_feedback_as_chaomata_does(cell, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    import training

    machine, batch = cm.load_machine(training.MACHINE), 4 if cell else 1
    settings = training.CELL_SETTINGS | {"cell": cell} if cell else {}
    run = cm.train(
        machine, "paper", hidden_size=9, lengths=[6], batch_size=batch, trials=5 * batch, **settings
    )
    symbols, labels = training.peer_trials(machine, run.settings, 5)
    start = training.peer_weights(run.initial_network, run.settings)
    change = run.network.feedback_weights.T - start[1]
    for name, (peer, _) in (training.cell_peers(cell) if cell else training.paper_peers()).items():
        found = peer(start, symbols, labels)() - start[1]
        np.testing.assert_allclose(found, change, atol=0.01 * abs(change).max(), err_msg=name)


@pytest.mark.parametrize("gradient", ["gated_gradient", "nudged_gated_gradient"])
def test_the_peers_of_a_users_cell_do_too(gradient, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    import training
    from peers import jax_cells

    machine, settings = (
        cm.load_machine(training.MACHINE),
        training.CELL_SETTINGS | {"cell": training.MinimalGated()},
    )
    run = cm.train(machine, "paper", hidden_size=9, lengths=[6], batch_size=4, trials=20, **settings)
    start, end = (
        training.peer_weights(network, run.settings) for network in (run.initial_network, run.network)
    )
    found = jax_cells.peer(getattr(jax_cells, gradient), training.RATE)(
        start, *training.peer_trials(machine, run.settings, 5)
    )()
    np.testing.assert_allclose(found - start[1], end[1] - start[1], atol=0.01 * abs(end[1] - start[1]).max())
