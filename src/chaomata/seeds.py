"""Independent random streams from one seed, so that changing one part of a run leaves the others alone."""

import hashlib

import numpy as np


def stream_key(seed: int, purpose: str) -> np.uint64:
    digest = hashlib.blake2b(f"{seed}/{purpose}".encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


def generator(seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng(int(stream_key(seed, purpose)))
