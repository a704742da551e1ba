"""The catalog's machines, apart from the groups. Each checks its size before it builds anything."""

import string

import numpy as np

from chaomata.errors import SettingError
from chaomata.machines import checks
from chaomata.machines.build import explore
from chaomata.machines.machine import Machine

MODULUS = 5  # Of cycle_navigation and modular_arithmetic, as in the Chomsky hierarchy benchmark.

# Next states on 0 and on 1, and the accepting states.
TOMITA = {
    1: ([[1, 0], [1, 1]], [0]),
    2: ([[2, 1], [0, 2], [2, 2]], [0]),
    3: ([[0, 1], [2, 0], [3, 4], [2, 3], [4, 4]], [0, 1, 3]),
    4: ([[1, 0], [2, 0], [3, 0], [3, 3]], [0, 1, 2]),
    5: ([[1, 3], [0, 2], [3, 1], [2, 0]], [0]),
    6: ([[2, 1], [0, 2], [1, 0]], [0]),
    7: ([[0, 1], [2, 1], [2, 3], [4, 3], [4, 4]], [0, 1, 2, 3]),
}


def cerny(n: int) -> Machine:
    checks.size(n, 2)
    states = np.arange(n)
    return Machine.from_table(np.column_stack([(states + 1) % n, np.maximum(states, 1)]), symbols="ab")


def ring(n: int) -> Machine:
    checks.size(n, 2)
    return Machine.from_table(np.add.outer(np.arange(n), [1, -1]) % n, symbols="ab")


def clock(n: int) -> Machine:
    checks.size(n, 1)
    return Machine.from_table(np.add.outer(np.arange(n), [1]) % n, symbols=["tick"])


def parity_check() -> Machine:
    return Machine.from_table([[0, 1], [1, 0]])


def even_pairs() -> Machine:
    """The count of 01 and 10 is odd exactly when the first and last symbols differ; they are the state."""
    return Machine.from_function(
        lambda ends, bit: bit + bit if ends == "start" else ends[0] + bit,
        "start",
        "01",
        output=lambda ends: int(ends in ("01", "10")),
    )


def cycle_navigation() -> Machine:
    moves = [-1, 0, 1]
    return Machine.from_table(np.add.outer(np.arange(MODULUS), moves) % MODULUS, symbols=moves)


def modular_arithmetic() -> Machine:
    """The state is (sum of the finished terms, the open term, the operator that awaits a digit)."""

    def step(state: tuple[int, int, str], symbol: str) -> tuple[int, int, str] | None:
        total, term, operator = state
        if symbol.isdigit() != bool(operator):
            return None
        if not operator:
            return total, term, symbol
        if operator == "*":
            return total, term * int(symbol) % MODULUS, ""
        return (total + term) % MODULUS, int(operator + symbol) % MODULUS, ""

    symbols = [*map(str, range(MODULUS)), "+", "-", "*"]
    states, table = explore(step, (0, 0, "+"), symbols)
    return Machine.from_table(
        table,
        [(total + term) % MODULUS for total, term, _ in states],
        symbols=symbols,
        states=[f"{total}+{term}{operator}" for total, term, operator in states],
    ).minimize(complete=False)


def tomita(n: int) -> Machine:
    if n not in TOMITA:
        raise SettingError("The Tomita grammars are tomita:1 to tomita:7.")
    table, accepting = TOMITA[n]
    return Machine.from_table(table, accepting=accepting)


def flip_flop(bits: int) -> Machine:
    checks.size(2 ** min(bits, 64), 2 * bits + 1)
    states = np.arange(2**bits)
    columns = {"hold": states}
    for bit in range(bits):
        mask = 1 << (bits - 1 - bit)  # Bit 0 is the leftmost in a state's name.
        columns |= {f"set{bit}": states | mask, f"reset{bit}": states & ~mask}
    names = [f"{state:0{bits}b}" for state in range(2**bits)]
    return Machine.from_table(np.column_stack(list(columns.values())), symbols=columns, states=names)


def dyck(kinds: int, depth: int) -> Machine:
    """The state is the stack, numbered as in a heap: pushing bracket i takes s to s × kinds + i + 1."""
    n_states = depth + 1 if kinds == 1 else (kinds ** (min(depth, 64) + 1) - 1) // (kinds - 1)
    checks.size(n_states, 2 * kinds)
    symbols = list("()[]{}<>"[: 2 * kinds]) if kinds <= 4 else [f"{b}{i}" for i in range(kinds) for b in "()"]
    stacks = np.arange(1, n_states)
    below, top = np.divmod(stacks - 1, kinds)
    table = np.full((n_states, 2 * kinds), -1)
    table[below, 2 * top] = stacks
    table[stacks, 2 * top + 1] = below
    if kinds == 1:
        return Machine.from_table(table, accepting=[0], symbols=symbols)  # Named by their depth.
    names = [""]
    for stack, bracket in zip(below.tolist(), top.tolist(), strict=True):
        names.append(names[stack] + symbols[2 * bracket])
    return Machine.from_table(table, accepting=[0], symbols=symbols, states=["empty", *names[1:]])


def random(n_states: int, n_symbols: int, seed: int) -> Machine:
    """Uniform transitions, over a random spanning tree that makes every state reachable."""
    checks.size(n_states, n_symbols)
    # NumPy promises that RandomState's stream never changes, so a name means one machine for good.
    generator = np.random.RandomState(np.random.MT19937(seed))
    table = generator.randint(n_states, size=n_states * n_symbols, dtype=np.int32)
    free = list(range(n_symbols))
    for state, draw in enumerate(generator.random_sample(n_states - 1).tolist(), start=1):
        chosen = int(draw * len(free))
        table[free[chosen]] = state
        free[chosen] = free[-1]
        free[-1:] = range(state * n_symbols, (state + 1) * n_symbols)
    symbols = string.ascii_lowercase[:n_symbols] if n_symbols <= 26 else None
    return Machine.from_table(table.reshape(n_states, n_symbols), symbols=symbols)
