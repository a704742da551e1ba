"""Verdicts, machines and refusals for users' cells, stacked layers, learned starts and hidden readouts."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from verification.proofs import LAST_SYMBOL, assert_holds_when_run, rebound, with_cell
from verification.wired import wired, with_noise, with_start

import chaomata as cm
from chaomata import ops
from chaomata.errors import SettingError
from chaomata.verification.certificate import Certificate
from chaomata.verification.prove import Prover


class Minimal(cm.Cell):
    def __init__(self, function=ops.tanh):
        self.function = function

    def parameters(self, inputs, units):
        return {"w": (units, inputs), "u": (units, units), "b": (units,)}

    def step(self, p, state, x):
        h = self.function(p["w"] @ x + p["u"] @ state["h"] + p["b"])
        return {"h": h}, h


class MinimalGated(cm.Cell):
    def parameters(self, inputs, units):
        return {"w": (2, units, inputs), "f": (units, units), "u": (units, units), "b": (2, units)}

    def step(self, p, state, x):
        h, drive = state["h"], p["w"] @ x + p["b"]
        forget = ops.sigmoid(drive[0] + p["f"] @ h)
        h = h + forget * (ops.tanh(drive[1] + p["u"] @ (forget * h)) - h)
        return {"h": h}, h


class Projected(Minimal):
    """Its output is no part of its state."""

    def parameters(self, inputs, units):
        return super().parameters(inputs, units) | {"o": (units, units)}

    def step(self, p, state, x):
        new, h = super().step(p, state, x)
        return new, ops.tanh(p["o"] @ h)


class Register(cm.Cell):
    """A matrix of the last two symbols, a scalar and a constant. It shows the last symbol, from the input."""

    def state(self, units):
        return {"last": (2, 2), "level": (), "one": (1,)}

    def step(self, p, state, x):
        last = ops.stack([x, 0.5 * state["last"][0]])
        level = ops.tanh(ops.sum(ops.outer(x, state["last"][1])) - 0.3 * state["level"])
        return {"last": last, "level": level, "one": np.ones(1)}, ops.softmax(
            4 * x + 0.1 * level * state["one"]
        )


TRAINED = {
    "two layers": ("parity_check", {"layers": 2, "hidden_size": 16}),
    "two layers on a ring": ("ring:3", {"layers": 2, "hidden_size": 16}),
    "learned start": ("ring:3", {"learn_start": True, "hidden_size": 32}),
    "hidden readout": ("parity_check", {"readout_hidden": 16, "hidden_size": 32}),
    "minimal": ("tomita:4", {"cell": Minimal(), "hidden_size": 32}),
    "minimal gated": ("ring:3", {"cell": MinimalGated(), "hidden_size": 16}),
    "projected": ("parity_check", {"cell": Projected(), "hidden_size": 32}),
}


@cache
def proved(name):
    machine = cm.load_machine(TRAINED[name][0])
    network = cm.train(machine, **TRAINED[name][1]).network
    result = cm.verify(network, machine, effort=0.1)
    assert result.verdict == "proved", result
    return result.certificate, network, machine


@pytest.mark.parametrize("name", TRAINED)
def test_a_trained_network_is_proved_and_its_files_check(name, tmp_path):
    certificate, network, machine = proved(name)
    certificate.save(tmp_path / "proof.safetensors")
    network.save(tmp_path / "network.safetensors")
    assert cm.check_certificate(tmp_path / "proof.safetensors", tmp_path / "network.safetensors", machine)
    assert_holds_when_run(certificate, network, machine)


def assert_never_proved(certificate, faulty, machine):
    word = cm.refute(faulty, machine, effort=0.001).counterexample
    assert faulty.output(word) != machine.output(word)
    assert "another network" in cm.check_certificate(certificate, faulty, machine).reason
    assert not cm.check_certificate(rebound(certificate, faulty, machine), faulty, machine)
    prover = Prover(faulty, machine)
    assert not prover.with_intervals().certificate and not prover.with_zonotopes(0.001).certificate


@pytest.mark.parametrize("name", TRAINED)
def test_a_fault_in_any_array_is_never_proved(name):
    """Each array in turn gets the least noise, to a factor of 2, at which a wrong answer is found."""
    certificate, network, machine = proved(name)
    for key, noise in with_noise(network, 1.0).weights.items():
        own = network.weights[key]
        noisy = (network.with_weights({key: own + (noise - own) * 2.0**power}) for power in range(-4, 12))
        faulty = next((x for x in noisy if cm.refute(x, machine, effort=0.001).counterexample), None)
        if faulty is None:  # Noise that happens to favour no wrong output.
            faulty = network.with_weights({key: own - (noise - own) * 2.0**12})
        assert_never_proved(certificate, faulty, machine)


def test_an_edited_cell_reuses_nothing():
    certificate, network, machine = proved("minimal")

    def edited(function):
        return with_cell(Minimal(function), machine, network.hidden_size).with_weights(network.weights)

    assert cm.check_certificate(certificate, edited(ops.tanh), machine)
    harmless = edited(lambda x: ops.tanh(x + 1e-9))
    assert "another network" in cm.check_certificate(certificate, harmless, machine).reason
    assert_never_proved(certificate, edited(lambda x: ops.tanh(-x)), machine)


def test_a_changed_readout_function_is_seen():
    certificate, network, machine = proved("hidden readout")
    other = replace(network, structure=replace(network.structure, readout_activation="tanh"))
    assert "another network" in cm.check_certificate(certificate, other, machine).reason
    assert not cm.check_certificate(rebound(certificate, other, machine), other, machine)


def test_the_start_of_a_module_adds_to_the_learned_one():
    machine = cm.load_machine("parity_check")
    plain = wired(machine)
    odd = plain.run(plain.encode("1")[:, None]).states.ravel()
    network = with_start(plain, odd)
    assert_never_proved(cm.verify(plain, machine).certificate, network, machine)
    object.__setattr__(network, "coverage", network.coverage._replace(start=-odd))
    assert Prover(network, machine).with_intervals().certificate


@pytest.mark.parametrize("prover", [Prover.with_intervals, lambda prover: prover.with_zonotopes(0.1)])
def test_a_state_of_any_shape(prover):
    weights = {"readout.weight": np.eye(2), "readout.bias": np.zeros(2)}
    network = with_cell(Register(), LAST_SYMBOL, 2).with_weights(weights)
    attempt = prover(Prover(network, LAST_SYMBOL))
    assert attempt.certificate, attempt.sentence
    assert attempt.certificate.low.shape[1] == 6
    assert_holds_when_run(attempt.certificate, network, LAST_SYMBOL)


@pytest.mark.parametrize("name", ["projected", "two layers", "learned start"])
def test_the_machine_is_extracted(name):
    _, network, machine = proved(name)
    found = cm.extract(network, effort=0.1)
    assert (
        cm.verify(network, found, effort=0.1).verdict == "proved" and found.n_states <= machine.n_states + 1
    )


def test_the_empty_word_of_a_cell_whose_output_is_not_its_state():
    """Its output is 0 before the first symbol, so the readout's bias answers."""
    machine = cm.Machine.from_table([[0, 1], [0, 1]], accepting=[1], symbols="ab")
    network = with_cell(Register(), machine, 2)
    for first in 0, 1:
        weights = {"readout.weight": np.eye(2), "readout.bias": 0.01 * np.eye(2)[first]}
        network = network.with_weights(weights)
        assert network.output("") == cm.extract(network, effort=0.1).output("") == machine.outputs[first]
        result = cm.verify(network, machine)
        assert result.verdict == "proved"
        assert ("answered wrongly" in str(result)) == (machine.outputs[first] != machine.output(""))
        search = cm.refute(network, machine, effort=0.02)
        assert search.counterexample is None and "seemed wrong" not in str(search)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (ops.sin, "sin"),
        (lambda x: ops.tanh(ops.log(x * 0)), "argument of log"),
        (lambda x: ops.sqrt(x * 0), "argument of sqrt"),
        (lambda x: ops.tanh(1 / (x * 0)), "divisor"),
        (lambda x: ops.tanh(ops.exp(x + 100)), "overflow|too large"),
        (lambda x: ops.tanh(x * 1e30 * 1e30), "overflow|too large"),
    ],
)
def test_what_has_no_bound_is_unknown_with_its_reason(function, reason):
    """These networks are right on every word, since the readout ignores the state."""
    machine = cm.Machine.from_table([[0]], accepting=[0], symbols="a")
    weights = {"readout.weight": np.zeros((2, 3)), "readout.bias": [0, 1]}
    network = with_cell(Minimal(function), machine, 3).with_weights(weights)
    result = cm.verify(network, machine, effort=0.01)
    forged = rebound(Certificate("", "", [[-2] * 3], [[2] * 3], [0], [[0]]), network, machine)
    check = cm.check_certificate(forged, network, machine)
    assert result.verdict == "unknown" and not check
    assert all(any(part in text for part in reason.split("|")) for text in (result.tried[0], check.reason))


