import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from verification.wired import wired, with_start

import chaomata as cm
from chaomata import limits
from chaomata.errors import FileError, LimitError

MACHINE = cm.load_machine("parity_check")
NETWORK = wired(MACHINE)
FIELDS = "low", "high", "states", "successors"


@pytest.fixture
def saved(tmp_path):
    certificate = cm.verify(NETWORK, MACHINE).certificate
    certificate.save(tmp_path / "proof.safetensors")
    return certificate, tmp_path / "proof.safetensors"


def test_a_saved_certificate_is_the_same_and_is_not_overwritten(saved):
    certificate, path = saved
    loaded = cm.load_certificate(path)
    assert all(np.array_equal(getattr(loaded, field), getattr(certificate, field)) for field in FIELDS)
    assert cm.check_certificate(path, NETWORK, "parity_check")
    with pytest.raises(FileError, match="already exists"):
        certificate.save(path)


@pytest.mark.parametrize(
    ("tensors", "metadata", "message"),
    [
        ({}, {"format_version": "3"}, "format version '3'"),
        ({}, {"format": "pt"}, "not a certificate"),
        ({"low": np.zeros((5, 5), np.float32)}, {}, "exactly the tensors"),
        ({"extra": np.zeros(1)}, {}, "exactly the tensors"),
        ({"states": np.zeros(2, np.int32)}, {}, "do not fit"),
        ({"successors": np.zeros(5, np.int32)}, {}, "do not fit"),
    ],
)
def test_other_files_are_refused_with_the_cause(saved, tensors, metadata, message):
    _, path = saved
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata() | metadata
    safetensors.numpy.save_file(safetensors.numpy.load(path.read_bytes()) | tensors, path, metadata)
    with pytest.raises(FileError, match=message):
        cm.load_certificate(path)


def as_version_1(certificate, network):
    digest = hashlib.sha256(json.dumps([network.cell, network.symbols, network.outputs]).encode())
    digest.update(b"".join(array.tobytes() for array in network.weights.values()))
    return replace(certificate, network_fingerprint=digest.hexdigest(), format_version="1")


def test_version_1_names_only_a_plain_built_in_network(saved):
    certificate, path = saved
    assert cm.load_certificate(path).format_version == "2"
    assert not cm.check_certificate(
        replace(as_version_1(certificate, NETWORK), format_version="2"), NETWORK, MACHINE
    )
    as_version_1(certificate, NETWORK).save(path, overwrite=True)
    assert cm.check_certificate(path, NETWORK, MACHINE)
    started = with_start(NETWORK, np.zeros(NETWORK.hidden_size))
    certificate = as_version_1(cm.verify(started, MACHINE).certificate, started)
    assert "another network" in cm.check_certificate(certificate, started, MACHINE).reason


def test_the_limit_on_nodes(saved, monkeypatch):
    monkeypatch.setattr(limits, "PROOF_REGIONS", 2)
    with pytest.raises(LimitError, match="5 nodes"):
        cm.load_certificate(saved[1])


def test_damaged_files_give_a_message_or_a_verdict(saved):
    _, path = saved
    content, random, outcomes = path.read_bytes(), np.random.default_rng(0), set()
    for trial in range(300):
        damaged = bytearray(content)
        damaged[random.integers(len(content))] = random.integers(256)
        path.write_bytes(damaged[: random.integers(len(content))] if trial % 5 == 0 else damaged)
        try:
            outcomes.add(cm.check_certificate(path, NETWORK, MACHINE).accepted)
        except cm.ChaomataError as error:
            assert path.name in str(error)
            outcomes.add("refused")
    assert outcomes >= {False, "refused"}
