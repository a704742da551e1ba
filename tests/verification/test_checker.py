from dataclasses import replace

import numpy as np
import pytest
from verification.proofs import LAST_SYMBOL, echoing, rebound
from verification.wired import wired, with_noise

import chaomata as cm
from chaomata.verification.certificate import Certificate

MACHINE = cm.load_machine("cerny:3")


@pytest.fixture(scope="module")
def proof():
    network = wired(MACHINE)
    return cm.verify(network, MACHINE).certificate, network


@pytest.fixture(scope="module")
def deep_proof():
    network = echoing()
    return cm.verify(network, LAST_SYMBOL).certificate, network


def changed(certificate, field, place, value):
    array = getattr(certificate, field).copy()
    array[place] = value
    return replace(certificate, **{field: array})


def test_a_proof_is_accepted_only_for_its_network_and_machine(proof):
    certificate, network = proof
    assert cm.check_certificate(certificate, network, MACHINE)
    assert "another network" in cm.check_certificate(certificate, with_noise(network, 1e-4), MACHINE).reason
    other = MACHINE.starting_at(MACHINE.states[1])
    assert "another machine" in repr(cm.check_certificate(certificate, network, other))


@pytest.mark.parametrize(
    ("field", "place", "value", "reason"),
    [
        ("low", (0, 0), 0.1, "empty"),
        ("low", (1, 0), np.nan, "empty"),
        ("low", (1, 0), -np.inf, "too large"),
        ("high", (1, 0), 1e30, "too large"),
        ("states", 0, 1, "start state"),
        ("states", 1, 2, "output|state"),
        ("states", 1, -1, "no such state"),
        ("states", 1, 3, "no such state"),
        ("successors", (1, 0), -1, "not followed"),
        ("successors", (1, 0), -2, "no such node"),
        ("successors", (1, 0), 99, "no such node"),
        ("successors", (1, 0), 0, "another state"),
    ],
)
def test_tampering_is_rejected(proof, field, place, value, reason):
    certificate, network = proof
    check = cm.check_certificate(changed(certificate, field, place, value), network, MACHINE)
    assert not check and any(part in check.reason for part in reason.split("|"))


def test_moved_shrunk_and_swollen_boxes_are_rejected(proof):
    certificate, network = proof
    low, high, later = certificate.low, certificate.high, np.arange(certificate.n_boxes)[:, None] > 0
    for reason, forged in {
        "network's start": replace(certificate, low=low + 1e-9, high=high + 1e-9),
        "not inside": replace(certificate, high=low),
        "largest": replace(certificate, low=low - later, high=high + later),
        "width": replace(certificate, low=low[:, 1:], high=high[:, 1:]),
    }.items():
        assert reason in cm.check_certificate(forged, network, MACHINE).reason


def test_a_tree_cannot_loop_or_stop_early(deep_proof):
    certificate, network = deep_proof
    assert cm.check_certificate(certificate, network, LAST_SYMBOL)
    inner = certificate.n_nodes - 1
    looping = changed(certificate, "successors", (inner, 0), inner)
    assert "share" in cm.check_certificate(looping, network, LAST_SYMBOL).reason
    cut = changed(certificate, "successors", (inner, 0), -1)
    assert "not followed" in cm.check_certificate(cut, network, LAST_SYMBOL).reason
    astray = changed(certificate, "successors", (inner, 0), 0)
    assert "not inside" in cm.check_certificate(astray, network, LAST_SYMBOL).reason


def test_forged_fingerprints_do_not_help_a_faulty_network_or_machine(proof):
    certificate, network = proof
    transitions = MACHINE.transitions.copy()
    transitions[2, 1] = 0
    for faulty, machine in [
        (with_noise(network, 3.0), MACHINE),
        (replace(network, readout_bias=[2, 0, 0]), MACHINE),
        (replace(network, input_bias=network.input_bias * np.nan), MACHINE),
        (network, replace(MACHINE, transitions=transitions)),
    ]:
        assert not faulty.is_finite or cm.refute(faulty, machine, effort=0.01).counterexample
        assert not cm.check_certificate(rebound(certificate, faulty, machine), faulty, machine)


@pytest.mark.parametrize(
    ("weight", "bias", "accepted"), [(1, 0, True), (0, 0, False), (1, 1e8, False), (1e-46, 0, False)]
)
def test_a_lead_that_rounding_can_take_away_is_no_lead(weight, bias, accepted):
    """The right output is bias + weight · tanh(1) and the wrong one is bias, which wins a tie."""
    machine = cm.Machine.from_table([[0]], accepting=[0], symbols="a")
    network = cm.Network("tanh", "a", machine.outputs, [[1]], [[0]], [0], [0], [[0], [weight]], [bias, bias])
    certificate = rebound(Certificate("", "", [[0]], [[1]], [0], [[0]]), network, machine)
    assert bool(cm.check_certificate(certificate, network, machine)) == accepted
    assert (network.output("a") == "accept") == accepted


def test_a_sum_that_cancels_is_not_trusted():
    """Exactly, the pre-activation is 1; in float32, 1e8 swallows that."""
    machine = cm.Machine.from_table([[0]], accepting=[0], symbols="a")
    network = cm.Network("tanh", "a", machine.outputs, [[1]], [[0]], [1e8], [-1e8], [[0], [1]], [0.5, 0])
    certificate = rebound(Certificate("", "", [[-2]], [[2]], [0], [[0]]), network, machine)
    assert network.output("a") == "reject"
    assert not cm.check_certificate(certificate, network, machine)
