"""Network files: safetensors with PyTorch's names, and the symbols and outputs as metadata."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from chaomata import files, limits
from chaomata.errors import FileError, SettingError
from chaomata.files import PathLike
from chaomata.networks.network import TORCH_NAMES, Network
from chaomata.networks.pytorch import from_state_dict

FORMAT_VERSION = "1"

_DTYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}


def network_metadata(network: Network) -> dict[str, str]:
    return {
        "format_version": FORMAT_VERSION,
        "cell": network.cell,
        "symbols": json.dumps(network.symbols),
        "outputs": json.dumps(network.outputs),
        "hardened": json.dumps(network.hardened),
    }


def save_network(network: Network, path: PathLike, overwrite: bool = False) -> None:
    files.write(
        path, safetensors.numpy.save(network.state_dict(), network_metadata(network)), overwrite=overwrite
    )


def read_safetensors(path: PathLike, limit: int, advice: str = "") -> tuple[dict[str, Any], dict[str, str]]:
    """Each tensor's dtype, shape and data, and the metadata, which the library does not give for bytes."""
    content = files.read_bytes(path, limit)
    try:
        stored = dict(safetensors.deserialize(content))
    except safetensors.SafetensorError as error:
        raise FileError(f"{path} is not a whole safetensors file ({error}).{advice}") from error
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return stored, header.get("__metadata__") or {}


def read_tensors(path: PathLike) -> tuple[dict[str, Any], dict[str, str]]:
    """The floating-point tensors of a safetensors file, and its metadata."""
    advice = (
        " A model saved by torch.save is a pickle, which Chaomata does not open: "
        "save its state_dict with safetensors.torch.save_file."
    )
    stored, metadata = read_safetensors(path, limits.NETWORK_FILE_BYTES, advice)
    if metadata.get("format", "").startswith("chaomata "):
        raise FileError(f"{path} is a {metadata['format'].removeprefix('chaomata ')}, not a network.")
    tensors = {}
    for name, tensor in stored.items():
        if tensor["dtype"] == "BF16":  # NumPy has no such type; it is the upper half of a float32.
            values = (np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
        elif tensor["dtype"] in _DTYPES:
            values = np.frombuffer(tensor["data"], _DTYPES[tensor["dtype"]])
        else:
            raise FileError(
                f"{path}: {name} holds {tensor['dtype']} values, and weights must be floating-point."
            )
        if not values.size or len(tensor["shape"]) > 32:  # Nothing else bounds such a shape.
            raise FileError(f"{path}: {name} has the shape {tensor['shape'][:33]}, which no weights have.")
        if values.itemsize > 4 and (np.abs(values[np.isfinite(values)]) > np.finfo(np.float32).max).any():
            raise FileError(f"{path}: {name} has a weight that is too large for float32.")
        tensors[name] = values.reshape(tensor["shape"])
    return tensors, metadata


def _names(metadata: dict[str, str], key: str) -> list[Any]:
    try:
        names = json.loads(metadata[key])
    except (KeyError, ValueError, RecursionError):
        names = None
    if not isinstance(names, list):
        raise SettingError(f"The metadata {key!r} must be a JSON list.")
    return names


def network_from_tensors(tensors: dict[str, Any], metadata: dict[str, str]) -> Network:
    """The inverse of `Network.state_dict` and `network_metadata`."""
    if (version := metadata["format_version"]) != FORMAT_VERSION:
        raise SettingError(
            f"Its format version is {version!r}, and this release reads {FORMAT_VERSION}. Upgrade Chaomata."
        )
    if set(tensors) != set(TORCH_NAMES.values()):
        # Not quite our own layout: the importer accepts it, or names what is unsupported.
        return from_state_dict(
            tensors, _names(metadata, "symbols"), _names(metadata, "outputs"), metadata.get("cell")
        )
    return Network(
        metadata.get("cell", ""),
        tuple(_names(metadata, "symbols")),
        tuple(_names(metadata, "outputs")),
        **{field: tensors[name] for field, name in TORCH_NAMES.items()},
        hardened=metadata.get("hardened") == "true",
    )


def load_network(
    source: PathLike | Network,
    *,
    symbols: Sequence[object] | None = None,
    outputs: Sequence[object] | None = None,
    cell: str | None = None,
) -> Network:
    """Read a network that Chaomata saved, or the `state_dict` of a one-layer PyTorch model, from safetensors.

    A PyTorch file does not name its `symbols` and `outputs`, which default to "0", "1", ..., and does not say
    whether an `nn.RNN` is tanh or ReLU, which `cell` must then do. A file's own metadata takes precedence.
    """
    if isinstance(source, Network):
        return source
    tensors, metadata = read_tensors(source)
    try:
        if "format_version" in metadata:
            return network_from_tensors(tensors, metadata)
        symbols = _names(metadata, "symbols") if "symbols" in metadata else symbols
        outputs = _names(metadata, "outputs") if "outputs" in metadata else outputs
        return from_state_dict(tensors, symbols, outputs, metadata.get("cell", cell))
    except SettingError as error:
        raise FileError(f"{source}: {error}") from error
