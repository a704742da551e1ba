"""Careless use of the commands, and damage to the files that no other test damages."""

import io
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import xarray as xr
from damage import damaged

import chaomata as cm
from chaomata.errors import ChaomataError, FileError
from chaomata.training.matrix import read_matrix

STORED = Path(__file__).parent / "stored"
MATRIX = ((0.5, -1.25), (3.0, 0.001))


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def chaomata(*arguments, stdout=subprocess.PIPE, **environment):
    return subprocess.run(
        [sys.executable, "-m", "chaomata", *map(str, arguments)],
        stdout=stdout,
        stderr=subprocess.PIPE,
        env=os.environ | environment,
        check=False,
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff0.5,-1.25\r\n3,1E-03\r\n",
        "0.5;-1.25;;\r3;0.001;;\r;;;\r",
        'sep=|\n"0.5"|"-1.25"\n"3"|"0.001"',
        "0.5\t-1.25\n\n3\t0.001\n",
        "# rows, then columns\n 5.0e-01 -1.25e+00\n 3.0e+00  1.0e-03\n",
    ],
)
def test_a_matrix_is_read_however_it_was_saved(file, text):
    assert read_matrix(file("matrix.csv", text)) == MATRIX


@pytest.mark.parametrize("array", [np.asfortranarray(MATRIX), np.array(MATRIX, ">f8")])
def test_a_matrix_is_read_in_any_memory_order(file, array):
    assert read_matrix(file("matrix.NPY", npy(array))) == MATRIX


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.csv", "0,5;1,25\n3,5;0,75\n", "line 1.*decimal point"),
        ("m.csv", ",0,1\n0,1,2\n1,3,4\n", "line 1.*no header"),
        ("m.csv", "1,2\n3,#DIV/0!\n", "line 2.*#DIV/0!"),
        ("m.csv", "1,2\n3\n", "line 2: the row has 1 numbers"),
        ("m.csv", "1,2\n1e39,4\n", "row 2, column 1"),
        ("m.csv", "", "shape"),
        ("m.npy", npy(np.eye(2))[:-8], "not a whole .npy"),
        ("m.npy", npy(np.eye(2)).replace(b"(2, 2), }" + b" " * 14, b"(99999999, 99999999), }"), "reshape"),
        ("m.npy", npy(np.eye(2) * 1j), "complex128"),
        ("m.npy", npy(np.array([[None]])), "object"),
    ],
    ids=range(10),
)
def test_a_bad_matrix_is_refused_with_its_cause(file, name, content, message):
    with pytest.raises(ChaomataError, match=message):
        read_matrix(file(name, content))


@pytest.mark.filterwarnings("ignore")  # NumPy warns about some headers before it refuses them.
@pytest.mark.parametrize(
    ("name", "content"), [("m.csv", b"0.5,-1\n3,1e-3\n"), ("m.npy", npy(np.eye(2)))], ids=["csv", "npy"]
)
def test_damaged_matrices_never_crash(file, name, content):
    for text in damaged(content.decode("latin-1"), 500):
        with suppress(ChaomataError):
            assert np.isfinite(read_matrix(file(name, text.encode("latin-1")))).all()


def test_a_damaged_results_file_is_refused_and_a_resaved_one_is_read(file, tmp_path):
    content, random = (STORED / "results.nc").read_bytes(), np.random.default_rng(0)
    for place in [content.index(b"unsolved"), *random.integers(len(content) - 48, size=20)]:
        changed = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        with pytest.raises(FileError, match="checksum"):
            cm.load_results(file("results.nc", changed))
        with pytest.raises(FileError, match="not a whole NetCDF"):
            cm.load_results(file("results.nc", content[:place]))
    xr.load_dataset(STORED / "results.nc").isel(seed=[1]).to_netcdf(tmp_path / "part.nc")
    assert cm.load_results(tmp_path / "part.nc")["accuracy"].values.tolist() == [0.15625]


