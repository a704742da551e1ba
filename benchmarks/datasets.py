"""Time to write and load data sets and machine files. Prints Markdown tables.

python benchmarks/datasets.py
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from measuring import timed

from chaomata import Dataset, Machine, load_dataset, load_machine
from chaomata.machines.formats import write_machine

DATA_FORMATS = {"MLRegTest": ".txt", "Abbadingo": ".abbadingo", "CSV": ".csv"}
MACHINE_FORMATS = {"DOT": ".dot", "JFLAP": ".jff", "OpenFst": ".att", "CSV": ".csv"}


def random_dataset(count: int) -> Dataset:
    """Words of 20 to 29 symbols out of four, with two labels."""
    generator = np.random.default_rng(0)
    offsets = np.concatenate([[0], np.cumsum(generator.integers(20, 30, count))])
    tokens = generator.integers(4, size=offsets[-1])
    return Dataset(tuple("abcd"), ("reject", "accept"), tokens, offsets, generator.integers(2, size=count))


def random_machine(transitions: int) -> Machine:
    """A Mealy machine of ten symbols and four outputs."""
    generator = np.random.default_rng(0)
    shape = (transitions // 10, 10)
    outputs = generator.integers(4, size=shape).tolist()
    return Machine.from_table(generator.integers(shape[0], size=shape), outputs)


def table(
    unit: str,
    counts: tuple[int, ...],
    formats: dict[str, str],
    make: Callable,
    save: Callable,
    load: Callable,
) -> None:
    print(f"| {unit} | Format | File (MB) | Write (s) | Load (s) |\n|--:|---|--:|--:|--:|")
    for count in counts:
        content = make(count)
        for name, suffix in formats.items():
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / f"file{suffix}"
                writing, loading = timed(save, content, path)[0], timed(load, path)[0]
                size = path.stat().st_size / 1e6
            print(f"| {count:,} | {name} | {size:.1f} | {writing:.2f} | {loading:.2f} |", flush=True)
    print()


if __name__ == "__main__":
    table("Sequences", (100_000, 1_000_000), DATA_FORMATS, random_dataset, Dataset.save, load_dataset)
    table("Transitions", (10_000, 100_000), MACHINE_FORMATS, random_machine, write_machine, load_machine)
