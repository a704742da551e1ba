"""A verdict is true of what the user gave, and says what it assumed and left out."""

import json
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from models.functions import exact, table_forward
from safetensors.numpy import save_file
from verification.proofs import random_network
from verification.wired import wired

import chaomata as cm

TOMITA = cm.load_machine("tomita:1")


def even(symbol, order="ab"):
    """An even number of `symbol`, with the table's columns in this order."""
    table = [[state ^ (one == symbol) for one in order] for state in (0, 1)]
    return cm.Machine.from_table(table, accepting=[0], symbols=order)


@pytest.fixture
def bare(tmp_path):
    """Weights for an even number of b, with no names."""
    save_file(wired(even("b"), "gru").state_dict(), tmp_path / "bare.safetensors")
    return tmp_path / "bare.safetensors"


@pytest.mark.parametrize(("symbol", "order", "status"), [("b", "ab", 0), ("b", "ba", 0), ("a", "ba", 1)])
def test_weights_without_names_never_take_the_machines_order(symbol, order, status, bare, command, tmp_path):
    even(symbol, order).save(path := tmp_path / "machine.csv")
    refusal = command("verify", bare, path)
    with pytest.raises(cm.ChaomataError) as error:
        cm.verify(bare, path)
    assert refusal.status == 2 and str(error.value) in refusal.err
    assert command("verify", bare, path, *shlex.split(refusal.err.splitlines()[-1])).status in (0, 1)
    result = command("verify", bare, path, "--symbols", "a,b", "--outputs", "reject,accept")
    assert result.status == status and "this structure is assumed: one-hot inputs, then 1 gru" in result.out


def test_pasted_flags_keep_awkward_names(command, bare, tmp_path):
    machine = cm.Machine.from_table([[0, 1], [1, 0]], ["-x", "it's"], symbols=["a,b", "$(c) d"])
    machine.save(path := tmp_path / "machine.csv")
    flags = shlex.split(command("evaluate", bare, path).err.splitlines()[-1])
    assert command("evaluate", bare, path, *flags).status == 0


def test_indices_are_not_taken_for_symbols_that_look_like_them(bare):
    with pytest.raises(cm.ChaomataError, match="--symbols 0,1"):
        cm.evaluate(cm.load_network(bare, outputs=TOMITA.outputs), TOMITA, 5)


def embedded(n_symbols, width, size, n_outputs, front="tok", head="unembed"):
    random = np.random.default_rng(0)
    shapes = {f"{front}.weight": (n_symbols, width), f"{head}.weight": (n_outputs, size)}
    shapes |= {"gru.weight_ih_l0": (3 * size, width), "gru.weight_hh_l0": (3 * size, size)}
    return {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}


@pytest.mark.parametrize(("front", "head"), [("tok", "unembed"), ("out", "embedding")])
def test_roles_in_bare_weights_come_from_what_fits_and_not_from_names(front, head, tmp_path):
    save_file(tensors := embedded(3, 4, 4, 2, front, head), path := tmp_path / "weights.safetensors")
    network = cm.load_network(path, symbols="abc", outputs="xy")
    np.testing.assert_array_equal(network.readout_weights, tensors[f"{head}.weight"])


@pytest.mark.parametrize(("sizes", "cause"), [((2, 4, 4, 2), "either could be"), ((3, 3, 5, 2), "is square")])
def test_roles_that_shapes_leave_open_are_refused(sizes, cause, tmp_path):
    save_file(embedded(*sizes), path := tmp_path / "weights.safetensors")
    with pytest.raises(cm.ChaomataError, match=cause):
        cm.load_model(path, symbols=range(sizes[0]), outputs="xy")


def test_float64_in_a_file_is_not_rounded(tmp_path):
    tensors = {name: 0.0 * x.astype(float) for name, x in wired(TOMITA, "gru").state_dict().items()}
    save_file(tensors | {"readout.bias": np.array([1, 1 + 1e-12])}, path := tmp_path / "double.safetensors")
    assert cm.load_model(path, symbols="01", outputs="xy").output("0") == "y"


def accepts_everything():
    return wired(cm.Machine.from_table([[0, 0]], accepting=[0], symbols="01"))


def test_a_symbol_that_a_dfa_lacks_rejects():
    ones = cm.Machine.from_table([[0]], accepting=[0], symbols="1")
    assert ones.equivalent(TOMITA)
    assert cm.verify(accepts_everything(), ones).counterexample == ("0",)
    result = cm.verify(wired(TOMITA), ones)
    assert cm.check_certificate(result.certificate, wired(TOMITA), ones) and "no symbol '0'" in str(result)
    assert cm.verify(cm.harden(accepts_everything(), ones), TOMITA).verdict == "proved"


@pytest.mark.peers
@pytest.mark.skipif(not shutil.which("fstminimize"), reason="OpenFst is absent")
def test_a_dfa_that_openfst_has_minimised(tmp_path):
    (tmp_path / "whole.att").write_text("0 0 1\n0 1 0\n1 1 0\n1 1 1\n0\n")
    (tmp_path / "symbols").write_text("<eps> 0\n0 1\n1 2\n")
    options = "--acceptor --isymbols=symbols"
    line = f"fstcompile {options} whole.att | fstminimize | fstprint {options} > small.att"
    subprocess.run(line, shell=True, cwd=tmp_path, check=True)
    assert cm.load_machine(tmp_path / "small.att").symbols == ("1",)
    assert cm.verify(accepts_everything(), tmp_path / "small.att").verdict == "refuted"


