"""Against PyTorch's own layers, autograd and optimisers."""

import numpy as np
import oracle
import pytest

import chaomata as cm
from chaomata.training.recipes import resolve
from chaomata.training.trainer import Trainer

pytestmark = pytest.mark.peers
torch = pytest.importorskip("torch")
nn = torch.nn

CELLS = ["tanh", "relu", "gru", "lstm"]
MACHINE = cm.load_machine("random:5,3,1")
WORDS = np.random.default_rng(0).integers(0, 3, (12, 20))


class Model(nn.Module):
    def __init__(self, cell, size=19, embedding=None, outputs=5, **options):
        super().__init__()
        if embedding:
            self.embed = nn.Embedding(3, embedding)
        options |= {"nonlinearity": cell} if cell in ("tanh", "relu") else {}
        self.rnn = {"gru": nn.GRU, "lstm": nn.LSTM}.get(cell, nn.RNN)(embedding or 3, size, **options)
        self.readout = nn.Linear(size, outputs)

    def forward(self, words, cut=None):
        words = torch.as_tensor(words)
        inputs = (
            self.embed(words)
            if hasattr(self, "embed")
            else nn.functional.one_hot(words, 3).to(self.readout.weight)
        )
        state, pieces = None, []
        for piece in inputs.tensor_split(
            list(range(len(words) % cut or cut, len(words), cut)) if cut else []
        ):
            hidden, state = self.rnn(piece, state)
            state = tuple(part.detach() for part in state) if isinstance(state, tuple) else state.detach()
            pieces.append(hidden)
        return self.readout(torch.cat(pieces))


def assert_same_outputs(network, model):
    np.testing.assert_allclose(network.run(WORDS, keep="outputs").outputs, model(WORDS).detach(), atol=2e-5)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(
    ("chosen", "make"),
    [
        ({"batch_size": 1}, lambda p: torch.optim.SGD(p, 0.03)),
        (
            {"momentum": 0.9, "weight_decay": 0.1, "truncation": 3},
            lambda p: torch.optim.SGD(p, 0.03, 0.9, weight_decay=0.1),
        ),
        (
            {"optimizer": "adam", "weight_decay": 0.1, "loss": "cross_entropy"},
            lambda p: torch.optim.Adam(p, 0.03, eps=1e-4, weight_decay=0.1),
        ),
        (
            {
                "optimizer": "adamw",
                "weight_decay": 0.1,
                "clip": 0.1,
                "supervision": "every",
                "loss": "cross_entropy",
            },
            lambda p: torch.optim.AdamW(p, 0.03, eps=1e-4, weight_decay=0.1),
        ),
    ],
)
def test_training_steps(cell, chosen, make):
    chosen = {
        "batch_size": 37,
        "hidden_size": 19,
        "hidden_bias": True,
        "lengths": [7],
        "epsilon": 1e-4,
    } | chosen
    run = cm.train(MACHINE, "paper", cell=cell, learning_rate=0.03, trials=3 * chosen["batch_size"], **chosen)
    model = module_of(run.initial_network, cell, 19)
    optimizer = make(model.parameters())
    for batch in oracle.uniform_batches(MACHINE, run.settings):
        labels = torch.tensor([list(labels.values()) for _, labels in batch]).long().T
        outputs = model(np.array([word for word, _ in batch]).T, run.settings.truncation)[-len(labels) :]
        if run.settings.loss == "squared":
            loss = ((outputs.tanh() - (1.6 * nn.functional.one_hot(labels, 5) - 0.8)) ** 2).sum(-1).mean() / 2
        else:
            loss = nn.functional.cross_entropy(outputs.flatten(0, 1), labels.flatten())
        optimizer.zero_grad()
        loss.backward()
        if run.settings.clip:
            nn.utils.clip_grad_norm_(model.parameters(), run.settings.clip)
        optimizer.step()
    oracle.assert_same_change(run, cm.from_torch(model.float()).parameters)


