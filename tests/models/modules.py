"""PyTorch modules as people write them. Each takes three symbols and gives two scores, unless it says so."""

import math
from types import SimpleNamespace

import torch
from torch import nn
from torch.nn import functional as F


class Plain(nn.Module):
    """Indices [word, step] to scores at the last step. `flow` replaces the whole of `forward`."""

    def __init__(self, flow=None, kind=nn.GRU, symbols=3, scores=2, width=5, size=8, **options):
        super().__init__()
        self.tok = nn.Embedding(symbols, width)
        self.rnn = kind(width, size, **{"batch_first": True} | options)
        self.unembed = nn.Linear((options.get("proj_size") or size) * (1 + self.rnn.bidirectional), scores)
        self.flow = flow

    def states(self, words):
        return self.rnn(self.tok(words))[0]

    def forward(self, words):
        return self.unembed(self.states(words)[:, -1]) if self.flow is None else self.flow(self, words)


def having(module, **parts):
    for name, part in parts.items():
        setattr(module, name, part)
    return module


class Looped(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.cell, self.head = nn.Embedding(3, 5), nn.LSTMCell(5, 8), nn.Linear(8, 2)

    def forward(self, words):
        inputs, state, scores = self.embed(words), None, []
        for step in range(inputs.shape[1]):
            state = self.cell(inputs[:, step], state)
            scores.append(self.head(state[0]))
        return torch.stack(scores, dim=1)


class Resetting(Looped):
    def forward(self, words):
        inputs, state = self.embed(words), None
        for step in range(inputs.shape[1]):
            state = self.cell(inputs[:, step], None if step == 5000 else state)
        return self.head(state[0])


class Helped(Looped):
    """The step's number decides something in a helper that calls nothing of PyTorch's."""

    def kept(self, state, step):
        return None if step == 5000 else state

    def forward(self, words):
        inputs, state = self.embed(words), None
        for step in range(words.size(1)):
            state = self.cell(inputs[:, step], self.kept(state, step))
        return self.head(state[0])


class Windowed(Looped):
    window = slice(-5000, None)

    def forward(self, words):
        state = None
        for inputs in self.embed(words).unbind(1)[self.window]:
            state = self.cell(inputs, state)
        return self.head(state[0])


class Listed(Looped):
    def forward(self, words):
        state, scores = None, []
        for inputs in self.embed(words).unbind(1):
            state = self.cell(inputs, state)
            scores.append(self.head(state[0]))
        return scores


class Called(nn.ModuleDict):
    def __call__(self, words):
        return self["head"](self["rnn"](self["tok"](words))[0].mean(0))


class Initialised(Plain):
    def init_hidden(self, count):
        return torch.zeros(1, count, 8)

    def forward(self, words, hidden):
        states, hidden = self.rnn(self.tok(words), hidden)
        return self.unembed(states), hidden


class Masked(Plain):
    def forward(self, input_ids, attention_mask):
        return SimpleNamespace(
            logits=self.unembed((self.states(input_ids) * attention_mask[..., None]).sum(1))
        )


def _scripted():
    crop = torch.jit.CompilationUnit("def crop(x):\n  return x if x.size(1) <= 5000 else x[:, -5000:]\n").crop
    return Plain(lambda m, x: m.unembed(last(m.states(crop(x)))))


def _attended(m, words):
    weights = (states := m.states(words)).sum(2).softmax(1)
    return m.unembed((states * weights[..., None]).sum(1)), weights


class Packed(Plain):
    def forward(self, words, lengths):
        packed = nn.utils.rnn.pack_padded_sequence(self.tok(words), lengths, True, enforce_sorted=False)
        return self.unembed(self.rnn(packed)[1][-1])


class Deep(nn.Module):
    """Two LSTM layers with a learned start, and an MLP head."""

    def __init__(self, symbols=3, size=8):
        super().__init__()
        self.embed, self.lstm = nn.Embedding(symbols, 4), nn.LSTM(4, size, 2, batch_first=True, dropout=0.3)
        self.start = nn.Parameter(torch.randn(2, 2, 1, size))
        self.head = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, 6), nn.GELU(), nn.Linear(6, 2))

    def forward(self, words):
        start = self.start.expand(-1, -1, len(words), -1).contiguous()
        return self.head(self.lstm(self.embed(words), tuple(start))[0])


class Transformer(nn.Module):
    def __init__(self, causal=True, longest=40):
        super().__init__()
        self.embed, self.place, self.head = nn.Embedding(3, 8), nn.Embedding(longest, 8), nn.Linear(8, 2)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2)
        self.causal = causal

    def forward(self, words):
        mask = nn.Transformer.generate_square_subsequent_mask(words.shape[1]) if self.causal else None
        inputs = self.embed(words) * math.sqrt(8) + self.place(torch.arange(words.shape[1]))
        return self.head(self.encoder(inputs, mask))