def test_other_unchecked_symbols_are_named():
    network = wired(cm.Machine.from_table([[0, 1, 0], [1, 0, 0]], ["e", "o"], symbols="abc"))
    result = cm.verify(network, cm.Machine.from_table([[0, 1], [1, 0]], ["e", "o"], symbols="ab"))
    assert result.verdict == "proved" and "'c' were not checked" in str(result)


def test_a_proof_says_that_it_leaves_out_the_empty_word(command, tmp_path):
    network = wired(TOMITA)
    assert network.output("") != TOMITA.output("")
    network.save(path := tmp_path / "net.safetensors")
    said = command("verify", path, "tomita:1").out
    assert "every non-empty word" in said and "empty word is not covered, and is answered wrongly" in said
    assert json.loads(command("verify", path, "tomita:1", "--json").out)["notes"]


def test_a_crash_has_a_status_of_its_own(command, monkeypatch, tmp_path):
    wired(TOMITA).save(path := tmp_path / "net.safetensors")
    monkeypatch.setattr(cm, "verify", lambda *_, **__: 1 / 0)
    result = command("verify", path, "tomita:1")
    assert result.status == 70 and "ZeroDivisionError" in result.err


def test_hardening_to_an_extracted_machine_needs_one_that_was_learned(command, tmp_path):
    constant = replace(random_network(TOMITA), readout_bias=[50, 0])
    constant.save(tmp_path / "constant.safetensors")
    refusal = command("harden", tmp_path / "constant.safetensors")
    assert refusal.status == 2 and "1 state, and they agree on 100.0%" in refusal.err
    assert len(list(tmp_path.iterdir())) == 1
    wired(cm.load_machine("tomita:4")).save(tmp_path / "good.safetensors")
    said = command("harden", tmp_path / "good.safetensors").out
    assert "(4 states)" in said and "agreed with that machine on 100.0%" in said


def test_nan_is_no_answer():
    diverged = replace(wired(TOMITA), readout_bias=[np.nan, 0])
    for ask in (lambda: diverged.output("0"), lambda: cm.verify(diverged, TOMITA)):
        with pytest.raises(cm.ChaomataError, match="not finite"):
            ask()
    right = table_forward(TOMITA)
    model = cm.Model(
        TOMITA.symbols, TOMITA.outputs, forward=lambda x: right(x) + (np.nan if x.shape[1] > 9 else 0)
    )
    assert cm.evaluate(model, TOMITA, 10).accuracy == 0
    assert "scores of NaN" in str(cm.verify(model, TOMITA))


def test_things_in_the_wrong_place_are_named(command, tmp_path):
    run = cm.train(TOMITA, trials=32)
    TOMITA.save(dot := tmp_path / "machine.dot")
    for network, machine, cause in [
        (run, TOMITA, r"Run\. Give its \.network"),
        (TOMITA, run.network, "network comes first"),
        (dot, TOMITA, "network comes first"),
        ("tomita:1", TOMITA, "network comes first"),
        (len, TOMITA, r"cm\.Model"),
        (run.network, run.network, "Network"),
        (run.network, run, "Run"),
        (exact(TOMITA, "step"), None, "None"),
    ]:
        for function in cm.verify, cm.refute, cm.accuracy_by_length, cm.harden:
            if machine is not None or function is not cm.harden:
                with pytest.raises(cm.ChaomataError, match=cause):
                    function(network, machine)
    assert "pickle" not in command("verify", dot, "tomita:1").err


MODEL_FILE = """
import chaomata as cm
from neighbour import MACHINE
from .neighbour import MACHINE
from models.functions import table_forward

__import__("argparse").ArgumentParser().parse_args()
print("loading")

def make():
    machine = cm.load_machine(MACHINE)
    right = table_forward(machine, True)
    return cm.Model(machine.symbols, machine.outputs, forward=lambda words: print("called") or right(words))

def broken():
    raise SystemExit(1)

def nothing():
    pass
"""


def test_the_commands_take_a_python_file(command, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    (tmp_path / "neighbour.py").write_text("MACHINE = 'tomita:4'")
    (path := tmp_path / "model.py").write_text(MODEL_FILE)
    assert json.loads(command("evaluate", f"{path}:make", "tomita:4", "--json").out)[0]["accuracy"] == 1
    assert command("verify", f"{path}:make", "tomita:4", "--effort", 0.01).status == 3
    assert command("verify", f"{path}:make", "tomita:3").status == 1
    assert command("extract", f"{path}:make", "--effort", 0.1).status == 0
    assert cm.load_machine(tmp_path / "model-make.machine.dot").equivalent(cm.load_machine("tomita:4"))
    assert (
        command("inspect", f"{path}:make", "tomita:4").status == 0 and (tmp_path / "model-make.html").exists()
    )
    causes = {"": "model.py:make", ":mak": "'make'", ":broken": "SystemExit", ":nothing": "must return"}
    for ending, cause in causes.items():
        result = command("verify", f"{path}{ending}", "tomita:4")
        assert result.status == 2 and cause in result.err
