"""A network's file holds its graph, which may be damaged or hostile."""

import json
import random
import tracemalloc

import numpy as np
import pytest
import safetensors.numpy
from damage import damaged
from models.own_cells import Awkward, deep, network_of

import chaomata as cm
from chaomata.backends.numpy.step import Step
from chaomata.errors import FileError, LimitError
from chaomata.models.network import network_metadata, provable

WORDS = np.random.default_rng(0).integers(3, size=(4, 2))
ODD = [None, True, -1, 0, 1, 2, 3, 5, 2**31, 2**63, 10**400, 1.0, 1e39, float("nan"), "", "x", [], [[]], {}]
ODD += ["view", "place", "linear", "tanh", "state", "back", "\ud800"]


@pytest.fixture
def opened(tmp_path):
    def opened(tensors, metadata, **keywords):
        safetensors.numpy.save_file(tensors, path := tmp_path / "net.safetensors", metadata)
        return cm.load_model(path, **keywords)

    return opened


def described(network):
    structure = json.loads(network.structure.to_text())
    return structure | {"graphs": list(map(json.loads, structure["graphs"]))}


def metadata_with(network, structure):
    graphs = structure.get("graphs")
    texts = {"graphs": [json.dumps(x, separators=",:") for x in graphs]} if isinstance(graphs, list) else {}
    return network_metadata(network) | {"structure": json.dumps(structure | texts)}


def scores_in_numpy(network):
    step = Step(network.structure, network.weights)
    states = np.tile(network.structure.wiring.start_of(network.weights), (WORDS.shape[1], 1)).astype(float)
    for symbols in WORDS[:-1]:
        states = step.forward(states, symbols)[0]
    return step.scores(states, WORDS[-1])


@pytest.mark.parametrize("cell", ["lstm", Awkward()])
def test_a_deep_network_opens_whole(cell, tmp_path):
    (network := deep(cell)).save(tmp_path / "net.safetensors")
    loaded = cm.load_network(tmp_path / "net.safetensors")
    assert (loaded.cell, loaded.structure) == (network.cell, network.structure)
    np.testing.assert_equal(loaded.weights, network.weights)


def test_options_have_one_spelling(opened):
    network = network_of("gru", learn_start=np.False_, readout_hidden=0.0, readout_activation="tanh")
    assert opened(network.weights, network_metadata(network)).structure == network_of("gru").structure


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cell": "\x1b[2J"}, "cell's name"),
        ({"cell": "<b>x</b>"}, "cell's name"),
        ({"cell": "a\u202eb"}, "cell's name"),
        ({"cell": "x" * 101}, "cell's name"),
        ({"cell": "Other"}, "not that of"),
        ({"units": 10**9}, "too large"),
        ({"units": "5"}, "units has the wrong type"),
        ({"n_outputs": 10**12}, "not that of"),
        ({"layers": [0] * 33}, "too large"),
        ({"layers": [False]}, "whole numbers"),
        ({"layers": [-1]}, "every graph"),
        ({"layers": [0, 0]}, "differs in size"),
        ({"learn_start": True}, "start.output_l0 is missing"),
        ({"readout_activation": "tanh"}, "no hidden layer"),
        ({"readout_hidden": 3, "readout_activation": "exp"}, "choose from"),
        ({"code": "print(1)"}, "'code' is unknown"),
    ],
)
def test_a_wrong_structure_is_named(opened, change, cause):
    network = network_of(Awkward())
    with pytest.raises(FileError, match=cause) as caught:
        opened(network.weights, metadata_with(network, described(network) | change))
    assert str(caught.value).isprintable()


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (["eval", [5], [0], None], "no operation 'eval'"),
        (["tanh", [5], [9999], None], "no earlier node"),
        (["parameter", [5], [], "other"], "no parameter 'other'"),
        (["view", [5], [0], [1000, [1]]], "outside its array"),
        (["view", [5], [0], [0, [-1]]], "outside its array"),
        (["number", [2**15, 2**15], [], 1], "follow from its weights"),
        (["number", [2**40, 2**40], [], 1], "too large"),
        (["number", [1] * 9, [], 1], "9 axes"),
        (["constant", [2], [], [1, 1e39]], "not finite"),
    ],
)
def test_a_wrong_node_is_named_before_anything_is_allocated(opened, node, cause):
    structure = described(network := network_of(Awkward()))
    structure["graphs"][0]["nodes"].append(node)
    tracemalloc.start()
    try:
        with pytest.raises(FileError, match=cause):
            opened(network.weights, metadata_with(network, structure))
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_layers_share_the_limits():
    class Wide(cm.Cell):
        def step(self, p, state, x):
            h = cm.ops.outer(state["h"], state["h"]).sum(0)
            return {"h": h}, h

    assert network_of(Wide(), units=2000).layers == 1
    with pytest.raises(LimitError, match="numbers in one step"):
        network_of(Wide(), units=2000, layers=32)


