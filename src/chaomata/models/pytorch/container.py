"""Give a module that only holds layers the `forward` that they suggest."""

from itertools import pairwise
from typing import Any

import torch
from torch import nn

from chaomata.errors import SettingError

ROLES = {
    "Embedding": (nn.Embedding,),
    "recurrent layer": (nn.RNNBase, nn.RNNCellBase),
    "Linear": (nn.Linear,),
}
_PASSIVE = (nn.Dropout, nn.Identity, nn.Softmax, nn.LogSoftmax, nn.Flatten)
_HEADS = [[nn.Linear, nn.ReLU, nn.Linear], [nn.Linear, nn.Tanh, nn.Linear]]
ADVICE = "Give the module a forward."


def is_container(module: nn.Module) -> bool:
    """A `Sequential` cannot pass on the pair that a recurrent layer returns, so it only holds its layers."""
    if type(module).__call__ is not nn.Module.__call__:
        return False
    forward = getattr(module.forward, "__func__", None)
    if forward is nn.Sequential.forward:
        parts = list(module.children())
        return any(
            isinstance(one, nn.RNNBase) and type(other) in (*_PASSIVE, nn.Linear)
            for one, other in pairwise(parts)
        )
    return forward is nn.Module.forward


def _head(container: nn.Module) -> list[Any]:
    """Two linear layers with an activation between, if a `Sequential` ends in them and so orders them."""
    for part in container.modules():
        if getattr(part.forward, "__func__", None) is nn.Sequential.forward:
            layers = [layer for layer in part if not isinstance(layer, nn.Dropout | nn.Identity)]
            while layers and isinstance(layers[-1], _PASSIVE):
                layers.pop()
            if list(map(type, layers[-3:])) in _HEADS:
                return layers[-3:]
    return []


class Chain(nn.Module):
    """The layers' types give their roles, whatever their names and shapes."""

    def __init__(self, container: nn.Module) -> None:
        super().__init__()
        found: dict[str, list[tuple[str, Any]]] = {role: [] for role in ROLES}
        head = _head(container)
        inside: set[nn.Module] = set(head[1:])
        for name, part in container.named_modules():
            if part in inside:
                continue
            if role := next((role for role, kinds in ROLES.items() if isinstance(part, kinds)), None):
                found[role].append((name, part))
                inside.update(part.modules())
            elif own := [
                *part.named_parameters(name, recurse=False),
                *part.named_buffers(name, recurse=False),
            ]:
                raise SettingError(
                    f"The place of {own[0][0]!r}, in a {type(part).__name__}, is unknown. {ADVICE}"
                )
            elif not (
                any(part.children()) or isinstance(part, _PASSIVE) or type(part).__name__.endswith("Loss")
            ):
                raise SettingError(f"The place of {name!r}, a {type(part).__name__}, is unknown. {ADVICE}")
        for role, layers in found.items():
            if len(layers) > 1 or (not layers and role != "Embedding"):
                names = ", ".join(repr(name) for name, _ in layers) or "none"
                raise SettingError(
                    f"A module with no forward must hold one {role}, and has {names}. {ADVICE}"
                )
        self.embedding: Any = found["Embedding"][0][1] if found["Embedding"] else None
        self.recurrent: Any = found["recurrent layer"][0][1]
        self.readout: Any = nn.Sequential(found["Linear"][0][1], *head[1:])
        if getattr(self.recurrent, "bidirectional", False):
            raise SettingError(f"The layer is bidirectional, so what the readout reads is unknown. {ADVICE}")
        parts = [f"the {type(part).__name__} {name!r}" for layers in found.values() for name, part in layers]
        parts += [f"the {type(part).__name__} after it" for part in head[1:]]
        self._text = ", then ".join(["one-hot inputs"] * (self.embedding is None) + parts)

    def __str__(self) -> str:
        return f"{self._text}, from a zero state"

    def forward(self, words: Any) -> Any:
        if self.embedding is None:
            inputs = nn.functional.one_hot(words, self.recurrent.input_size).to(self.readout[0].weight.dtype)
        else:
            inputs = self.embedding(words)
        if isinstance(self.recurrent, nn.RNNCellBase):
            state, steps = None, []
            for given in inputs.unbind(1):
                state = self.recurrent(given, state)
                steps.append(state[0] if isinstance(state, tuple) else state)
            return self.readout(torch.stack(steps, 1))
        if self.recurrent.batch_first:
            return self.readout(self.recurrent(inputs)[0])
        return self.readout(self.recurrent(inputs.transpose(0, 1))[0].transpose(0, 1))
