"""Training with PyTorch's own recurrent layers and fused optimisers."""

import torch
from torch import nn

from chaomata import RECIPES

PAPER = RECIPES["paper"]

torch.set_flush_denormal(True)


def _model(cell, weights):
    """The layer, the readout, and their parameters in the order of `weights`."""
    sizes, bias = (len(weights[0]), len(weights[1])), len(weights) > 4
    gated = {"gru": nn.GRU, "lstm": nn.LSTM}
    layer = gated[cell](*sizes) if cell in gated else nn.RNN(*sizes, nonlinearity=cell, bias=bias)
    readout = nn.Linear(*weights[2].shape)
    parameters = list(layer.parameters())
    parameters[2:2] = readout.parameters()
    for parameter, values in zip(parameters, weights, strict=True):
        parameter.data.copy_(torch.tensor(values.T))
    return layer, readout, parameters


def _peer(cell, make_optimizer, loss):
    def prepare(weights, symbols, labels):
        inputs = nn.functional.one_hot(torch.tensor(symbols).long(), len(weights[0])).float()
        answers = torch.tensor(labels).long()

        def train():
            layer, readout, parameters = _model(cell, weights)
            optimizer = make_optimizer(parameters)
            for words, wanted in zip(inputs, answers, strict=True):
                optimizer.zero_grad()
                loss(readout, layer(words)[0], wanted).backward()
                optimizer.step()
            return layer.weight_hh_l0.detach().numpy().T

        return train

    return prepare


def paper_peer():
    def descent(parameters):
        parts = ("input", "feedback", "readout", "readout_bias")
        groups = [
            {"params": [parameter], "lr": getattr(PAPER, f"{part}_learning_rate")}
            for parameter, part in zip(parameters, parts, strict=True)
        ]
        return torch.optim.SGD(groups, fused=True)

    def loss(readout, hidden, labels):
        targets = PAPER.target * (2 * nn.functional.one_hot(labels[-1], readout.out_features) - 1)
        return 0.5 * (readout(hidden[-1]).tanh() - targets).square().sum()

    return _peer("tanh", descent, loss)


def cell_peer(cell, rate):
    def loss(readout, hidden, labels):
        return nn.functional.cross_entropy(readout(hidden).flatten(0, 1), labels.flatten())

    return _peer(cell, lambda parameters: torch.optim.Adam(parameters, rate, fused=True), loss)
