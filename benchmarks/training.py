"""Time `cm.train` beside PyTorch, JAX and the core's multiply-add peak, and print Markdown tables.

python benchmarks/training.py [paper] [cells] [own] [cores] [start] [--avx2] [--quick]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from math import ceil

import numpy as np
from measuring import best_seconds, on_one_core, print_table, timed

import chaomata as cm
from chaomata import ops
from chaomata.backends.cpu.memory import zeros
from chaomata.backends.cpu.sampling import draw
from chaomata.compiler.routines import compiled
from chaomata.compiler.target import host
from chaomata.compiler.vectors import Array, Index, Vector
from chaomata.seeds import stream_key
from chaomata.tasks.trials import trial_source

CORES = os.sched_getaffinity(0)
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
# (units, length, feedback scale)
PAPER_CASES = [
    (100, 50, 1.2),
    *((units, 50, 1.2) for units in (16, 32, 37, 64, 128, 181, 256, 512, 1024)),
    *((100, length, 1.2) for length in (3, 10, 500)),
    *((100, 50, scale) for scale in (0.2, 4.0)),
]
CELLS = ["tanh", "relu", "gru", "lstm"]
BATCHED_CASES = list(product(CELLS, [1, 32, 128], [32, 100, 256]))  # (cell, batch, units)
MACHINE, CELL_LENGTH, RATE = "cerny:3", 50, 0.001
SECONDS = 0.25  # in one timed call


def peak_rate():
    """Multiply-adds a second, from independent chains that never leave the registers."""
    chains, turns = host().registers - 4, 20_000_000

    def spin(code, shape, values: Array, factor: Vector, turns: Index):
        start = [values[0, chain * code.lanes] for chain in range(chains)]
        totals = code.fold(turns, lambda turn, totals: [total + factor * total for total in totals], start)
        for chain, total in enumerate(totals):
            values[0, chain * code.lanes] = total

    call = partial(compiled(spin, None), zeros(chains * host().lanes) + 1, 0.0, turns)
    return chains * host().lanes * turns / best_seconds(call, 7)


def _calibrated(prepare, least):
    """A call that takes about `SECONDS`, and the updates in it. `prepare(updates)` makes one."""
    call = prepare(least)
    call()
    updates = max(least, int(least * SECONDS / best_seconds(call, 1)))
    if updates < 2 * least:
        return call, least
    call = prepare(updates)
    call()
    return call, updates


def peer_weights(network, settings):
    if network.cell == "MinimalGated":
        return [np.ascontiguousarray(array.T) for array in network.weights.values()]
    names = ["input_weights", "feedback_weights", "readout_weights", "readout_bias"]
    names += ["input_bias", "feedback_bias"] * settings.hidden_bias
    return [np.ascontiguousarray(getattr(network, name).T) for name in names]


def peer_trials(machine, settings, updates):
    """The symbols and labels [update, step, word] that Chaomata trains on."""
    (length,) = settings.lengths
    words = np.empty((2, length, updates * settings.batch_size), np.int32)
    draw(trial_source(machine, "uniform", length).source, stream_key(settings.seed, "trials"), 0, *words)
    return words.reshape(2, length, updates, -1).swapaxes(1, 2)


def compare(peers, recipe, **settings):
    """Seconds a trial for Chaomata and `peers` {name: (peer, networks)}, and the multiply-adds in one."""
    machine, batch, (length,) = cm.load_machine(MACHINE), settings.get("batch_size", 1), settings["lengths"]
    settings |= {"test_trials": 1, "test_length": 1}
    untrained = cm.train(machine, recipe, trials=0, **settings)
    network = untrained.network
    work = 3 * length * sum(x.size for name, x in network.weights.items() if "_hh" in name and x.ndim > 1)

    def ours(updates):
        return partial(cm.train, machine, recipe, network=network, trials=updates * batch, **settings)

    def theirs(peer, updates):
        return peer(
            peer_weights(network, untrained.settings), *peer_trials(machine, untrained.settings, updates)
        )

    # Enough for a first timing that the cost of a call does not dominate.
    least = ceil(1e9 / (batch * (work + 20_000 * length)))
    calls = {"Chaomata": (*_calibrated(ours, least), 1)}
    for name, (peer, networks) in peers.items():
        calls[name] = (*_calibrated(partial(theirs, peer), ceil(least / (8 * networks))), networks)
    seconds = dict.fromkeys(calls, float("inf"))
    for _ in range(3):  # In turns, so that a slow spell of the machine hits everyone.
        for name, (call, updates, networks) in calls.items():
            seconds[name] = min(seconds[name], best_seconds(call, 1) / (updates * networks * batch))
    return seconds, work


def _columns(seconds, work, peak):
    ours, *others = seconds.values()
    shares = [f"{work / time / peak:.0%}" for time in (ours, min(others))]
    return [
        *(f"{time * 1e6:,.{time < 1e-4:d}f}" for time in seconds.values()),
        f"{min(others) / ours:.1f}×",
        *shares,
    ]


def paper_peers():
    from peers import jax_paper, pytorch

    return {"PyTorch": (pytorch.paper_peer(), 1)} | {
        name + suffix: (jax_paper.peer(trial, networks), networks)
        for suffix, networks in (("", 1), (", `vmap`", 16))
        for name, trial in (("JAX `grad`", jax_paper.grad_trial), ("JAX by hand", jax_paper.hand_trial))
    }


def cell_peers(cell):
    from peers import jax_cells, pytorch

    return {
        "PyTorch": (pytorch.cell_peer(cell, RATE), 1),
        "JAX": (jax_cells.peer(partial(jax_cells.gradient, cell), RATE), 1),
    }


CELL_SETTINGS = {
    "hidden_bias": True,
    "feedback_scale": 0.9,
    "supervision": "every",
    "loss": "cross_entropy",
    "optimizer": "adam",
    "learning_rate": RATE,
}
SUMMARY = ["Speed-up", "Of peak", "Best peer of peak"]


def paper(peak, quick):
    peers = paper_peers()

    def row(units, length, scale):
        found = compare(peers, "paper", hidden_size=units, lengths=[length], feedback_scale=scale)
        return [units, length, scale, *_columns(*found, peak)]

    cases = PAPER_CASES[: 1 if quick else None]
    print_table(["Units", "Length", "Scale", "Chaomata", *peers, *SUMMARY], (row(*case) for case in cases))


def cells(peak, quick):
    def row(cell, batch, units):
        sizes = {"cell": cell, "hidden_size": units, "batch_size": batch, "lengths": [CELL_LENGTH]}
        return [
            cell,
            batch,
            units,
            *_columns(*compare(cell_peers(cell), "paper", **sizes | CELL_SETTINGS), peak),
        ]

    cases = product(CELLS, [32], [64]) if quick else BATCHED_CASES
    print_table(
        ["Cell", "Batch", "Units", "Chaomata", "PyTorch", "JAX", *SUMMARY], (row(*case) for case in cases)
    )


class MinimalGated(cm.Cell):
    """Zhou et al.'s minimal gated unit, as a user would write it. Its second product waits for its first."""

    def parameters(self, inputs, units):
        shapes = {"ih": (units, inputs), "hh": (units, units), "bias": (units,)}
        return {f"{gate}_{name}": shape for gate in ("forget", "new") for name, shape in shapes.items()}

    def step(self, p, state, x):
        h = state["h"]
        forget = ops.sigmoid(p["forget_ih"] @ x + p["forget_hh"] @ h + p["forget_bias"])
        new = ops.tanh(p["new_ih"] @ x + p["new_hh"] @ (forget * h) + p["new_bias"])
        h = (1 - forget) * h + forget * new
        return {"h": h}, h