class FastWeights(cm.Cell):
    def state(self, units):
        return {"memory": (units, units)}

    def step(self, p, state, x):
        key = ops.tanh(state["memory"][0] + x[0])
        return {"memory": 0.1 * ops.outer(key, key)}, key


def test_a_state_that_is_too_large_for_zonotopes_is_left_to_intervals():
    machine = cm.Machine.from_table([[0]], accepting=[0], symbols="a")
    weights = {"readout.weight": np.zeros((2, 150)), "readout.bias": [0, 1]}
    prover = Prover(with_cell(FastWeights(), machine, 150).with_weights(weights), machine)
    assert "too large" in prover.with_zonotopes(0.01).sentence and prover.with_intervals().certificate


class NamedTanh(Minimal):
    pass


NamedTanh.__name__ = "tanh"


@pytest.mark.parametrize(
    ("cell", "options", "cause"),
    [
        (Minimal(), {}, "cell is Minimal"),
        (NamedTanh(), {}, "cell is own tanh"),
        ("tanh", {"layers": 2}, "has 2 layers"),
        ("tanh", {"learn_start": True}, "has a learned start"),
        ("tanh", {"readout_hidden": 3}, "has a hidden layer"),
    ],
)
def test_hardening_refuses_all_but_one_plain_tanh_layer(cell, options, cause):
    for machine in LAST_SYMBOL, None:
        with pytest.raises(SettingError, match=cause):
            cm.harden(with_cell(cell, LAST_SYMBOL, 4, **options), machine)
