"""A proof that a network runs a machine, and its file."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from chaomata import limits
from chaomata.cells import CELLS
from chaomata.errors import FileError, LimitError, SettingError
from chaomata.files import PathLike
from chaomata.models.network import Network
from chaomata.models.storage import read_safetensors, write_safetensors

FORMAT, FORMAT_VERSIONS = "chaomata certificate", ("1", "2")

_STORED = {"low": "F64", "high": "F64", "states": "I32", "successors": "I32"}
_DTYPES = {"F64": "<f8", "I32": "<i4"}


def network_fingerprint(network: Network, format_version: str = FORMAT_VERSIONS[-1]) -> str:
    """A SHA-256 digest of the graph, the names and the weights.

    Version 1 has the cell's name in place of the graph, which is enough only for a plain built-in network.
    """
    by_name = format_version == "1" and network.cell in CELLS and network.structure.is_plain
    kind = network.cell if by_name else network.structure.digest
    digest = hashlib.sha256(json.dumps([kind, network.symbols, network.outputs]).encode())
    for array in network.parameters.values():
        digest.update(array.astype("<f4").tobytes())
    return digest.hexdigest()


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """Boxes of hidden states, and for each a tree of words that leads back into boxes.

    The first nodes are the boxes, and the others the inner nodes of their trees. Only `check_certificate`
    says whether it proves anything.
    """

    network_fingerprint: str
    machine_fingerprint: str
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    """[box, item]: the state's parts end to end, layer by layer. Box 0 holds the start."""
    states: NDArray[np.int32]
    """[box]: the machine's state in each box, as a row of `Machine.table`."""
    successors: NDArray[np.int32]
    """[node, symbol]: the next node, or −1 where the machine is undefined."""
    format_version: str = FORMAT_VERSIONS[-1]
    """It says how `network_fingerprint` was taken."""

    def __post_init__(self) -> None:
        for field, stored in _STORED.items():
            array = np.array(getattr(self, field), _DTYPES[stored], order="C")
            array.flags.writeable = False
            object.__setattr__(self, field, array)
        if not (
            self.low.ndim == self.successors.ndim == 2
            and self.low.shape == self.high.shape
            and self.states.shape == self.low.shape[:1]
            and 0 < len(self.states) <= len(self.successors)
        ):
            shapes = ", ".join(f"{field} {getattr(self, field).shape}" for field in _STORED)
            raise SettingError(f"The shapes of the certificate's arrays do not fit together: {shapes}.")
        if self.n_nodes > limits.PROOF_REGIONS:
            raise LimitError(
                f"The certificate has {self.n_nodes:,} nodes; the limit is {limits.PROOF_REGIONS:,}."
            )

    @property
    def n_boxes(self) -> int:
        return len(self.states)

    @property
    def n_nodes(self) -> int:
        return len(self.successors)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write a safetensors file that `load_certificate` reads."""
        metadata = {
            "format": FORMAT,
            "format_version": self.format_version,
            "network": self.network_fingerprint,
            "machine": self.machine_fingerprint,
        }
        tensors = {field: getattr(self, field) for field in _STORED}
        write_safetensors(path, tensors, metadata, overwrite)

    def __repr__(self) -> str:
        return f"<Certificate: boxes={self.n_boxes}, nodes={self.n_nodes}>"


def load_certificate(source: PathLike | Certificate) -> Certificate:
    """Read a saved certificate. That does not check it: `check_certificate` does."""
    if isinstance(source, Certificate):
        return source
    stored, metadata = read_safetensors(source, limits.CERTIFICATE_FILE_BYTES)
    if metadata.get("format") != FORMAT:
        raise FileError(f"{source} is not a certificate. `chaomata verify --certificate FILE` writes one.")
    if (version := metadata.get("format_version", "")) not in FORMAT_VERSIONS:
        raise FileError(
            f"{source} has format version {version!r}, and this release reads up to {FORMAT_VERSIONS[-1]}. "
            "Upgrade Chaomata."
        )
    if {name: tensor["dtype"] for name, tensor in stored.items()} != _STORED:
        wanted = ", ".join(f"{name} ({kind})" for name, kind in _STORED.items())
        raise FileError(f"{source}: a certificate holds exactly the tensors {wanted}.")
    try:
        arrays = {
            name: np.frombuffer(tensor["data"], _DTYPES[tensor["dtype"]]).reshape(tensor["shape"])
            for name, tensor in stored.items()
        }
        network, machine = metadata.get("network", ""), metadata.get("machine", "")
        return Certificate(network, machine, **arrays, format_version=version)
    except (SettingError, ValueError) as error:
        raise FileError(f"{source}: {error}") from error