def own(peak, quick):
    from peers import jax_cells

    peers = {
        name: (jax_cells.peer(gradient, RATE), 1)
        for name, gradient in (
            ("JAX", jax_cells.gated_gradient),
            ("JAX, one product", jax_cells.nudged_gated_gradient),
        )
    }

    def row(units):
        sizes = {"cell": MinimalGated(), "hidden_size": units, "batch_size": 32, "lengths": [CELL_LENGTH]}
        first = timed(cm.train, MACHINE, "paper", trials=32, test_trials=16, **sizes | CELL_SETTINGS)[0]
        return [units, f"{first:.2f}", *_columns(*compare(peers, "paper", **sizes | CELL_SETTINGS), peak)]

    cm.train(MACHINE, "paper", trials=1)  # The loop is compiled once for all cells, and kept on disk.
    header = ["Units", "Seconds to compile", "Chaomata", *peers, *SUMMARY]
    print_table(header, map(row, [64] if quick else [32, 48, 64, 100, 128]))


def cores(peak, quick):
    def train(seed):
        cm.train(MACHINE, "paper", lengths=[50], trials=5_000 if quick else 30_000, seed=seed)

    def both(function, workers):
        with ThreadPoolExecutor(workers, initializer=partial(os.sched_setaffinity, 0, CORES)) as pool:
            list(pool.map(function, range(2)))

    def gain(function):
        one, two = (best_seconds(partial(both, function, workers)) for workers in (1, 2))
        return f"{one / two:.2f}×"

    train(0)
    rows = [["`cm.train`", gain(train)], ["The multiply-add loop", gain(lambda _: peak_rate())]]
    print_table(["Work", "Two cores against one"], rows)


def start(peak, quick):
    def command(*words):
        subprocess.run([sys.executable, "-m", "chaomata", *words], check=True, capture_output=True, env=fresh)

    train = partial(command, "train", MACHINE, "--recipe", "paper", "--trials", "1")
    with tempfile.TemporaryDirectory() as cache:
        fresh = os.environ | {"NUMBA_CACHE_DIR": cache}
        rows = [
            ["`chaomata train`, one trial, compiling", best_seconds(train, 1)],
            ["`chaomata train`, one trial, afterwards", best_seconds(train)],
            ["`chaomata --help`", best_seconds(partial(command, "--help"))],
        ]
    print_table(["Command", "Seconds"], ([name, f"{seconds:.2f}"] for name, seconds in rows))


def main():
    tables = {table.__name__: table for table in (paper, cells, own, cores, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(tables)}; by default all"
    )
    parser.add_argument("--avx2", action="store_true", help="turn AVX-512 off for everyone")
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    if arguments.avx2:  # Numba has read the environment already.
        os.execve(sys.executable, [word for word in sys.orig_argv if word != "--avx2"], os.environ | AVX2)
    on_one_core()
    began, peak = time.perf_counter(), peak_rate()
    print(f"{host().cpu}, {host().lanes} lanes, peak {2 * peak / 1e9:.0f} GFLOP/s. Microseconds a trial.\n")
    for name in arguments.tables or tables:
        tables[name](peak, arguments.quick)
    print(f"Took {time.perf_counter() - began:.0f} s.")


if __name__ == "__main__":
    main()
