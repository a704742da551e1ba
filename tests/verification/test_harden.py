import json
from dataclasses import replace

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given, settings
from hypothesis import strategies as st
from verification.proofs import assert_holds_when_run, random_network
from verification.wired import wired, with_noise, with_slow_fault

import chaomata as cm
from chaomata.errors import LimitError, SettingError
from chaomata.verification import harden
from chaomata.verification.harden import HardeningFailed, hardening
from chaomata.verification.harden.fit import nearest

MACHINE = cm.load_machine("cerny:3")


@pytest.fixture(autouse=True)
def little_effort(monkeypatch):
    monkeypatch.setattr("chaomata.verification.verify.QUICK_EFFORT", 0.002)


def test_nearest_agrees_with_a_general_solver():
    random = np.random.default_rng(0)
    inputs, weights = random.choice([-1.0, 1.0], (6, 9)), random.normal(size=(9, 1))
    low = random.normal(size=(6, 1))
    found, shortfall = nearest(inputs, weights, low, low + 1, 1e-9)
    bounds = scipy.optimize.LinearConstraint(inputs, low[:, 0], low[:, 0] + 1)
    best = scipy.optimize.minimize(
        lambda w: ((w - weights[:, 0]) ** 2).sum(), np.zeros(9), constraints=bounds
    )
    assert np.allclose(found[:, 0], best.x, atol=1e-3) and abs(shortfall).max() < 1e-6


@settings(max_examples=25)
@given(
    n_states=st.integers(1, 6),
    n_symbols=st.integers(1, 4),
    size=st.sampled_from([1, 8]),
    gain=st.sampled_from([0, 1, 10]),
    seed=st.integers(0, 1000),
)
def test_any_untrained_network_is_hardened_for_any_partial_machine(n_states, n_symbols, size, gain, seed):
    random = np.random.default_rng(seed)
    transitions = random.integers(-1, n_states, (n_states, n_symbols))
    transitions[0, 0] = n_states - 1
    outputs = random.integers(3, size=transitions.shape if seed % 2 else n_states)
    machine = cm.Machine.from_table(transitions, outputs.tolist())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(harden, "RETREATS", 1)
        found = hardening(random_network(machine, size=size, gain=gain, seed=seed), machine)
    assert found.network.hardened and cm.verify(found.network, machine).verdict == "proved"
    assert_holds_when_run(found.certificate, found.network, machine, boxes=4)


def test_a_proved_network_keeps_its_weights():
    found = hardening(wired(MACHINE), MACHINE)
    assert found.network.hardened and found.weight_change == 0 and "No weight" in repr(found)
    assert "hardened" in repr(cm.verify(found.network, MACHINE))


def test_a_nearly_right_network_changes_little():
    network = replace(wired(MACHINE), readout_bias=[1.1, 0, 0])
    assert cm.verify(network, MACHINE).verdict == "refuted"
    found = hardening(network, MACHINE)
    assert 0 < found.weight_change < 0.1 and found.added_units == found.replaced_units == 0


def test_a_slow_fault_is_repaired_for_the_extracted_machine():
    hardened = cm.harden(with_slow_fault(wired(MACHINE)))
    assert hardened.output("a" * 30_001) == MACHINE.output("a" * 30_001)
    assert cm.verify(hardened, MACHINE).verdict == "proved"


def test_it_widens_only_when_it_must_and_says_so(caplog):
    machine = cm.load_machine("symmetric:4")
    blank = random_network(machine, size=64, gain=0)
    assert cm.harden(blank, machine).hidden_size == 64 and "widened" not in caplog.text
    widened = cm.harden(random_network(machine, size=8), machine)
    assert 8 < widened.hidden_size <= 57 and f"from 8 to {widened.hidden_size} units" in caplog.text
    assert cm.evaluate(widened, machine, 2000, count=16).accuracy == 1


@pytest.mark.parametrize("name", ["aalpy_mosquitto__two_client_will_retain", "radboud_tcp_client_ubuntu"])
def test_protocol_models(public_machines, name):
    machine = cm.load_machine(public_machines / "dot" / f"{name}.dot")
    assert cm.verify(cm.harden(random_network(machine, size=64), machine), machine).verdict == "proved"


def test_other_symbols_and_outputs_stay():
    larger = cm.Machine.from_table([[0, 0, 0]] * 4, ["x", *MACHINE.outputs[::-1]], symbols="cba")
    hardened = cm.harden(random_network(larger), MACHINE)
    assert (hardened.symbols, hardened.outputs) == (larger.symbols, larger.outputs)
    assert cm.verify(hardened, MACHINE).verdict == "proved"


def test_refusals_name_the_cause():
    network = wired(MACHINE)
    with pytest.raises(SettingError, match="cell is gru"):
        cm.harden(wired(MACHINE, "gru"), MACHINE)
    with pytest.raises(SettingError, match="diverged"):
        cm.harden(with_noise(network, np.nan), MACHINE)
    with pytest.raises(LimitError, match="2,002 transitions"):
        cm.harden(network, "cerny:1001")
    with pytest.raises(HardeningFailed, match="very large"):
        cm.harden(with_noise(network, 1e8), MACHINE)


def test_the_command(command, tmp_path):
    network, proof = tmp_path / "net.safetensors", tmp_path / "proof.safetensors"
    random_network(MACHINE, size=1).save(network)
    assert "of its own" in command("harden", network, "cerny:3", "--out", proof, "--certificate", proof).err
    done = command("harden", network, "cerny:3", "--certificate", proof)
    assert done.status == 0 and "Widened it from 1 to" in done.out
    hardened = tmp_path / "net-hardened.safetensors"
    assert json.loads(command("verify", hardened, "cerny:3", "--json").out)["hardened"]
    assert command("check", proof, hardened, "cerny:3").status == 0
    assert "already exists" in command("harden", network, "cerny:3").err


def test_the_command_saves_the_machine_that_it_extracts(command, tmp_path):
    network, proof = tmp_path / "net.safetensors", tmp_path / "proof.safetensors"
    wired(MACHINE).save(network)
    result = json.loads(command("harden", network, "--certificate", proof, "--json").out)
    assert command("check", proof, result["network"], result["machine"]).status == 0
    assert command("verify", result["network"], "cerny:3").status == 0
