from dataclasses import replace

import numpy as np
import oracle
import pytest
import safetensors.numpy

import chaomata as cm
from chaomata.models.storage import read_tensors

MACHINE = cm.Machine.from_table([[1, 0], [0, 1]], ['<x>"', "é,\n"], symbols=["go on", "雪"])


def make(cell="tanh", **chosen):
    return cm.train(
        MACHINE, cell=cell, **{"hidden_size": 19, "trials": 64, "test_trials": 1} | chosen
    ).network


@pytest.mark.parametrize("cell", ["tanh", "relu", "gru", "lstm"])
def test_running_matches_the_oracle(cell):
    network = make(cell, feedback_scale=0.8, input_range=1.0)  # Contracting, so rounding does not grow.
    words = np.random.default_rng(0).integers(0, 2, (300, 21))
    activity = network.run(words, keep="states")
    expected = np.array(oracle.run(cell, network.parameters, words[:, 20])[0][1:])
    np.testing.assert_allclose(activity.states[:, 20, 0], expected, atol=1e-5)
    np.testing.assert_allclose(
        activity.outputs[:, 20], expected @ network.readout_weights.T + network.readout_bias, atol=1e-5
    )
    np.testing.assert_array_equal(network.run(words[100:], activity.states[99]).outputs, activity.outputs[-1])


def test_a_chaotic_word_gives_the_same_bits_alone_in_a_batch_and_padded():
    network = make(hidden_size=100, feedback_scale=4, trials=0)
    words = np.random.default_rng(0).integers(0, 2, (600, 20))
    together = network.run(words).outputs[7]
    np.testing.assert_array_equal(network.run(words[:, 7:8]).outputs[0], together)
    np.testing.assert_array_equal(
        network.run(np.pad(words, ((5, 3), (0, 0)), constant_values=-1)).outputs[7], together
    )


def test_the_empty_word_is_read_from_the_bias():
    assert replace(make(), readout_bias=[0, 1]).output([]) == MACHINE.outputs[1]


@pytest.mark.parametrize("symbols", [[[2]], [[-2]], [0, 1], [[0.5]]])
def test_symbols_out_of_range_never_reach_the_kernel(symbols):
    with pytest.raises(cm.ChaomataError, match="symbols must be"):
        make().run(symbols)


def test_files_keep_everything_and_are_not_overwritten(tmp_path):
    network, path = replace(make("lstm"), hardened=True), tmp_path / "net.safetensors"
    network.save(path)
    loaded = cm.load_network(path)
    assert (loaded.cell, loaded.symbols, loaded.outputs, loaded.hardened) == (
        "lstm",
        MACHINE.symbols,
        MACHINE.outputs,
        True,
    )
    for name, values in network.parameters.items():
        np.testing.assert_array_equal(loaded.parameters[name], values)
    with pytest.raises(cm.ChaomataError, match="already exists"):
        network.save(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": "3"}, "format version"),
        ({"cell": "gru"}, "input_weights.*shape"),
        ({"cell": "elman"}, "cell is 'elman'"),
        ({"symbols": '["a"]'}, "1 symbols"),
        ({"symbols": '["a", "a"]'}, "Duplicate"),
        ({"outputs": "{"}, "JSON list"),
    ],
)
def test_wrong_metadata_is_named(tmp_path, change, message):
    make().save(path := tmp_path / "net.safetensors")
    tensors, metadata = read_tensors(path)
    safetensors.numpy.save_file(tensors, path, metadata | change)
    with pytest.raises(cm.ChaomataError, match=message):
        cm.load_network(path)


def test_damaged_files_are_refused_or_load(tmp_path):
    make().save(path := tmp_path / "net.safetensors")
    whole, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for size in (0, 5, 8, 100, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(cm.ChaomataError, match="not a whole safetensors file"):
            cm.load_network(path)
    for place in range(int.from_bytes(whole[:8], "little") + 8):
        path.write_bytes(whole[:place] + bytes([random.integers(32, 127)]) + whole[place + 1 :])
        try:
            assert cm.load_network(path).hidden_size == 19
        except cm.ChaomataError:
            refused += 1
    assert refused > 300


def test_a_file_shows_any_damage_and_other_readers_ignore_its_digest(tmp_path):
    network = cm.train("ring:3", trials=32).network
    for name in "abcd":
        network.save(tmp_path / name)
    (content,) = {(tmp_path / name).read_bytes() for name in "abcd"}
    stored = safetensors.numpy.load_file(tmp_path / "a")
    assert all((stored[name] == weights).all() for name, weights in network.state_dict().items())
    for damaged in content[:4096] + bytes(4096) + content[8192:], content.replace(b'"tanh"', b'"relu"'):
        (tmp_path / "a").write_bytes(damaged)
        with pytest.raises(cm.ChaomataError, match="damaged"):
            cm.load_network(tmp_path / "a")