@pytest.mark.parametrize("cell", CELLS)
def test_a_saved_network_loads_into_pytorch(cell, tmp_path):
    from safetensors.torch import load_file

    network = cm.train(MACHINE, cell=cell, hidden_size=19, trials=320).network
    network.save(tmp_path / "net.safetensors")
    model = Model(cell)
    model.load_state_dict(load_file(tmp_path / "net.safetensors"))
    assert_same_outputs(network, model)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("options", [{}, {"embedding": 7}, {"embedding": 19, "bias": False}])
def test_a_model_comes_in_by_a_call_or_a_file(cell, options, tmp_path, command):
    from safetensors.torch import save_file

    torch.manual_seed(0)
    model, path = Model(cell, **options), tmp_path / "model.safetensors"
    save_file(model.state_dict(), path)
    network = cm.from_torch(model, MACHINE.symbols, MACHINE.outputs)
    assert_same_outputs(network, model)
    assert_same_outputs(cm.load_network(path, cell=cell), model)
    trained = cm.train(MACHINE, network=network, trials=15_000, verification="none")
    assert trained.accuracy(3) > 0.9 > 0.5 > cm.evaluate(network, MACHINE, 3).accuracy
    names = "--symbols", ",".join(MACHINE.symbols), "--outputs", ",".join(MACHINE.outputs)
    assert command("evaluate", path, "random:5,3,1", *names).status == (2 if cell in ("tanh", "relu") else 0)


def test_one_logit_is_two_outputs():
    torch.manual_seed(0)
    model = Model("gru", outputs=1)
    answers = cm.from_torch(model, outputs=["reject", "accept"]).run(WORDS, keep="outputs").outputs.argmax(-1)
    np.testing.assert_array_equal(answers, model(WORDS)[..., 0] > 0)


def test_half_precision_files(tmp_path):
    from safetensors.torch import save_file

    model = Model("gru").bfloat16()
    save_file(model.state_dict(), tmp_path / "half.safetensors")
    assert_same_outputs(cm.load_network(tmp_path / "half.safetensors"), model.float())


@pytest.mark.parametrize("cell", CELLS)
def test_a_stacked_file_opens(cell, tmp_path):
    from safetensors.torch import save_file

    model = Model(cell, embedding=4, num_layers=3)
    save_file(model.state_dict(), path := tmp_path / "stacked.safetensors")
    assert_same_outputs(cm.load_network(path, cell=cell), model)


@pytest.mark.parametrize(
    ("options", "name"), [({"bidirectional": True}, "bidirectional"), ({"proj_size": 4}, "projected")]
)
def test_files_of_other_architectures_are_refused_by_name(options, name, tmp_path):
    from safetensors.torch import save_file

    save_file(Model("lstm", **options).state_dict(), path := tmp_path / "other.safetensors")
    with pytest.raises(cm.ChaomataError, match=name):
        cm.load_model(path)


@pytest.mark.parametrize(
    ("layer", "name"),
    [(nn.LayerNorm(19), "LayerNorm"), (nn.ReLU(), "ReLU"), (nn.Linear(19, 19), "one Linear")],
)
def test_a_container_with_layers_of_no_known_place_is_refused(layer, name):
    with pytest.raises(cm.ChaomataError, match=name):
        cm.from_torch(nn.ModuleDict(dict(Model("gru").named_children(), extra=layer)))


def module_of(network, cell, size):
    model = Model(cell, size).double()
    model.load_state_dict({name: torch.from_numpy(array) for name, array in network.state_dict().items()})
    return model


