"""The transition monoid: the distinct maps from states to states that words induce."""

import numpy as np
from numpy.typing import NDArray

MEMORY_BYTES = 2**26
PRODUCTS = 2_000_000
PRODUCT_BYTES = 2**29


def count_monoid(table: NDArray[np.int32], cap: int) -> tuple[int | None, int]:
    """The monoid's size, the identity included, and the cap that applied. The size is None past the cap.

    `table` is complete. The cap is lowered where memory or time call for it.
    """
    maps = np.ascontiguousarray(table.T, dtype=np.min_scalar_type(len(table) - 1))
    identity = np.arange(len(table), dtype=maps.dtype)
    cap = min(cap, MEMORY_BYTES // identity.nbytes)
    products_left = min(PRODUCTS, PRODUCT_BYTES // identity.nbytes)
    elements = {identity.tobytes()}
    generators = []
    for generator in maps:
        # Most symbols of a large alphabet act as some word in the earlier ones does, and add nothing.
        if generator.tobytes() in elements:
            continue
        generators.append(generator)
        frontier, factors = list(elements), [generator]
        while frontier:
            block = np.frombuffer(b"".join(frontier), maps.dtype).reshape(len(frontier), -1)
            frontier = []
            for factor in factors:
                found = {row.tobytes() for row in factor[block]} - elements
                elements |= found
                frontier += found
                products_left -= len(block)
                if len(elements) > cap or products_left < 0:
                    return None, min(cap, len(elements) - 1)
            factors = generators
    return len(elements), cap
