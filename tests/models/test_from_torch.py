"""`from_torch` answers as `forward` does, and makes a `Network` only of what is one."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest

import chaomata as cm
from chaomata.models.network import Coverage, provable

pytestmark = pytest.mark.peers
torch = pytest.importorskip("torch")
nn = torch.nn

from models import modules  # noqa: E402
from models.modules import Plain, having, last  # noqa: E402
from verification.wired import wired  # noqa: E402

ALL = modules.NETWORKS | modules.STEPPED | modules.WHOLE
SYMBOLS, OUTPUTS = ["a", "b", "c"], ["no", "yes"]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def own_scores(module, call, words):
    with torch.no_grad():
        return call(copy.deepcopy(module).eval(), torch.from_numpy(words)).numpy()


@pytest.mark.parametrize("name", ALL)
def test_it_answers_as_forward_does(name):
    make, call = ALL[name]
    module = make()
    model = cm.from_torch(module, SYMBOLS, OUTPUTS)
    assert isinstance(model, cm.Network) == (name in modules.NETWORKS), model
    assert model.has_step == (name not in modules.WHOLE)
    for length in (1, 2, 9, 33):
        words = np.random.default_rng(length).integers(3, size=(20, length))
        wanted, found = own_scores(module, call, words), model.run(words.T).outputs
        np.testing.assert_array_equal(found.argmax(axis=1), wanted.argmax(axis=1))
        if name not in ("sigmoid", "log softmax"):
            np.testing.assert_allclose(found, wanted, atol=2e-5)
        assert model.output(SYMBOLS[at] for at in words[0]) == OUTPUTS[wanted[0].argmax()]


@pytest.mark.parametrize("name", modules.LOOK_ALIKES)
def test_the_trace_alone_rules_out_a_look_alike(name, monkeypatch):
    monkeypatch.setattr("chaomata.models.pytorch.importing.carried", lambda call: None)  # It is slow.
    make, reason = modules.LOOK_ALIKES[name]
    model = cm.from_torch(make(), SYMBOLS, OUTPUTS)
    assert provable(model) is None and reason in model.origin.obstacle


@pytest.mark.parametrize("name", ["long words cut", "long words differ", "late reset"])
def test_what_happens_only_to_very_long_words_is_kept(name):
    make, call = ALL[name]
    module = make()
    model = cm.from_torch(module, "abc", "ny")
    last_symbol = cm.Machine.from_table([[0, 1, 1]] * 2, symbols="abc", outputs=["n", "y"])
    assert cm.verify(model, last_symbol, effort=0).verdict != "proved"
    words = np.random.default_rng(0).integers(3, size=(6, 5001))
    answers = own_scores(module, call, words).argmax(axis=1)
    data = cm.Dataset.from_lists([["abc"[at] for at in word] for word in words], ["ny"[at] for at in answers])
    assert cm.evaluate(model, data).accuracy == 1


@pytest.mark.parametrize("name", ["dropout", "deep", "mean pooling", "causal transformer"])
def test_the_module_is_left_as_it_was(name):
    module = ALL[name][0]()
    next(module.children()).eval()
    modes, weights = [part.training for part in module.modules()], copy.deepcopy(module.state_dict())
    generator = torch.get_rng_state()
    machine = cm.Machine.from_table([[0, 1, 1]] * 2, symbols=SYMBOLS, outputs=OUTPUTS)
    model = cm.from_torch(module, SYMBOLS, OUTPUTS)
    cm.evaluate(model, machine, 10)
    cm.verify(model, machine, effort=0.01)
    assert [part.training for part in module.modules()] == modes
    assert all(torch.equal(weights[key], value) for key, value in module.state_dict().items())
    assert all(x.grad is None and x.requires_grad for x in module.parameters())
    assert not any(part._forward_hooks or part._forward_pre_hooks for part in module.modules())
    assert torch.equal(generator, torch.get_rng_state()) and torch.is_grad_enabled()


def from_network(network, flow=None, **options):
    """A module with a GRU network's weights, whose embedding is the identity."""
    count = len(network.symbols)
    module = Plain(flow, symbols=count, width=count, size=network.hidden_size, **options)
    weights = {name.replace("readout", "unembed"): x for name, x in network.state_dict().items()}
    module.load_state_dict({n: torch.tensor(x) for n, x in (weights | {"tok.weight": np.eye(count)}).items()})
    return module