@pytest.mark.parametrize(
    ("cell", "size", "steps"), [("tanh", 19, 5), ("gru", 21, 3), ("tanh", 100, 5), ("lstm", 57, 2)]
)
def test_muon(cell, size, steps, monkeypatch):
    """PyTorch orthogonalises in bfloat16, which is turned off here."""
    monkeypatch.setattr(torch.Tensor, "bfloat16", torch.Tensor.clone)
    chosen = {
        "optimizer": "muon",
        "muon_steps": steps,
        "muon_momentum": 0.8,
        "weight_decay": 0.1,
        "epsilon": 1e-4,
    }
    chosen |= {
        "batch_size": 37,
        "hidden_size": size,
        "hidden_bias": True,
        "lengths": [7],
        "loss": "cross_entropy",
    }
    run = cm.train(MACHINE, "paper", cell=cell, learning_rate=0.01, trials=3 * 37, **chosen)
    model = module_of(run.initial_network, cell, size)
    rest = [weight for weight in model.parameters() if weight is not model.rnn.weight_hh_l0]
    optimizers = (
        torch.optim.Muon(
            [model.rnn.weight_hh_l0], 0.01, 0.1, 0.8, ns_steps=steps, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW(rest, 0.01, eps=1e-4, weight_decay=0.1),
    )
    for batch in oracle.uniform_batches(MACHINE, run.settings):
        model.zero_grad()
        outputs = model(np.array([word for word, _ in batch]).T)[-1]
        nn.functional.cross_entropy(
            outputs, torch.tensor([labels[7] for _, labels in batch]).long()
        ).backward()
        for optimizer in optimizers:
            optimizer.step()
    oracle.assert_same_change(run, cm.from_torch(model.float()).parameters)


@pytest.mark.parametrize("cell", ["tanh", "gru"])
def test_windows_carry_the_state_and_their_gradient_has_the_penalty(cell):
    """One update by plain descent, from the documented loss, after others have left words under way."""
    chosen = {"optimizer": "sgd", "learning_rate": 0.3, "clip": 0, "hidden_noise": 0, "window": 4}
    settings = resolve(cell=cell, hidden_size=19, learn_start=True, pass_trials=10**6, **chosen)
    trainer = Trainer(MACHINE, settings)
    memory, course = trainer.memory, trainer.memory.course[0]
    course["endless"] = 1
    while trainer.trial < 3200 or not 8 < (memory.tallies[:, 0, 0] < 0.1).sum() < 24:
        trainer.advance(trainer.trial + 1)
    course["start"], course["stop"], course["peak"] = trainer.trial, 10**6, 1
    course["grip"], course["strength"], course["repairs"] = 0.4 / settings.saturation, 1, 1
    before, carried = trainer.network().state_dict(), torch.tensor(memory.carried[:, :19]).double()
    trainer.advance(trainer.trial + 1)

    p = {name: torch.tensor(x).double().requires_grad_() for name, x in before.items()}
    going, losses, penalties, faults = torch.tensor(memory.readers["first"] > 0), 0, 0, torch.zeros(32)
    h = torch.where(going[:, None], carried, p["start.h_l0"])
    for symbols, labels in torch.tensor(np.stack([memory.symbols, memory.labels], axis=1)).long():
        drive = p["rnn.weight_ih_l0"].T[symbols] + p["rnn.bias_ih_l0"]
        fed = h @ p["rnn.weight_hh_l0"].T + p["rnn.bias_hh_l0"]
        if cell == "tanh":
            h, penalty = (drive + fed).tanh(), (3 - (drive + fed).abs()).relu()
        else:
            reset, keep, _ = (drive + fed).chunk(3, 1)
            new = drive[:, 38:] + reset.sigmoid() * fed[:, 38:]
            h = torch.lerp(new.tanh(), h, keep.sigmoid())
            penalty = (3 - new.abs()).relu() + (6 - reset.abs()).relu() + (6 + keep).relu()
        scores = h @ p["readout.weight"].T + p["readout.bias"]
        losses = losses + nn.functional.cross_entropy(scores, labels, reduction="none") * (faults < 2)
        penalties, faults = penalties + penalty.mean(1), faults + (scores.argmax(1) != labels)
    assert 0 < going.sum() < 32 and 0 < (losses < 0.1).sum() < 32
    ((losses + 0.4 * penalties * (losses < 0.1)).mean() / 4).backward()
    for name, after in trainer.network().state_dict().items():
        np.testing.assert_allclose((before[name] - after) / 0.3, p[name].grad, atol=2e-5, err_msg=name)
