"""Time loading and minimising machines, beside AALpy, and print a Markdown table.

python benchmarks/machines.py [--transitions 10000 100000] [--limit SECONDS]
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from aalpy import Dfa, DfaState
from aalpy.utils import load_automaton_from_file

import chaomata as cm

# Untimed preparation, which returns the call to time.
Setup = Callable[[], Callable[[], object]]


def random_dfa(transitions: int, n_symbols: int = 10) -> cm.Machine:
    table = cm.load_machine(f"random:{transitions // n_symbols},{n_symbols},0").transitions
    accepting = np.flatnonzero(np.random.default_rng(0).random(len(table)) < 0.5)
    return cm.Machine.from_table(table, accepting=accepting, symbols="abcdefghij"[:n_symbols])


def chain(transitions: int) -> cm.Machine:
    """The worst case for refinement in rounds: only the last state accepts."""
    states = np.arange(transitions // 2)
    table = np.column_stack([np.minimum(states + 1, states[-1]), states])
    return cm.Machine.from_table(table, accepting=[states[-1]], symbols="ab")


def aalpy_minimize(machine: cm.Machine) -> Callable[[], object]:
    states = [
        DfaState(name, bool(label)) for name, label in zip(machine.states, machine.emissions, strict=True)
    ]
    for state, row in zip(states, machine.transitions, strict=True):
        state.transitions = {symbol: states[row[index]] for index, symbol in enumerate(machine.symbols)}
    return Dfa(states[machine.start], states).minimize


def cases(transitions: int, folder: Path) -> Iterator[tuple[str, Setup, Setup | None]]:
    machine = random_dfa(transitions)
    for suffix in (".dot", ".jff", ".att", ".csv"):
        machine.save(path := folder / f"{transitions}{suffix}")
        peer = partial(partial, load_automaton_from_file, path, "dfa") if suffix == ".dot" else None
        yield f"Load `{suffix}`", partial(partial, cm.load_machine, path), peer
    for title, dfa in [("a random DFA", machine), ("a chain", chain(transitions))]:
        yield f"Minimise {title}", partial(partial, dfa.minimize), partial(aalpy_minimize, dfa)
    yield "Profile a random DFA", partial(partial, machine.profile), None


def measure(setup: Setup, connection: Connection) -> None:
    call = setup()
    connection.send("ready")
    began = time.perf_counter()
    call()
    connection.send(f"{time.perf_counter() - began:.3f}")


def seconds(setup: Setup | None, limit: float) -> str:
    """One call in a process of its own, so that it can be stopped at the limit."""
    if setup is None:
        return ""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.Process(target=measure, args=(setup, sender))
    process.start()
    sender.close()
    try:
        receiver.recv()
        return str(receiver.recv()) if receiver.poll(limit) else f"over {limit:g}"
    except EOFError:
        return "failed"
    finally:
        process.kill()
        process.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transitions", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--limit", type=float, default=20, help="seconds after which a call is stopped")
    options = parser.parse_args()
    print("| Task | Transitions | Chaomata (s) | AALpy (s) |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for transitions in options.transitions:
            for title, *setups in cases(transitions, Path(folder)):
                ours, peer = (seconds(setup, options.limit) for setup in setups)
                print(f"| {title} | {transitions:,} | {ours} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
