"""Bring in a PyTorch model. PyTorch itself is never imported."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from chaomata.errors import SettingError
from chaomata.kernels.cells import CELLS
from chaomata.networks.network import Network

_UNSUPPORTED = {
    r"weight_hh_l0_reverse$": "bidirectional",
    r"weight_hr_l\d+$": "projected (proj_size > 0)",
    r"weight_hh_l[1-9]\d*$": "stacked (num_layers > 1)",
}
_PASSIVE_LAYERS = {"Dropout", "Identity", "Softmax", "LogSoftmax", "Flatten"}
_LAYERS = {"RNN", "GRU", "LSTM", "RNNCell", "GRUCell", "LSTMCell", "Linear", "Embedding", *_PASSIVE_LAYERS}


def from_torch(
    model: Any, symbols: Sequence[object] | None = None, outputs: Sequence[object] | None = None
) -> Network:
    """The network of a module that holds an optional `nn.Embedding`, one recurrent layer and one `nn.Linear`.

    `symbols` and `outputs` name the input and output indices, and default to "0", "1", .... The module's own
    `forward` is not read: it is taken to start from a zero state and apply these layers in that order.
    """
    if not hasattr(model, "named_modules"):
        raise SettingError(f"from_torch takes a torch.nn.Module, not a {type(model).__name__}.")
    cell = None
    for name, layer in model.named_modules():
        kinds = {kind.__name__ for kind in type(layer).__mro__}
        if (
            name
            and not any(layer.children())
            and not kinds & _LAYERS
            and not type(layer).__name__.endswith("Loss")
        ):
            raise SettingError(
                f"The layer {name!r} is a {type(layer).__name__}, which a Network has no place for."
            )
        if getattr(layer, "max_norm", None) is not None:
            raise SettingError(f"The embedding {name!r} has a max_norm, which a Network has no place for.")
        cell = getattr(layer, "nonlinearity", cell)
    tensors = {name: tensor.detach().cpu().double().numpy() for name, tensor in model.state_dict().items()}
    return from_state_dict(tensors, symbols, outputs, cell)


def _cell(feedback: Any, cell: str | None) -> str:
    rows, size = feedback.shape
    fitting = [name for name, module in CELLS.items() if module.GATES * size == rows]
    if cell is None and len(fitting) > 1:
        raise SettingError(
            f"The weights do not say whether the cell is {' or '.join(fitting)}. Give cell (--cell)."
        )
    if not fitting or (cell is not None and cell not in fitting):
        raise SettingError(f"Feedback weights of shape {feedback.shape} do not fit a {cell or 'known'} cell.")
    return cell or fitting[0]


def _front_and_readout(rest: dict[str, Any], inputs: int, size: int) -> tuple[Any, Any, Any]:
    """The embedding (or None), and the readout's weight and bias (or None), among the other tensors."""
    layers = [
        name.removesuffix("weight")
        for name, tensor in rest.items()
        if name.endswith("weight") and tensor.ndim == 2
    ]
    options = [
        (front, readout)
        for readout in layers
        for front in [None, *(layer for layer in layers if layer != readout)]
        if rest[f"{readout}weight"].shape[1] == size
        and (front is None or rest[f"{front}weight"].shape[1] == inputs)
        and set(rest)
        <= {f"{readout if front is None else front}weight", f"{readout}weight", f"{readout}bias"}
    ]
    if len(options) > 1:
        options = [(front, readout) for front, readout in options if "emb" in str(front).lower()]
    if len(options) != 1:
        raise SettingError(
            "Beside the recurrent layer, the model must hold one Linear readout and at most one Embedding "
            f"(with 'emb' in its name if their shapes are alike). It holds: {', '.join(rest) or 'nothing'}."
        )
    ((front, readout),) = options
    return rest.get(f"{front}weight"), rest[f"{readout}weight"], rest.get(f"{readout}bias")


def from_state_dict(
    tensors: Mapping[str, Any],
    symbols: Sequence[object] | None,
    outputs: Sequence[object] | None,
    cell: str | None,
) -> Network:
    """The network for a `state_dict` of arrays. An embedding is folded into the input weights."""
    for pattern, kind in _UNSUPPORTED.items():
        if any(re.search(pattern, name) for name in tensors):
            raise SettingError(f"The model is {kind}; only one plain recurrent layer is supported.")
    found = [match for name in tensors if (match := re.fullmatch(r"(.*)weight_hh(_l0)?", name))]
    if len(found) != 1:
        raise SettingError(
            "The model is stacked: it has several recurrent layers."
            if found
            else "The model has no recurrent layer (no weight_hh_l0)."
        )
    rest = {name: np.asarray(tensor, np.float64) for name, tensor in tensors.items()}
    inputs, feedback, input_bias, feedback_bias = (
        rest.pop(f"{found[0][1]}{name}{found[0][2] or ''}", None)
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    if inputs is None or feedback is None or inputs.ndim != 2 or feedback.ndim != 2:
        raise SettingError("The recurrent layer needs weight_ih and weight_hh as matrices.")
    embedding, readout, readout_bias = _front_and_readout(rest, inputs.shape[1], feedback.shape[1])
    if embedding is not None:
        inputs = inputs @ embedding.T
    if readout_bias is None:
        readout_bias = np.zeros(len(readout))
    if len(readout) == 1 and (outputs is None or len(outputs) == 2):
        # One logit chooses the second output when it is positive.
        readout, readout_bias = np.vstack([0 * readout, readout]), np.append(0, readout_bias)
    no_bias = np.zeros(len(feedback))
    arrays: list[Any] = [
        inputs,
        feedback,
        *(no_bias if bias is None else bias for bias in (input_bias, feedback_bias)),
    ]
    arrays += [readout, readout_bias]
    return Network(
        _cell(feedback, cell),
        tuple(map(str, range(inputs.shape[1]) if symbols is None else symbols)),
        tuple(map(str, range(len(readout)) if outputs is None else outputs)),
        *arrays,
    )
