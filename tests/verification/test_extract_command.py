import json

import pytest
import safetensors.numpy
from verification.wired import chaotic, wired

import chaomata as cm
from chaomata import limits

MACHINE = "tomita:4"


@pytest.fixture
def network(tmp_path):
    wired(cm.load_machine(MACHINE)).save(path := tmp_path / "net.safetensors")
    return path


def test_it_writes_the_machine_and_its_diagram_beside_the_network(command, network, tmp_path):
    result = command("extract", network)
    assert result.status == 0
    assert "DFA with 4 states" in result.out
    assert "length 1,000: 100.0%" in result.out
    assert cm.load_machine(tmp_path / "net.machine.dot").equivalent(cm.load_machine(MACHINE))
    assert "<svg" in (tmp_path / "net.machine.svg").read_text()


@pytest.mark.parametrize("taken", ["net.machine.dot", "net.machine.svg"])
def test_it_overwrites_nothing(command, network, tmp_path, taken):
    (tmp_path / taken).write_text("mine")
    result = command("extract", network)
    assert (result.status, "already exists" in result.err) == (2, True)
    assert {path.name for path in tmp_path.iterdir()} == {network.name, taken}
    assert (tmp_path / taken).read_text() == "mine"


@pytest.mark.parametrize("flag", ["--out", "--diagram"])
def test_an_unknown_suffix_is_refused_before_anything_is_written(command, network, tmp_path, flag):
    result = command("extract", network, flag, tmp_path / "machine.docx")
    assert (result.status, "must end in" in result.err) == (2, True)
    assert list(tmp_path.iterdir()) == [network]


def test_a_pytorch_file_takes_the_names_that_are_given(command, tmp_path):
    machine = cm.load_machine(MACHINE)
    safetensors.numpy.save_file(wired(machine, "gru").state_dict(), path := tmp_path / "gru.safetensors")
    names = "--symbols", "0,1", "--outputs", "reject,accept"
    result = json.loads(command("extract", path, *names, "--out", tmp_path / "found", "--json").out)
    assert (result["kind"], result["states"], result["agreement"]) == ("dfa", 4, 1)
    assert result["diagram"] == str(tmp_path / "found" / "machine.svg")
    assert cm.load_machine(result["machine"]).equivalent(machine)


def test_a_machine_too_large_to_draw_is_still_written(command, network, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "DIAGRAM_STATES", 3)
    result = command("extract", network, "--out", tmp_path / "large.csv", "--json")
    assert json.loads(result.out)["diagram"] is None
    assert "too large for a diagram" in result.err
    assert cm.load_machine(tmp_path / "large.csv").n_states == 4


def test_a_chaotic_network_gets_a_message_and_no_files(command, tmp_path):
    chaotic().save(path := tmp_path / "chaos.safetensors")
    result = command("extract", path, "--max-states", 50)
    assert result.status == 2
    assert "No small machine fits this network within the budget of 50 states" in result.err
    assert list(tmp_path.iterdir()) == [path]
