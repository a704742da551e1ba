"""`to_torch` against the engine and against a cell's own step on tensors, and the ways back."""

import copy
import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from models.own_cells import Awkward, deep, network_of
from random_cells import random_cell

import chaomata as cm
from chaomata.cells import CELLS
from chaomata.models.network import provable

pytestmark = pytest.mark.peers
torch = pytest.importorskip("torch")
nn = torch.nn

WORDS = torch.tensor(np.random.default_rng(0).integers(3, size=(3, 5)))
TORCH = SimpleNamespace(**vars(torch) | {"softplus": nn.functional.softplus})


def by_hand(cell, structure, weights, word):
    """One word's scores [step, output], from the cell's Python step and no graph."""
    cell, depths, scores = copy.copy(cell), range(len(structure.layers)), []
    cell.library = TORCH
    states = [
        {
            name: weights.get(f"start.{name}_l{depth}", torch.zeros(shape, dtype=torch.float64))
            for name, shape in cell.state(structure.units).items()
        }
        for depth in depths
    ]
    for flow in torch.eye(3, dtype=torch.float64)[word]:
        for depth in depths:
            own = {name[4:-3]: x for name, x in weights.items() if name[:4] + name[-3:] == f"rnn._l{depth}"}
            states[depth], flow = cell.step(own, states[depth], flow)
            flow = flow.reshape(-1)
        if structure.readout_hidden:
            flow = weights["readout_hidden.weight"] @ flow + weights["readout_hidden.bias"]
            flow = getattr(torch, structure.readout_activation)(flow)
        scores.append(weights["readout.weight"] @ flow + weights["readout.bias"])
    return torch.stack(scores)


def assert_same_with_gradients(found, wanted, ours, theirs):
    torch.testing.assert_close(found, wanted, rtol=1e-6, atol=1e-6)  # A graph's constants are float32.
    gradients = (
        torch.autograd.grad(scores.sin().sum(), list(weights), materialize_grads=True)
        for scores, weights in [(found, ours), (wanted, theirs)]
    )
    torch.testing.assert_close(*gradients, rtol=1e-6, atol=1e-6)


def options_of(seed):
    return {"layers": 1 + seed % 2, "learn_start": seed % 3 == 0, "readout_hidden": 4 * (seed % 5 < 2)}


@pytest.mark.parametrize("seed", [None, *range(40)])
def test_scores_and_gradients_are_those_of_the_cells_own_step(seed):
    cell = Awkward() if seed is None else random_cell(seed)
    network = deep(cell) if seed is None else network_of(cell, seed, **options_of(seed))
    module = network.to_torch().double()
    weights = dict(module.named_parameters())
    wanted = torch.stack([by_hand(cell, network.structure, weights, word) for word in WORDS])
    assert_same_with_gradients(module(WORDS), wanted, weights.values(), weights.values())


@pytest.mark.parametrize("seed", range(6))
def test_scores_are_the_engines(seed):
    network = network_of(random_cell(seed), seed, **options_of(seed))
    wanted = network.run(WORDS.T, keep="outputs").outputs.swapaxes(0, 1)
    np.testing.assert_allclose(network.to_torch()(WORDS).detach(), wanted, atol=1e-4)


@pytest.mark.parametrize("cell", CELLS)
def test_built_in_cells_are_pytorchs(cell):
    module = network_of(cell, layers=2).to_torch().double()
    kind = {"gru": nn.GRU, "lstm": nn.LSTM}.get(cell, lambda *x, **y: nn.RNN(*x, nonlinearity=cell, **y))
    other = nn.ModuleDict({"rnn": kind(3, 5, 2, batch_first=True), "readout": nn.Linear(5, 2)}).double()
    other.load_state_dict(module.state_dict())
    wanted = other["readout"](other["rnn"](torch.eye(3).double()[WORDS])[0])
    assert_same_with_gradients(module(WORDS), wanted, module.parameters(), other.parameters())


def test_it_is_an_ordinary_module():
    module = (network := deep(Awkward())).to_torch()
    assert list(module.state_dict()) == list(network.state_dict())
    scores = module(WORDS)
    for other in copy.deepcopy(module), pickle.loads(pickle.dumps(module)):
        assert torch.equal(other(WORDS.numpy().astype(np.int32)), scores)
    assert module(WORDS[:, :0]).shape == (3, 0, 2) and module(WORDS[:0]).shape == (0, 5, 2)
    assert copy.deepcopy(module).to("meta")(WORDS).device.type == "meta"
    state = module.initial_state(3)
    for step, column in enumerate(WORDS.T):
        state, found = module.step(state, column)
        assert torch.equal(found, scores[:, step])
    assert torch.equal(module.run(WORDS[:, 2:], module.run(WORDS[:, :2])[0])[1], scores[:, 2:])
    for wrong in WORDS[0], WORDS.float():
        with pytest.raises(cm.ChaomataError, match="whole numbers"):
            module(wrong)
    with pytest.raises(cm.ChaomataError, match="The state must be"):
        module.step(state, WORDS[:2, 0])


@pytest.mark.parametrize("cell", ["lstm", Awkward()])
def test_trained_weights_come_back_both_ways(cell):
    network = replace(deep(cell), hardened=True)
    module, losses = network.to_torch(), []
    optimizer = torch.optim.Adam(module.parameters(), 0.03)
    for _ in range(40):
        optimizer.zero_grad()
        losses.append(nn.functional.cross_entropy(module(WORDS).mT, WORDS % 2))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.8 * losses[0]
    for back in network.with_weights(dict(module.named_parameters())), cm.from_torch(module):
        assert provable(back) is back and back.hardened
        assert (back.structure, back.symbols, back.outputs) == (
            network.structure,
            ("a", "b", "c"),
            ("n", "y"),
        )
        assert all(np.array_equal(back.weights[name], x) for name, x in module.state_dict().items())


def subclassed(module):
    module.__class__ = type("Mine", (type(module),), {})


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (subclassed, "subclass"),
        (lambda m: m.register_forward_hook(lambda _, __, scores: scores.clamp(max=99)), "hook"),
        (lambda m: m.register_forward_pre_hook(lambda _, given: given[0][:, -5000:]), "hook"),
        (lambda m: setattr(m, "run", lambda x: type(m).run(m, x[:, -5000:])), "replaced"),
        (lambda m: nn.utils.parametrize.register_parametrization(m.readout, "bias", nn.Identity()), "plain"),
        (lambda m: setattr(m.readout, "weight", nn.Parameter(m.readout.weight[:1])), "plain"),
        (lambda m: m.double(), "float64"),
    ],
)
def test_an_altered_module_is_wrapped(change, reason):
    change(module := network_of("gru").to_torch())
    model = cm.from_torch(module, "abc", "ny")
    assert provable(model) is None and reason in model.origin.obstacle


def test_hooks_on_all_modules_and_autocast_count_too():
    module = network_of("gru").to_torch()
    for context in nn.modules.module.register_module_forward_hook(lambda *_: None), torch.autocast("cpu"):
        with context:
            assert provable(cm.from_torch(module)) is None
    assert provable(cm.from_torch(module))


def test_a_prefix_and_fewer_symbols():
    module = network_of("gru").to_torch()
    assert provable(cm.from_torch(module, "abc", prefix="c")).coverage.prefix == (2,)
    fewer = cm.from_torch(module, ["a", None, "c"])
    np.testing.assert_allclose(fewer.run([[1], [0]]).outputs, module([[2, 0]])[:, -1].detach(), atol=1e-6)
    assert provable(cm.from_torch(network_of(Awkward()).to_torch(), ["a", None, "c"])) is None