def assert_truly_wrong(module, machine, word):
    indices = torch.tensor([[machine.symbols.index(symbol) for symbol in word]])
    assert machine.outputs[module(indices).argmax()] != machine.output(word)


def test_mean_pooling_is_refuted_where_its_layers_alone_are_proved():
    machine = cm.load_machine("tomita:1")
    network = wired(machine, "gru")
    assert cm.verify(
        cm.from_torch(from_network(network), machine.symbols, machine.outputs), machine
    ).certificate
    module = from_network(network, lambda m, x: m.unembed(m.states(x).mean(dim=1)))
    result = cm.verify(cm.from_torch(module, machine.symbols, machine.outputs), machine)
    assert_truly_wrong(module, machine, result.counterexample)


def test_a_stack_with_a_start_and_a_hidden_head_is_proved_and_its_look_alikes_are_not():
    machine = cm.load_machine("parity_check")
    network = cm.train(machine, hidden_size=16, layers=2, learn_start=True, readout_hidden=16).network
    weights = {name: torch.tensor(array) for name, array in network.weights.items()}

    def module(layer=-1, activation=nn.ReLU, sign=1):
        def flow(m, x):
            return m.unembed(m.rnn(m.tok(x), sign * m.start.repeat(1, len(x), 1))[1][layer])

        made = having(
            Plain(flow, nn.RNN, symbols=2, width=2, size=16, num_layers=2),
            tok=nn.Embedding.from_pretrained(torch.eye(2)),
            start=torch.stack([weights["start.h_l0"], weights["start.h_l1"]])[:, None],
            unembed=nn.Sequential(nn.Linear(16, 16), activation(), nn.Linear(16, 2)),
        )
        for stem, part in {
            "rnn": made.rnn,
            "readout_hidden": made.unembed[0],
            "readout": made.unembed[2],
        }.items():
            part.load_state_dict({name: weights[f"{stem}.{name}"] for name in part.state_dict()})
        return made

    for right in module(), network.to_torch():
        model = cm.from_torch(right, network.symbols, network.outputs)
        assert model.structure == network.structure
        assert cm.check_certificate(cm.verify(model, machine, effort=0.1).certificate, model, machine)
    for wrong in module(layer=0), module(sign=-30):
        result = cm.verify(cm.from_torch(wrong, network.symbols, network.outputs), machine, effort=0.01)
        assert_truly_wrong(wrong, machine, result.counterexample)
    smooth = cm.from_torch(module(activation=lambda: nn.Softplus(1e4)), network.symbols, network.outputs)
    assert cm.verify(smooth, machine, effort=0.002).verdict == "unknown"


def test_a_relu_before_the_head_gives_no_false_counterexample():
    machine = cm.load_machine("tomita:4")
    network = wired(machine, "gru")
    # Units that are off now count, unless the ReLU silences them.
    readout = 1.0 * (network.readout_weights > 0) * (np.arange(network.hidden_size) < network.hidden_size - 1)
    network = replace(network, readout_weights=readout)
    assert cm.verify(network, machine).verdict == "refuted"
    module = from_network(network, lambda m, x: m.unembed(last(m.states(x)).relu()))
    result = cm.verify(cm.from_torch(module, machine.symbols, machine.outputs), machine, effort=0.02)
    assert result.verdict == "unknown" and "relu" in str(result)


def test_a_counterexample_must_be_one_for_the_users_own_model():
    machine = cm.load_machine("tomita:4")
    own = cm.from_torch(from_network(wired(machine, "gru")), machine.symbols, machine.outputs).origin.own
    wrong = wired(cm.load_machine("tomita:3"), "gru")._known_as(own=own)
    found = cm.refute(wrong, machine, effort=0.01)
    assert found.counterexample is None and "seemed wrong" in str(found)


def test_a_proof_covers_the_embeddings_rounding():
    """Two huge features cancel. In float64 they leave the true weights; in float32 they leave noise."""
    machine = cm.load_machine("tomita:4")
    network = wired(machine, "gru")
    module = Plain(symbols=2, width=4, size=network.hidden_size)
    weights = from_network(network).state_dict()
    verdicts = []
    for size in (1.0, 1e9):
        table = torch.tensor([[size, 1, 0, size], [size, 0, 1, size]])
        ones = torch.ones(len(network.input_bias), 1)
        inputs = torch.hstack([ones, weights["rnn.weight_ih_l0"], -ones])
        module.load_state_dict(weights | {"tok.weight": table, "rnn.weight_ih_l0": inputs})
        verdicts.append(
            cm.verify(cm.from_torch(module, machine.symbols, machine.outputs), machine, effort=0.02)
        )
    assert verdicts[0].verdict == "proved" and verdicts[1].verdict != "proved"


