"""Named values and arrays as bytes that show any damage."""

import hashlib
import json
from typing import Any

import numpy as np
import safetensors.numpy

from chaomata.errors import FileError

FORMAT_VERSION = 2
READABLE_VERSIONS = range(1, FORMAT_VERSION + 1)
_HEADERS = tuple(f"chaomata record {version}\n".encode() for version in READABLE_VERSIONS)
HEADER = _HEADERS[-1]
DIGEST_BYTES = 32

Record = dict[str, Any]
"""Each value is a NumPy array, or something that JSON holds."""


def _digest(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).digest()


def seal(key: str, record: Record) -> bytes:
    """A header line, a safetensors file, and a SHA-256 digest of both and of their key."""
    arrays = {
        name: np.ascontiguousarray(item) for name, item in record.items() if isinstance(item, np.ndarray)
    }
    plain = json.dumps({name: value for name, value in record.items() if name not in arrays})
    body = HEADER + safetensors.numpy.save(arrays | {"json": np.frombuffer(plain.encode(), np.uint8)})
    return body + _digest(key, body)


def is_whole(key: str, content: bytes) -> bool:
    if content[-DIGEST_BYTES:] != _digest(key, content[:-DIGEST_BYTES]):
        return False
    if not content.startswith(_HEADERS):
        raise FileError(
            f"The folder holds files of another format version; this release reads up to {FORMAT_VERSION}. "
            "Upgrade Chaomata, or choose another folder."
        )
    return True


def unseal(content: bytes) -> Record:
    """The record in content that `is_whole`."""
    arrays = safetensors.numpy.load(content[content.index(b"\n") + 1 : -DIGEST_BYTES])
    plain = json.loads(arrays.pop("json").tobytes())
    return plain | arrays


def prefixed(prefix: str, record: Record) -> Record:
    return {f"{prefix}/{name}": value for name, value in record.items()}


def part(prefix: str, record: Record) -> Record:
    """The inverse of `prefixed`."""
    return {name[len(prefix) + 1 :]: value for name, value in record.items() if name.startswith(f"{prefix}/")}