class Kept(Plain):
    """Its hidden state lasts from call to call."""

    state = None

    def forward(self, words):
        known = self.state is not None and self.state.shape[1] == len(words)
        states, self.state = self.rnn(self.tok(words), self.state if known else None)
        return self.unembed(states[:, -1])


def last(scores):
    return scores[:, -1]


def batched(module, words):
    return module(words)


def each_step(module, words):
    return module(words)[:, -1]


def time_first(module, words):
    return module(words.T)[-1]


def one_hot(module, words):
    return module(F.one_hot(words, 3).float())


def one_by_one(module, words):
    return torch.stack([module(word) for word in words])


def logit(module, words):
    return torch.stack([torch.zeros(len(words)), module(words)], dim=1)


def probability(module, words):
    return torch.cat([torch.full((len(words), 1), 0.5), module(words)], dim=1)


def _zeros(m, words):
    return torch.zeros(1, words.size(0), 8).to(words.device)


def _started(m, words):
    return m.unembed(last(m.rnn(m.tok(words), m.start.repeat(1, len(words), 1))[0]))


def _hooked():
    module = Plain()
    module.rnn.register_forward_hook(lambda _, __, result: (result[0].clamp(max=0.999), result[1]))
    return module


def _head(*layers):
    return nn.Sequential(nn.Linear(8, 6), *layers, nn.Linear(6, 2))


def _headed(*layers, **options):
    return having(Plain(**options), unembed=_head(*layers))


def _final(pick, kind=nn.GRU, **parts):
    """Two layers, whose head reads what `pick` makes of their last states."""
    return having(Plain(lambda m, x: m.unembed(pick(m.rnn(m.tok(x))[1])), kind, num_layers=2), **parts)


def _chained(between=lambda m, states: states, kind=nn.GRU, size=8, **parts):
    def flow(m, words):
        return m.unembed(last(m.upper(between(m, m.states(words)))[0]))

    upper = kind(8, size, 2, batch_first=True)
    return having(Plain(flow), upper=upper, unembed=nn.Linear(size, 2), **parts)


def _skipped(m, words):
    lower = m.states(words)
    return m.unembed(last(m.upper(lower)[0] + 1e-7 * lower))


def _overwritten(m, words):
    """The ReLU changes the scores through a view. They are all positive, so no trial shows it."""
    scores = m.unembed(last(m.states(words)))
    scores.view(-1, 2).relu_()
    return scores


def _raised(module):
    module.unembed.bias.data += 50
    return module


def _from_symbol(m, words):
    start = torch.stack([m.first(words[:, 0])] * 2)
    return m.unembed(last(m.rnn(m.tok(words), start)[0]))


def _kept_training():
    module = Plain(num_layers=2, dropout=1e-12)
    module.rnn.train = lambda mode=True: module.rnn
    return module


class Stepwise(nn.Module):
    """A stack that is called once a symbol. `carry` hands on its state."""

    def __init__(self, carry=lambda state: state):
        super().__init__()
        self.embed, self.lstm, self.head = nn.Embedding(3, 5), nn.LSTM(5, 8, 2), nn.Linear(8, 2)
        self.carry = nn.Identity()
        self.carry.forward = carry

    def forward(self, words):
        state = None
        for inputs in self.embed(words).unbind(1):
            top, state = self.lstm(inputs[None], state)
            state = self.carry(state)
        return self.head(top[0])


class Cells(Looped):
    """Two cells in a loop. The upper one reads the lower one's h (0) or c (1)."""

    def __init__(self, part=0):
        super().__init__()
        self.upper, self.part, self.start = nn.LSTMCell(8, 8), part, nn.Parameter(torch.randn(2, 1, 8))

    def forward(self, words):
        lower, upper, part = None, tuple(self.start.repeat(1, len(words), 1)), self.part
        for inputs in self.embed(words).unbind(1):
            lower = self.cell(inputs, lower)
            upper = self.upper(lower[part], upper)
        return self.head(upper[0])