def test_deep_nesting_is_refused(opened):
    network, nested = network_of(Awkward()), "[" * 100_000 + "]" * 100_000
    for text in nested, json.dumps(described(network) | {"graphs": [nested]}):
        with pytest.raises(FileError, match="not valid"):
            opened(network.weights, network_metadata(network) | {"structure": text})


@pytest.mark.parametrize("cell", ["gru", Awkward()])
def test_tensors_must_be_those_of_the_graph(opened, cell):
    tensors, metadata = (network := deep(cell)).weights, network_metadata(network)
    for name, array in tensors.items():
        others = {key: value for key, value in tensors.items() if key != name}
        for wrong in (
            others,
            others | {name: np.stack([array] * 2)},
            others | {name: array.astype(np.float16)},
        ):
            with pytest.raises(FileError):
                opened(wrong, metadata)
    with pytest.raises(FileError, match="extra has the shape"):
        opened(tensors | {"extra": np.ones(2, np.float32)}, metadata)


def test_a_built_in_name_stands_for_the_built_in_graph_alone(opened):
    network = network_of("tanh")
    for name in "tanh", "relu":
        metadata = metadata_with(network, described(network) | {"cell": name}) | {"cell": "relu"}
        with pytest.raises(FileError, match="its graph is another"):
            opened(network.weights, metadata)
    assert opened(network.weights, metadata | {"format_version": "1"}).cell == "relu"
    del metadata["structure"]
    assert opened(network.weights, metadata).cell == "relu"


def mutated(structure, draw):
    """A copy in which one value anywhere is replaced, moved by 1, dropped or repeated."""
    copy, places = json.loads(json.dumps(structure)), []
    for holder in (holders := [copy]):
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            holders += [holder[key]] * isinstance(holder[key], dict | list)
    (holder, key), kind = draw.choice(places), draw.random()
    if kind < 0.1:
        del holder[key]
    elif kind < 0.2 and isinstance(holder, list):
        holder.insert(key, holder[key])
    elif kind < 0.6 and type(holder[key]) is int:
        holder[key] += draw.choice([-1, 1])
    else:
        holder[key] = draw.choice(ODD)
    return copy


def test_a_mutated_graph_is_refused_or_runs_as_it_reads(opened):
    network, draw, changed = network_of(Awkward()), random.Random(0), {}
    structure, usual, metadata = described(network), scores_in_numpy(network), network_metadata(network)
    files = [metadata_with(network, mutated(structure, draw)) for _ in range(1500)]
    files += [metadata | {"structure": text} for text in damaged(metadata["structure"], 500)]
    for metadata in files:
        try:
            loaded = opened(network.weights, metadata)
        except FileError as error:
            assert len(str(error)) < 1000
        else:
            if not np.allclose(scores := scores_in_numpy(loaded), usual):
                changed[scores.tobytes()] = loaded, scores
    assert len(changed) >= 10
    for loaded, scores in draw.sample(list(changed.values()), 4):  # Each is compiled.
        np.testing.assert_allclose(loaded.run(WORDS).outputs, scores, atol=1e-4)


@pytest.mark.parametrize("cell", ["relu", "lstm"])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_bare_weights_may_be_stacked_and_have_a_start(opened, cell, kind):
    network = network_of(cell, layers=2, learn_start=True)
    tensors = {name: array.astype(kind) * kind(1 + 1e-12) for name, array in network.weights.items()}
    model = opened(tensors, None, symbols="abc", outputs="ny", cell=cell)
    assert isinstance(model, cm.Network) == (kind is np.float32)
    assert provable(model).structure == network.structure and "start.*" in model.origin.notes[0]
    scores = (model.origin.own or model).run(WORDS).outputs
    np.testing.assert_allclose(scores, scores_in_numpy(network), atol=1e-5 if kind is np.float32 else 1e-10)


def test_bare_weights_do_not_tell_a_hidden_layers_activation(opened):
    with pytest.raises(FileError, match="one Linear readout"):
        opened(network_of("gru", readout_hidden=4).weights, None)


def test_unnamed_symbols_stay_unnamed(opened):
    changed = opened(network_of("gru").weights, None).with_weights({"readout.bias": [0, 1]})
    for needs_names in changed.to_torch, lambda: cm.evaluate(changed, "tomita:4", 3):
        with pytest.raises(cm.ChaomataError, match="symbols"):
            needs_names()


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ({"readout.biass": [0, 1]}, "Did you mean 'readout.bias'"),
        ({"rnn.weight_hh_l0": np.ones((15, 4))}, r"weight_hh_l0 has the shape \(15, 4\).*\(15, 5\)"),
        ({"readout.bias": None}, "real numbers"),
        ({"readout.bias": [1j, 0]}, "real numbers"),
        ([], "takes a state_dict"),
    ],
)
def test_with_weights_names_what_is_wrong(weights, cause):
    with pytest.raises(cm.ChaomataError, match=cause):
        network_of("gru").with_weights(weights)