def test_the_checker_allows_for_the_embeddings_rounding():
    machine = cm.load_machine("tomita:4")
    network = cm.from_torch(from_network(wired(machine, "gru")), machine.symbols, machine.outputs)
    certificate = cm.verify(network, machine).certificate
    assert cm.check_certificate(certificate, network, machine)
    object.__setattr__(network, "coverage", network.coverage._replace(input_error=20.0))
    assert not cm.check_certificate(certificate, network, machine)


def test_float64_weights_are_not_rounded():
    machine = cm.Machine.from_table([[0, 0]], symbols="ab", outputs=["small"])
    module = Plain(symbols=2).double()
    with torch.no_grad():
        module.unembed.weight.zero_()
        module.unembed.bias.copy_(torch.tensor([1, 1 + 1e-12], dtype=torch.float64))
    model = cm.from_torch(module, "ab", ["small", "large"])
    assert not isinstance(model, cm.Network) and model.output("a") == "large"
    assert cm.verify(model, machine).verdict == "refuted"


def test_a_proof_starts_after_the_prefix_and_from_the_learned_start():
    """The start token flips the parity, so the same weights are right or wrong by what comes first."""
    even, odd = (cm.Machine.from_table([[0, 1], [1, 0]], symbols="ab", outputs=list(x)) for x in ("eo", "oe"))
    network = wired(cm.Machine.from_table([[0, 1, 1], [1, 0, 0]], symbols="ab^", outputs=["e", "o"]), "gru")
    module = from_network(network)
    started = cm.from_torch(module, "ab^", network.outputs, prefix=["^"])
    learned = having(from_network(network, modules._started), start=torch.tensor(network.run([[2]]).states))
    for model in started, cm.from_torch(learned, ["a", "b", None], network.outputs):
        assert (result := cm.verify(model, odd)).verdict == "proved"
        assert cm.check_certificate(result.certificate, model, odd)
        assert cm.verify(model, even).verdict == "refuted"
    plain = cm.from_torch(module, "ab^", network.outputs)
    assert not cm.check_certificate(cm.verify(plain, even).certificate, started, even)
    assert cm.extract(started, effort=0.1).equivalent(odd)


@pytest.mark.parametrize("symbols", [["<pad>", "0", None, "1", "<eos>"], {"1": 3, "0": 1}])
def test_a_larger_vocabulary(symbols):
    machine = cm.load_machine("tomita:4")
    module = from_network(wired(machine, "gru"))
    module.tok = nn.Embedding.from_pretrained(torch.tensor([[0.0, 0], [1, 0], [9, 9], [0, 1], [0, 0]]))
    result = cm.verify(cm.from_torch(module, symbols, machine.outputs), machine)
    assert result.verdict == "proved" and ("'<pad>'" in str(result)) == isinstance(symbols, list)


def test_what_cannot_be_told_is_refused_and_can_be_said():
    both = Plain(lambda m, x: (m.unembed(m.states(x)), -m.unembed(m.states(x))))
    with pytest.raises(cm.ChaomataError, match="Give item"):
        cm.from_torch(both, SYMBOLS, OUTPUTS)
    assert len({cm.from_torch(both, SYMBOLS, OUTPUTS, item=item).output("ab") for item in (0, 1)}) == 2
    positive = Plain(lambda m, x: m.unembed(last(m.states(x))).exp(), scores=1)
    with pytest.raises(cm.ChaomataError, match="Give threshold"):
        cm.from_torch(positive, SYMBOLS, OUTPUTS)
    assert cm.from_torch(positive, SYMBOLS, OUTPUTS, threshold=99).output("ab") == "no"
    pointwise = Plain(lambda m, x: m.unembed(m.tok(x)), width=8)
    with pytest.raises(cm.ChaomataError, match="Give batch_first"):
        cm.from_torch(pointwise, SYMBOLS, OUTPUTS)
    assert cm.from_torch(pointwise, SYMBOLS, OUTPUTS, batch_first=True).output("ab") in OUTPUTS


