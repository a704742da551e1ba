"""What the benchmarks share."""

import os
import time
import timeit


def on_one_core():
    """Call before importing a library that sizes its thread pool by the cores that it may use."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def timed(call, *arguments, **keywords):
    """The seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = call(*arguments, **keywords)
    return time.perf_counter() - start, result


def best_seconds(call, repeats=3):
    return min(timeit.repeat(call, number=1, repeat=repeats))


def print_table(header, rows):
    """Print Markdown, each row as soon as it is measured."""

    def line(cells):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)

    line(header)
    line(["---"] * len(header))
    for row in rows:
        line(row)
    print()