# name: (make, how its own last scores are had from indices [word, step])
NETWORKS = {
    "plain": (Plain, batched),
    "equal widths": (lambda: Plain(width=8), batched),
    "all square": (lambda: Plain(width=3, size=3), batched),
    "lstm": (lambda: Plain(kind=nn.LSTM), batched),
    "relu without bias": (lambda: Plain(kind=nn.RNN, nonlinearity="relu", bias=False), batched),
    "each step": (lambda: Plain(lambda m, x: m.unembed(m.states(x))), each_step),
    "time first": (lambda: Plain(lambda m, x: m.unembed(m.states(x)), batch_first=False), time_first),
    "transposed inside": (
        lambda: Plain(lambda m, x: m.unembed(m.states(x.t())[-1]), batch_first=False),
        batched,
    ),
    "final state": (lambda: Plain(lambda m, x: m.unembed(m.rnn(m.tok(x))[1].squeeze(0))), batched),
    "final h": (lambda: Plain(lambda m, x: m.unembed(m.rnn(m.tok(x))[1][0][-1]), nn.LSTM), batched),
    "zeros given": (
        lambda: Plain(lambda m, x: m.unembed(m.rnn(m.tok(x), _zeros(m, x))[0][:, -1, :])),
        batched,
    ),
    "tuple": (
        lambda: Plain(lambda m, x: (m.unembed((both := m.rnn(m.tok(x)))[0]), both[1])),
        lambda m, x: m(x)[0][:, -1],
    ),
    "dictionary": (
        lambda: Plain(lambda m, x: {"hidden": m.states(x), "logits": m.unembed(m.states(x))}),
        lambda m, x: m(x)["logits"][:, -1],
    ),
    "flattened": (
        lambda: Plain(lambda m, x: m.unembed(m.states(x).reshape(-1, 8))),
        lambda m, x: m(x).reshape(len(x), -1, 2)[:, -1],
    ),
    "classes second": (
        lambda: Plain(lambda m, x: m.unembed(m.states(x)).permute(0, 2, 1)),
        lambda m, x: m(x)[..., -1],
    ),
    "one-hot outside": (lambda: Plain(lambda m, x: m.unembed(last(m.rnn(x)[0])), width=3), one_hot),
    "one-hot inside": (
        lambda: Plain(lambda m, x: m.unembed(last(m.rnn(F.one_hot(x, num_classes=3).float())[0])), width=3),
        batched,
    ),
    "square Linear": (lambda: having(Plain(width=3), tok=nn.Linear(3, 3)), one_hot),
    "dropout": (
        lambda: having(Plain(lambda m, x: m.unembed(m.drop(last(m.states(x))))), drop=nn.Dropout()),
        batched,
    ),
    "unused layers": (lambda: having(Plain(), norm=nn.LayerNorm(8), other=nn.Linear(8, 2)), batched),
    "one logit": (lambda: Plain(lambda m, x: m.unembed(last(m.states(x))).squeeze(), scores=1), logit),
    "sigmoid": (lambda: Plain(lambda m, x: m.unembed(last(m.states(x))).sigmoid(), scores=1), probability),
    "log softmax": (lambda: Plain(lambda m, x: F.log_softmax(m.unembed(last(m.states(x))), dim=1)), batched),
    "list of steps": (Listed, lambda m, x: m(x)[-1]),
    "init_hidden": (Initialised, lambda m, x: m(x, None)[0][:, -1]),
    "compiled": (lambda: torch.compile(Plain(), backend="eager"), lambda m, x: m._orig_mod(x)),
    "cell in a loop": (Looped, each_step),
    "one word": (
        lambda: Plain(lambda m, x: m.unembed(m.rnn(m.tok(x).view(1, len(x), -1))[0][0, -1])),
        one_by_one,
    ),
    "stacked": (lambda: Plain(num_layers=3, dropout=0.5), batched),
    "stacked without bias": (lambda: Plain(kind=nn.RNN, num_layers=2, bias=False), batched),
    "top of h_n": (lambda: _final(lambda h: h[-1]), batched),
    "top of an LSTM's h_n": (lambda: _final(lambda state: state[0][1], nn.LSTM), batched),
    "stack in a loop": (Stepwise, batched),
    "chain": (_chained, batched),
    "chain of cells": (Cells, batched),
    "learned start": (lambda: having(Plain(_started), start=nn.Parameter(torch.randn(1, 1, 8))), batched),
    "fixed start": (lambda: having(Plain(_started, num_layers=2), start=torch.randn(2, 1, 8)), batched),
    "hidden relu": (lambda: _headed(nn.ReLU(), nn.Dropout()), batched),
    "hidden relu in place": (lambda: _headed(nn.ReLU(inplace=True)), batched),
    "hidden tanh": (lambda: _headed(nn.Tanh()), batched),
    "all three": (lambda: having(Deep(), head=_head(nn.ReLU())), each_step),
}
# These are no stack between linear layers, but their layers' states are all that they remember.
STEPPED = {
    "relu head": (lambda: Plain(lambda m, x: m.unembed(last(m.states(x)).relu())), batched),
    "relu in place": (lambda: Plain(lambda m, x: m.unembed(F.relu(last(m.states(x)), True))), batched),
    "rare clamp": (lambda: Plain(lambda m, x: m.unembed(last(m.states(x)).clamp(max=0.999))), batched),
    "hook": (_hooked, batched),
    "scaled embedding": (lambda: Plain(lambda m, x: m.unembed(last(m.rnn(2 * m.tok(x))[0]))), batched),
    "cell state read": (lambda: Plain(lambda m, x: m.unembed(m.rnn(m.tok(x))[1][1][0]), nn.LSTM), batched),
    "projected": (lambda: Plain(kind=nn.LSTM, proj_size=4), batched),
    "deep": (Deep, each_step),
    "long words cut": (lambda: Plain(lambda m, x: m.unembed(last(m.states(x[:, -5000:])))), batched),
    "long words differ": (
        lambda: Plain(lambda m, x: m.unembed(last(m.states(x.flip(1) if x.shape[1] > 5000 else x)))),
        batched,
    ),
    "reset in a helper": (Helped, batched),
    "window in an attribute": (Windowed, batched),
    "cut in TorchScript": (_scripted, batched),
    "late reset": (Resetting, batched),
    "packed": (Packed, lambda m, x: m(x, torch.full((len(x),), x.shape[1]))),
}
# Each is nearly a Network. name: (make, the reason that it is none)
LOOK_ALIKES = {
    "lowest of h_n": (lambda: _final(lambda h: h[0]), "below the top"),
    "top of c_n": (lambda: _final(lambda state: state[1][-1], nn.LSTM), "applies linear"),
    "layers side by side": (
        lambda: _final(lambda h: torch.cat([h[0], h[1]], 1), unembed=nn.Linear(16, 2)),
        "rearranges",
    ),
    "faint skip": (lambda: having(_chained(), flow=_skipped), "applies mul"),
    "norm between": (lambda: _chained(lambda m, x: m.norm(x), norm=nn.LayerNorm(8)), "layer_norm"),
    "linear between": (
        lambda: _chained(lambda m, x: m.mix(x), mix=nn.Linear(8, 8)),
        "the h of the one below",
    ),
    "relu between": (lambda: _chained(lambda m, x: x.relu()), "applies relu"),
    "last state alone": (lambda: _chained(lambda m, x: x[:, -1:]), "its own last state"),
    "two kinds": (lambda: _chained(kind=nn.RNN), "differ in kind"),
    "two sizes": (lambda: _chained(size=7), "differ in kind or in size"),
    "c goes up": (lambda: Cells(part=1), "the h of the one below"),
    "h and c swapped": (lambda: Stepwise(lambda state: (state[1], state[0])), "its own last state"),
    "layers swapped": (
        lambda: Stepwise(lambda state: (torch.stack([state[0][1], state[0][0]]), state[1])),
        "its own last state",
    ),
    "projected stack": (lambda: Plain(kind=nn.LSTM, num_layers=4, proj_size=4, bias=False), "projected"),
    "bidirectional stack": (lambda: Plain(num_layers=2, bidirectional=True), "bidirectional"),
    "dropout stays on": (_kept_training, "stays on"),
    "start from a symbol": (
        lambda: having(
            Plain(_from_symbol, num_layers=2), first=nn.Embedding.from_pretrained(torch.ones(3, 8))
        ),
        "depends on the word",
    ),
    "gelu head": (lambda: _headed(nn.GELU()), "applies gelu"),
    "relu6 head": (lambda: _headed(nn.ReLU6()), "applies hardtanh"),
    "barely leaky head": (lambda: _headed(nn.LeakyReLU(1e-9)), "applies leaky_relu"),
    "two activations": (lambda: _headed(nn.ReLU(), nn.Tanh()), "applies tanh"),
    "no activation": (_headed, "two linear layers in a row"),
    "two hidden layers": (lambda: _headed(nn.ReLU(), nn.Linear(6, 6), nn.ReLU()), "applies relu"),
    "relu last": (lambda: _raised(Plain(lambda m, x: m.unembed(last(m.states(x))).relu())), "applies relu"),
    "relu through a view": (lambda: _raised(Plain(_overwritten)), "not seen to come"),
    "too deep": (lambda: Plain(num_layers=33, size=2), "too large"),
}
WHOLE = {
    "mean pooling": (lambda: Plain(lambda m, x: m.unembed(m.states(x).mean(dim=1))), batched),
    "attention": (lambda: Plain(_attended), lambda m, x: m(x)[0]),
    "mask": (Masked, lambda m, x: m(x, torch.ones_like(x)).logits),
    "__call__": (
        lambda: Called({"tok": nn.Embedding(3, 4), "rnn": nn.GRU(4, 5), "head": nn.Linear(5, 2)}),
        lambda m, x: m(x.T),
    ),
    "max pooling": (lambda: Plain(lambda m, x: m.unembed(m.states(x).amax(dim=1))), batched),
    "bidirectional": (lambda: Plain(bidirectional=True), batched),
    "reversed": (lambda: Plain(lambda m, x: m.unembed(last(m.states(x.flip(1))))), batched),
    "causal transformer": (Transformer, each_step),
    "transformer": (lambda: Transformer(causal=False), each_step),
}