@pytest.mark.parametrize(
    ("make", "options", "cause"),
    [
        (modules.Kept, {}, "different scores for the same words"),
        (lambda: Plain(lambda m, x: m.unembed(last(m.states(x))) + torch.rand(2)), {}, "different scores"),
        (Plain, {"symbols": "ab"}, "3 input indices"),
        (Plain, {"outputs": "xyz"}, "no 3 scores"),
        (Plain, {"inputs": "one_hot"}, "no way to call"),
        (Plain, {"prefix": ["<bos>"]}, "<bos>"),
        (lambda: nn.Bilinear(3, 3, 2), {}, "needs input2"),
        (lambda: Plain().apply(lambda x: [nn.init.constant_(w, np.nan) for w in x.parameters()]), {}, "NaN"),
        (lambda: Plain().state_dict(), {}, "takes a torch.nn.Module"),
    ],
)
def test_refusals_name_their_cause(make, options, cause):
    with pytest.raises(cm.ChaomataError, match=cause):
        cm.from_torch(make(), **{"symbols": SYMBOLS, "outputs": OUTPUTS} | options)


def test_a_greatest_length_is_found_and_kept_to():
    model = cm.from_torch(modules.Transformer(longest=37), SYMBOLS, OUTPUTS, prefix="c")
    machine = cm.Machine.from_table([[0, 1]] * 2, symbols="ab", outputs=OUTPUTS)
    assert cm.accuracy_by_length(model, machine).lengths.tolist() == [1, 3, 10, 30, 36]
    with pytest.raises(cm.ChaomataError, match="up to 36 symbols"):
        cm.evaluate(model, machine, 37)


@pytest.mark.parametrize("hold", [nn.ModuleDict, lambda parts: nn.Sequential(*parts.values())])
def test_a_container_is_read_by_its_layers_types(hold):
    module = Plain(width=3, size=3, scores=3)
    container = hold({"tok": module.tok, "rnn": module.rnn, "unembed": module.unembed})
    network, words = cm.from_torch(container, SYMBOLS, "xyz"), np.array([[0, 1, 2, 2, 1]])
    assert isinstance(network, cm.Network) and "assumed" in network.origin.notes[0]
    np.testing.assert_allclose(network.run(words.T).outputs, module(torch.tensor(words)).detach(), atol=1e-5)
    assert pickle.loads(pickle.dumps(network)).origin.notes == network.origin.notes


def test_a_container_has_a_hidden_head_only_in_a_sequential():
    module = Plain(num_layers=2)
    head = module.unembed = nn.Sequential(nn.Linear(8, 6), nn.Tanh(), nn.Dropout(), nn.Linear(6, 2))
    words, parts = np.array([[0, 1, 2, 2, 1]]), [module.tok, module.rnn]
    for container in nn.ModuleList([head, *parts]), nn.Sequential(*parts, *head, nn.LogSoftmax(-1)):
        network = cm.from_torch(container, SYMBOLS, OUTPUTS)
        assert (network.layers, network.structure.readout_activation) == (2, "tanh")
        wanted = own_scores(module, modules.batched, words)
        np.testing.assert_allclose(network.run(words.T).outputs, wanted, atol=1e-5)
    for container in nn.ModuleList([*parts, *head]), nn.Sequential(*head, *parts, nn.Linear(8, 2)):
        with pytest.raises(cm.ChaomataError, match="Tanh, is unknown"):
            cm.from_torch(container, SYMBOLS, OUTPUTS)


def test_a_changed_or_saved_copy_no_longer_stands_for_the_module(tmp_path):
    network = cm.from_torch(modules.NETWORKS["all three"][0](), SYMBOLS, OUTPUTS)
    assert network.coverage.input_terms == 4 and network.origin.own
    assert pickle.loads(pickle.dumps(network)).coverage.input_terms == 4
    network.save(tmp_path / "net.safetensors")
    copies = replace(network), network.with_weights({}), cm.load_network(tmp_path / "net.safetensors")
    for other in copies:
        assert other.coverage == Coverage() and vars(other.origin) == vars(cm.Network.origin)
        np.testing.assert_array_equal(other.run([[0], [2]]).outputs, network.run([[0], [2]]).outputs)