def test_weights_without_content_cannot_claim_a_huge_shape(file):
    content = safetensors.numpy.save({"rnn.weight_hh_l0": np.empty((2**40, 0), np.float32)})
    with pytest.raises(FileError, match="which no weights have"):
        cm.load_network(file("hollow.safetensors", content))


@pytest.mark.parametrize(
    ("extra", "message"),
    [({"readout.bias": np.array([1e300, 0])}, "too large"), ({"Noneweight": np.ones(3)}, "It holds")],
)
def test_a_tensor_that_does_not_fit_is_named(file, extra, message):
    content = safetensors.numpy.save(cm.load_network(STORED / "network.safetensors").state_dict() | extra)
    with pytest.raises(FileError, match=message):
        cm.load_network(file("model.safetensors", content), cell="tanh")


def test_a_dot_comment_ends_at_a_lone_carriage_return(file):
    old = file("old.dot", (STORED / "parity.dot").read_bytes().replace(b"\n", b"\r"))
    assert cm.load_machine(old).fingerprint == cm.load_machine(STORED / "parity.dot").fingerprint


@pytest.mark.parametrize("table", ["state,input,next\n>q,a,r\nr\n", ",a,b\n>q,r,r\nr\n"])
def test_a_note_below_a_table_does_not_become_a_state(file, table):
    assert cm.load_machine(file("clean.csv", table)).states == ("q", "r")
    with pytest.raises(FileError, match="line 4: 'Checked in May' stands alone"):
        cm.load_machine(file("noted.csv", table + "Checked in May,,\n"))


@pytest.mark.parametrize(
    ("label", "message"), [("#REF!", "spreadsheet's error"), ("e\u0301", "looks the same")]
)
def test_an_accident_does_not_become_a_label(file, label, message):
    with pytest.raises(FileError, match=f"line 3.*{message}"):
        cm.load_dataset(file("words.csv", f"word,label\nab,\xe9\nba,{label}\n"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("verify network.safetensors words.csv", "needs a machine"),
        ("harden network.safetensors words.csv", "needs a machine"),
        ("evaluate parity_check network.safetensors", "meant to give here"),
        ("evaluate certificate.safetensors parity_check", "is a certificate, not a network"),
        ("evaluate network.safetensors parity_check --lengths ,", "whole numbers"),
        ("report study.toml", "Give a study's folder"),
        ("train study", "not a file"),
        (f"train {'x' * 300}.csv", "xxx"),
        (f"report {'x' * 300}", "xxx"),
    ],
    ids=range(9),
)
def test_a_wrong_argument_is_named(command, file, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path, dirs_exist_ok=True))
    file("words.csv", "word,label\n01,1\n11,0\n")
    result = command(*arguments.split())
    assert result.status == 2
    assert message in result.err


def test_evaluate_says_when_weights_are_not_finite(command, tmp_path):
    network = cm.load_network(STORED / "network.safetensors")
    replace(network, readout_bias=[np.nan, 0]).save(path := tmp_path / "diverged.safetensors")
    assert "not finite" in command("evaluate", path, "parity_check", "--lengths", 3).err


@pytest.mark.parametrize("printed", ["table", "run"])
def test_a_closed_pipe_is_quiet_and_loses_no_network(tmp_path, printed):
    training = ["train", "parity_check", "--hidden-size", 3, "--trials", 20, "--out", tmp_path]
    reader, writer = os.pipe()
    os.close(reader)
    result = chaomata(*(training if printed == "run" else ["machine", "list"]), stdout=writer)
    os.close(writer)
    assert result.returncode == 141
    assert b"Error" not in result.stderr
    assert (tmp_path / "network.safetensors").exists() == (printed == "run")


def test_an_ascii_terminal_gets_labels_escaped(file):
    path = file("machine.csv", "state,input,next,output\n>q,\x1b[2J,q,café\n")
    result = chaomata("machine", "show", path, LANG="C", PYTHONIOENCODING="ascii")
    assert result.returncode == 0
    assert rb"caf\xe9" in result.stdout
    assert b"\x1b[2J" not in result.stdout
