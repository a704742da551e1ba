"""Time Lyapunov spectra beside a jitted JAX version, on one core, and print a Markdown table.

python benchmarks/lyapunov.py [--quick]

Both run in float32 under random symbols, for the same numbers of discarded and measured steps. JAX carries
its vectors forwards with `linearize` under `vmap` inside `scan`, and compiles before it is timed. It is timed
with a QR at every step, and with the longest of a few intervals that leaves every exponent within 0.02.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial

# Before JAX and BLAS count the cores.
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import jax
import jax.numpy as jnp
import numpy as np

import chaomata as cm
from chaomata.tasks.load import load_task

STEPS, DISCARD, TOLERANCE = 1000, 100, 0.02
INTERVALS = (10, 5, 2)
MACHINE = cm.load_machine("ring:3")
# Cell, units and feedback scale.
NETWORKS = [("tanh", 32, 1.5), ("tanh", 100, 1.5), ("tanh", 256, 1.5), ("relu", 100, 1.0)]
NETWORKS += [("gru", 100, 3.0), ("lstm", 64, 3.0)]


def advance(cell, weights, drive, state):
    hidden = state[: weights.shape[0]]
    feedback = hidden @ weights
    if cell in ("tanh", "relu"):
        return (jnp.tanh if cell == "tanh" else jax.nn.relu)(drive + feedback)
    if cell == "gru":
        reset, keep, _ = jnp.split(jax.nn.sigmoid(drive + feedback), 3)
        new = jnp.tanh(jnp.split(drive, 3)[2] + reset * jnp.split(feedback, 3)[2])
        return new + keep * (hidden - new)
    write, keep, new, show = jnp.split(drive + feedback, 4)
    memory = jax.nn.sigmoid(keep) * state[len(hidden) :] + jax.nn.sigmoid(write) * jnp.tanh(new)
    return jnp.concatenate([jax.nn.sigmoid(show) * jnp.tanh(memory), memory])


@partial(jax.jit, static_argnums=(0, 1))
def jax_spectrum(cell, interval, weights, drives, symbols, state, vectors):
    def push(carry, symbol):
        state, linear = jax.linearize(partial(advance, cell, weights, drives[symbol]), carry[0])
        return (state, jax.vmap(linear)(carry[1])), None

    def stretch(carry, symbols):
        (state, vectors), _ = jax.lax.scan(push, carry, symbols)
        if len(vectors) == 1:
            norm = jnp.linalg.norm(vectors, axis=1)
            return (state, vectors / norm), jnp.log(norm)
        basis, triangle = jnp.linalg.qr(vectors.T)
        return (state, basis.T), jnp.log(jnp.abs(jnp.diagonal(triangle)))

    _, logs = jax.lax.scan(stretch, (state, vectors), symbols.reshape(-1, interval))
    return logs[DISCARD // interval :].sum(axis=0) / STEPS


def peer(network: cm.Network, count: int, interval: int) -> Callable[[], np.ndarray]:
    random, size = np.random.default_rng(0), network.state_size
    arrays = [
        network.feedback_weights.T,
        network.input_weights.T,
        load_task(MACHINE).stream(STEPS + 2 * DISCARD, 0, "balanced")[: STEPS + DISCARD],
        random.uniform(-1, 1, size),
        random.normal(size=(count, size)),
    ]
    call = partial(jax_spectrum, network.cell, interval, *map(jnp.asarray, arrays))
    return lambda: np.sort(call())[::-1]


def timed(call: Callable[[], np.ndarray], patience: float) -> tuple[float, np.ndarray]:
    """The least milliseconds of the calls that fit in `patience` seconds, after one that compiles."""
    result, times = call(), [np.inf]
    while sum(times[1:]) < patience:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return 1000 * min(times), result


def row(network: cm.Network, count: int, patience: float) -> str:
    ours, values = timed(partial(cm.lyapunov_spectrum, network, count, MACHINE, steps=STEPS), patience)
    every, reference = timed(peer(network, count, 1), patience)
    best, used = every, 1
    for interval in INTERVALS:
        if np.allclose(peer(network, count, interval)(), reference, 0, TOLERANCE):
            best, used = min((best, used), (timed(peer(network, count, interval), patience)[0], interval))
            break
    # A ReLU step erases directions, which JAX reports as rounding errors.
    kept = np.isfinite(values)
    gap = np.abs(values[kept] - reference[kept]).max()
    cells = [
        network.cell,
        network.hidden_size,
        count,
        *(f"{cost:,.2f}" for cost in (ours, every, best)),
        used,
    ]
    return f"| {' | '.join(map(str, cells))} | {best / ours:.1f}× | {gap:.3f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one small network")
    quick = parser.parse_args().quick
    print("| Cell | Units | Exponents | Chaomata (ms) | JAX, QR each step (ms) | JAX, best (ms) ", end="")
    print("| Its interval | Speed-up | Largest difference |\n" + "|---" * 9 + "|")
    for cell, units, scale in NETWORKS[:1] if quick else NETWORKS:
        run = cm.train(MACHINE, "paper", cell=cell, hidden_size=units, feedback_scale=scale, trials=0)
        for count in (1, 10, run.initial_network.state_size):
            print(row(run.initial_network, count, 0.05 if quick else 0.3), flush=True)


if __name__ == "__main__":
    main()
