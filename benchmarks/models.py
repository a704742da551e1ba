"""Time `refute`, `extract` and `evaluate` on users' models, and the share of that time that is Chaomata's.

python benchmarks/models.py [--effort 0.1] [--only TEXT ...]

The models learn tomita:4 first. For `refute`, a bias makes them accept every word, as its machine does, so
that it spends its whole budget. The model's own time is that inside its functions, and the overhead is all
the rest as a share of it. Figures are medians of five, on one core.
"""

import argparse
import copy
import time

import numpy as np
import torch
from measuring import on_one_core, print_table, timed
from torch import nn

import chaomata as cm

MACHINE = cm.load_machine("tomita:4")
NAMES = MACHINE.symbols, MACHINE.outputs
REPEATS = 5
inside = [0.0]


def clocked(function):
    def call(*arguments):
        start = time.perf_counter()
        result = function(*arguments)
        inside[0] += time.perf_counter() - start
        return result

    return call


class GRU(nn.Module):
    last_only = False

    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(2, 10), nn.Linear(50, 2)
        self.gru = nn.GRU(10, 50, num_layers=2, batch_first=True)

    @clocked
    def forward(self, words):
        states = self.gru(self.embed(words))[0]
        return self.head(states[:, -1] if self.last_only else states)

    @clocked
    def step(self, state, indices):
        states, state = self.gru(self.embed(indices)[:, None], state.transpose(0, 1).contiguous())
        return state.transpose(0, 1), self.head(states[:, 0])


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.place, self.head = nn.Embedding(2, 64), nn.Embedding(128, 64), nn.Linear(64, 2)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, 128, 0, batch_first=True), 2)

    @clocked
    def forward(self, words):
        places = torch.arange(words.shape[1])
        return self.head(self.encoder(self.embed(words) + self.place(places), places > places[:, None]))


def trained(module, rate):
    optimizer, table = torch.optim.Adam(module.parameters(), rate), MACHINE.table
    for _ in range(400):
        words = (torch.rand(32, 30) < 0.5 + 0.4 * torch.rand(32, 1)).long()
        state, labels = np.full(32, table.start), []
        for column in words.T.numpy():
            labels.append(table.label[state, column])
            state = table.next_state[state, column]
        optimizer.zero_grad()
        nn.functional.cross_entropy(
            module(words).transpose(1, 2), torch.tensor(np.array(labels).T).long()
        ).backward()
        optimizer.step()
    return module


def last_only(module):
    module = copy.deepcopy(module)
    module.last_only = True
    return module


def biased(module):
    module = copy.deepcopy(module)
    module.head.bias.data[1] += 1000
    return module


WAYS = {
    "`from_torch`": lambda module: cm.from_torch(module, *NAMES),
    "`step`": lambda module: cm.Model(*NAMES, start=torch.zeros(2, 50), step=module.step),
    "`forward`, every step's scores": lambda module: cm.Model(*NAMES, forward=module),
    "`forward`, the last scores": lambda module: cm.Model(*NAMES, forward=last_only(module)),
    "`from_torch`, the last scores": lambda module: cm.from_torch(last_only(module), *NAMES),
}


def measured(call, *arguments, **keywords):
    times = []
    for _ in range(REPEATS):
        inside[0] = 0
        seconds, result = timed(call, *arguments, **keywords)
        times.append((seconds, seconds / inside[0] - 1))
    return "{:.1f} s, {:.0%}".format(*np.median(times, axis=0)), result


def extracted(model, effort):
    try:
        return "yes" if cm.extract(model, effort=effort).equivalent(MACHINE) else "no"
    except cm.NoSmallMachine:
        return "none fits"


def rows(options):
    torch.manual_seed(0)
    gru, transformer = trained(GRU(), 0.01), trained(Transformer(), 0.002)
    table = MACHINE.table.next_state
    always = cm.Machine.from_table(table, accepting=range(len(table)), symbols=MACHINE.symbols)
    cases = [(f"GRU, {name}", gru, way) for name, way in WAYS.items()]
    cases.append(("Transformer, `from_torch`", transformer, WAYS["`from_torch`"]))
    for name, module, way in cases:
        if options.only and not any(text in name for text in options.only):
            continue
        opening, model = timed(way, module)
        unfailing = way(biased(module))
        cm.refute(unfailing, always, effort=0.002), cm.evaluate(model, MACHINE, 3), extracted(model, 0.01)
        refuting, found = measured(cm.refute, unfailing, always, effort=options.effort)
        assert found.counterexample is None
        extracting, exact = measured(extracted, model, options.effort)
        yield (
            name,
            f"{opening:.2f} s",
            refuting,
            extracting,
            exact,
            measured(cm.evaluate, model, MACHINE, 100)[0],
        )


if __name__ == "__main__":
    on_one_core()
    torch.set_num_threads(1)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--effort", type=float, default=0.1)
    parser.add_argument("--only", nargs="*")
    header = "Model", "Opening", "`refute`, overhead", "`extract`, overhead", "Exact", "`evaluate`, overhead"
    print_table(header, rows(parser.parse_args()))