def test_what_float32_takes_from_a_start_is_covered():
    module = having(Plain(modules._started).double(), start=torch.rand(1, 1, 8, dtype=torch.float64))
    model = cm.from_torch(module, SYMBOLS, OUTPUTS)
    assert "float64" in model.origin.obstacle
    network = provable(model)
    np.testing.assert_array_equal(network.weights["start.h_l0"] + network.coverage.start, module.start[0, 0])


@pytest.mark.parametrize("kind", [torch.bfloat16, torch.float16])
def test_half_precision_is_run_as_it_is_and_never_proved(kind):
    machine = cm.load_machine("tomita:4")
    model = cm.from_torch(from_network(wired(machine, "gru")).to(kind), machine.symbols, machine.outputs)
    result = cm.verify(model, machine, effort=0.005)
    assert result.verdict == "unknown" and str(kind) in str(result)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_torchscript_is_wrapped():
    words = np.array([[0, 1, 2, 2, 1]])
    model = cm.from_torch(torch.jit.trace(Plain(), torch.tensor(words)), SYMBOLS, OUTPUTS)
    assert not isinstance(model, cm.Network) and model.output("abc") in OUTPUTS


def test_a_step_and_a_forward_in_pytorch():
    module = modules.Looped()

    def step(state, indices):
        state = module.cell(module.embed(indices), state)
        return state, module.head(state[0])

    words = np.random.default_rng(0).integers(3, size=(7, 11))
    wanted = own_scores(module, modules.each_step, words)
    for given in {"forward": module}, {"start": (torch.zeros(8), torch.zeros(8)), "step": step}:
        np.testing.assert_allclose(
            cm.Model(SYMBOLS, OUTPUTS, **given).run(words.T).outputs, wanted, atol=1e-6
        )


def test_a_model_that_raises_on_padding_in_a_word_is_never_given_any():
    def flow(m, x):
        packed = nn.utils.rnn.pack_padded_sequence(m.tok(x), (x != 0).sum(1), True, enforce_sorted=False)
        return m.unembed(m.rnn(packed)[1][-1])

    module, machine = Plain(flow), cm.load_machine("tomita:4")
    names = ["<pad>", "0", "1"], machine.outputs
    for model in cm.from_torch(module, *names), cm.Model(*names, forward=module):
        word = cm.verify(model, machine).counterexample
        assert machine.outputs[module(torch.tensor([[1 + int(x) for x in word]])).argmax()] != machine.output(
            word
        )


def test_indices_go_in_as_numbers_only_on_request():
    module = Plain(lambda m, x: m.unembed(last(m.rnn(x)[0])), width=1)
    with pytest.raises(cm.ChaomataError, match="inputs='numbers'"):
        cm.from_torch(module, "01", OUTPUTS)
    found = cm.from_torch(module, "01", OUTPUTS, inputs="numbers").run([[1], [0], [1]]).outputs
    np.testing.assert_allclose(found, module(torch.tensor([[[1.0], [0], [1]]])).detach(), atol=1e-6)


def test_a_head_fitted_to_0_and_1_is_not_taken_for_a_logit():
    machine = cm.load_machine("tomita:1")
    module = from_network(wired(machine, "gru"))
    module.unembed.weight.data, module.unembed.bias.data = module.unembed.weight[1:], torch.tensor([0.01])
    with pytest.raises(cm.ChaomataError, match="Give threshold"):
        cm.from_torch(module, machine.symbols, machine.outputs)
    model = cm.from_torch(module, machine.symbols, machine.outputs, threshold=0.5)
    assert cm.evaluate(model, machine, 5).accuracy == 1


def test_a_module_that_changes_afterwards():
    machine = cm.load_machine("tomita:1")
    one, two = from_network(wired(machine, "gru")), Plain(symbols=2, kind=nn.LSTM, proj_size=4)
    copied, wrapped = (cm.from_torch(module, machine.symbols, machine.outputs) for module in (one, two))
    assert "changed since" not in str(cm.verify(copied, machine))
    before = cm.lyapunov_spectrum(wrapped, 1, steps=50)[0]
    for weights in *one.parameters(), *two.parameters():
        weights.data *= 3
    assert "changed since" in str(cm.verify(copied, machine))
    assert cm.lyapunov_spectrum(wrapped, 1, steps=50)[0] != before
