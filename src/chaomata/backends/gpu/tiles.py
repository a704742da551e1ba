"""A matrix in registers, and its products with vectors.

A program's threads form a grid of `tiling.down` × `tiling.across`. The matrix is a tuple of rows of tiles of
that shape, so each thread holds one item of every tile, and padding up to a power of two costs nothing. A
product is then a chain of multiply-adds in each thread, and one exchange of partial sums in shared memory.
"""

# mypy: allow-untyped-defs
import triton
import triton.language as tl


@triton.jit
def _places(row: tl.constexpr, column: tl.constexpr, stride, size, tiling):
    rows = row * tiling.down + tl.arange(0, tiling.down)[:, None]
    columns = column * tiling.across + tl.arange(0, tiling.across)[None, :]
    return rows * stride + columns, (rows < size) & (columns < size)


@triton.jit
def load(address, stride, size, tiling):
    """The `size` × `size` matrix at `address`, padded with zeros."""
    matrix = ()
    for row in tl.static_range(tiling.rows):
        for column in tl.static_range(tiling.columns):
            places, real = _places(row, column, stride, size, tiling)
            matrix += (tl.load(address + places, real, 0.0),)
    return matrix


@triton.jit
def store(address, matrix, stride, size, tiling):
    for row in tl.static_range(tiling.rows):
        for column in tl.static_range(tiling.columns):
            places, real = _places(row, column, stride, size, tiling)
            tl.store(address + places, matrix[row * tiling.columns + column], real)


@triton.jit
def zeros(tiling):
    matrix = ()
    for _ in tl.static_range(tiling.rows * tiling.columns):
        matrix += (tl.zeros([tiling.down, tiling.across], tl.float32),)
    return matrix


@triton.jit
def load_down(address, tiling):
    """The vector at `address`, as a piece for each row of tiles."""
    pieces = ()
    for row in tl.static_range(tiling.rows):
        pieces += (tl.load(address + tl.arange(0, tiling.down)[:, None] + row * tiling.down),)
    return pieces


@triton.jit
def load_across(address, tiling):
    """The vector at `address`, as a piece for each column of tiles."""
    pieces = ()
    for column in tl.static_range(tiling.columns):
        pieces += (tl.load(address + tl.arange(0, tiling.across)[None, :] + column * tiling.across),)
    return pieces


@triton.jit
def _stack(parts, count: tl.constexpr):
    """The tiles along a new first axis, with zeros up to `count`. No thread's items move, so this is free."""
    place = tl.arange(0, count)[:, None, None]
    stacked = tl.zeros([count, parts[0].shape[0], parts[0].shape[1]], tl.float32)
    for part in tl.static_range(len(parts)):
        stacked = tl.where(place == part, parts[part][None, :, :], stacked)
    return stacked


@triton.jit
def _add_rows(partial_sums, start):
    """start + Σ partial_sums[row].

    As a product with ones, this moves each column to one thread. `tl.sum` would shuffle the totals to all
    threads, which then repeat each other's work. With "ieee" it is float32, and uses no tensor core.
    """
    ones = tl.full([1, partial_sums.shape[0]], 1.0, tl.float32)
    return tl.dot(ones, partial_sums, start.reshape(1, start.shape[0]), input_precision="ieee").reshape(
        start.shape[0]
    )


@triton.jit
def vector_times(down, matrix, start, tiling):
    """start + v M, for the pieces of v from `load_down`."""
    sums = ()
    for column in tl.static_range(tiling.columns):
        total = down[0] * matrix[column]
        for row in tl.static_range(1, tiling.rows):
            total = tl.fma(down[row], matrix[row * tiling.columns + column], total)
        sums += (total,)
    stacked = _stack(sums, tiling.width // tiling.across)
    return _add_rows(stacked.permute(1, 0, 2).reshape(tiling.down, tiling.width), start)


@triton.jit
def times_vector(matrix, across, tiling):
    """M v, for the pieces of v from `load_across`."""
    sums = ()
    for row in tl.static_range(tiling.rows):
        total = matrix[row * tiling.columns] * across[0]
        for column in tl.static_range(1, tiling.columns):
            total = tl.fma(matrix[row * tiling.columns + column], across[column], total)
        sums += (total,)
    stacked = _stack(sums, tiling.width // tiling.down)
    partial_sums = stacked.permute(2, 0, 1).reshape(tiling.across, tiling.width)
    return _add_rows(partial_sums, tl.zeros([tiling.width], tl.float32))


@triton.jit
def add_outer(matrix, down, across, tiling):
    """M + uᵀ v"""
    result = ()
    for row in tl.static_range(tiling.rows):
        for column in tl.static_range(tiling.columns):
            result += (tl.fma(down[row], across[column], matrix[row * tiling.columns + column]),)
    return result


@triton.jit
def descend(matrix, gradient, rate, diagonal_rate, tiling):
    """M − rate G, with its own rate on the diagonal."""
    below = tl.arange(0, tiling.down)[:, None] - tl.arange(0, tiling.across)[None, :]
    result = ()
    for row in tl.static_range(tiling.rows):
        for column in tl.static_range(tiling.columns):
            own = -rate
            if row * tiling.down // tiling.across == column:
                own = tl.where(below == column * tiling.across - row * tiling.down, -diagonal_rate, own)
            tile = tl.fma(gradient[row * tiling.columns + column], own, matrix[row * tiling.columns + column])
            result += (tile,)
    return result
