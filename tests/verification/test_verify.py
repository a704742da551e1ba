import json
from dataclasses import replace

import numpy as np
import pytest
from verification.proofs import LAST_SYMBOL, assert_holds_when_run, echoing
from verification.wired import CELLS, wired, with_noise, with_slow_fault

import chaomata as cm
from chaomata.errors import SettingError
from chaomata.verification import prove
from chaomata.verification.prove import Prover

MACHINE = cm.load_machine("cerny:3")


def undecidable():
    """Right on every word, but only because a tie goes to the first output."""
    machine = cm.Machine.from_table([[0]], accepting=[], symbols="a")
    return cm.Network("tanh", "a", machine.outputs, [[1]], [[0]], [0], [0], [[0], [0]], [0, 0]), machine


@pytest.mark.parametrize("cell", ["tanh", "gru", "lstm"])
def test_saturated_networks_are_proved_by_intervals(cell):
    network = with_noise(wired(MACHINE, cell), 0.01)
    result = cm.verify(network, MACHINE)
    assert (result.verdict, result.counterexample, result.certificate.n_nodes) == ("proved", None, 7)
    assert_holds_when_run(result.certificate, network, MACHINE)


@pytest.mark.parametrize("cell", CELLS)
def test_zonotopes_prove_what_intervals_cannot(cell):
    network = echoing(cell)
    assert Prover(network, LAST_SYMBOL).with_intervals().certificate is None
    result = cm.verify(network, LAST_SYMBOL, effort=0.02)
    assert result.verdict == "proved" and result.certificate.n_nodes > result.certificate.n_boxes
    assert_holds_when_run(result.certificate, network, LAST_SYMBOL)


def test_a_search_that_is_resumed_finds_the_same_proof():
    network = echoing()
    prover = Prover(network, LAST_SYMBOL)
    assert "budget ran out" in prover.with_zonotopes(1e-5).sentence
    resumed, whole = prover.with_zonotopes(1)[0], Prover(network, LAST_SYMBOL).with_zonotopes(1)[0]
    assert np.array_equal(resumed.low, whole.low) and np.array_equal(resumed.successors, whole.successors)


def test_no_perturbed_network_is_both_proved_and_refuted():
    verdicts = set()
    for seed, scale in enumerate(np.geomspace(0.03, 2, 16)):
        network = with_noise(wired(MACHINE), scale, seed)
        prover = Prover(network, MACHINE)
        certificate = prover.with_intervals().certificate or prover.with_zonotopes(0.003).certificate
        verdicts.add((bool(certificate), bool(cm.refute(network, MACHINE, effort=0.01).counterexample)))
        if certificate:
            assert_holds_when_run(certificate, network, MACHINE)
    assert (True, True) not in verdicts and verdicts >= {(True, False), (False, True)}


def test_one_changed_transition_is_refuted():
    transitions = MACHINE.transitions.copy()
    transitions[2, 1] = 0
    network = wired(replace(MACHINE, transitions=transitions))
    result = cm.verify(network, MACHINE)
    assert (result.verdict, result.certificate) == ("refuted", None)
    assert network.output(result.counterexample) != MACHINE.output(result.counterexample)


@pytest.mark.parametrize("cell", CELLS)
def test_a_fault_after_thousands_of_repeats_is_never_proved(cell):
    network = with_slow_fault(wired(MACHINE, cell))
    assert network.output("a" * 100) == MACHINE.output("a" * 100)
    assert network.output("a" * 30_001) != MACHINE.output("a" * 30_001)
    prover = Prover(network, MACHINE)
    assert prover.with_intervals().certificate is None and prover.with_zonotopes(0.005).certificate is None


def test_such_a_fault_is_refuted():
    assert len(cm.verify(with_slow_fault(wired(MACHINE)), MACHINE).counterexample) > 1000


def test_only_the_checker_can_say_proved(monkeypatch):
    certificate = cm.verify(wired(MACHINE), MACHINE).certificate
    monkeypatch.setattr(
        prove.ClusterSearch, "search", lambda *_: (replace(certificate, high=certificate.low), "")
    )
    result = cm.verify(wired(MACHINE), MACHINE, effort=0)
    assert result.verdict == "unknown" and "checker rejected" in result.tried[0]


@pytest.mark.parametrize("prover", [Prover.with_intervals, lambda prover: prover.with_zonotopes(0.1)])
def test_a_partial_machine_asks_nothing_of_undefined_words(prover):
    """State 2 is a dead end, and state 3 is out of reach."""
    machine = cm.Machine.from_table([[1, -1], [0, 2], [-1, -1], [0, 0]], ["x", "y", "z", "x"], symbols="ab")
    certificate = prover(Prover(wired(machine), machine)).certificate
    assert set(certificate.states) == {0, 1, 2}
    assert_holds_when_run(certificate, wired(machine), machine)


def test_symbols_and_outputs_are_matched_by_name():
    network = wired(MACHINE)
    turned = replace(
        network,
        symbols=network.symbols[::-1],
        outputs=network.outputs[::-1],
        input_weights=network.input_weights[:, ::-1],
        readout_weights=network.readout_weights[::-1],
    )
    assert cm.verify(turned, MACHINE).verdict == "proved"
    assert cm.verify(replace(turned, symbols=network.symbols), MACHINE).verdict == "refuted"
    with pytest.raises(SettingError, match="lacks the task's symbols"):
        cm.verify(network, "parity_check")


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e38])
def test_a_diverged_network_is_not_proved(value):
    network = wired(MACHINE)
    network = replace(network, feedback_weights=np.full_like(network.feedback_weights, value))
    if np.isfinite(value):
        assert cm.verify(network, MACHINE, effort=0.01).verdict == "refuted"
    else:
        with pytest.raises(cm.ChaomataError, match="not finite"):
            cm.verify(network, MACHINE)
    assert Prover(network, MACHINE).with_zonotopes(0.01).certificate is None


def test_unknown_says_what_was_tried():
    result = cm.verify(*undecidable(), effort=0.01)
    assert (result.verdict, result.certificate, result.counterexample) == ("unknown", None, None)
    assert "Zonotopes" in repr(result) and "every word up to" in repr(result)


def test_the_commands(command, tmp_path):
    right, wrong, tied, proof = (
        tmp_path / f"{name}.safetensors" for name in ("right", "wrong", "tied", "proof")
    )
    wired(MACHINE).save(right)
    replace(wired(MACHINE), readout_bias=[2, 0, 0]).save(wrong)
    undecidable()[0].save(tied)
    undecidable()[1].save(tmp_path / "machine.dot")

    refuted = command("verify", wrong, "cerny:3", "--json", "--certificate", proof)
    assert (refuted.status, json.loads(refuted.out)["counterexample"], proof.exists()) == (1, ["a"], False)
    assert command("verify", tied, tmp_path / "machine.dot", "--effort", 0.01).status == 3
    proved = command("verify", right, "cerny:3", "--certificate", proof)
    assert proved.status == 0 and proved.out.startswith("proved")
    assert "already exists" in command("verify", right, "cerny:3", "--certificate", proof).err
    assert command("verify", right, "cerny:3", "--effort", -1).status == 2

    assert command("check", proof, right, "cerny:3").status == 0
    rejected = command("check", proof, wrong, "cerny:3", "--json")
    assert rejected.status == 1 and json.loads(rejected.out)["accepted"] is False
    swapped = command("check", right, proof, "cerny:3")
    assert swapped.status == 2 and "not a certificate" in swapped.err
