"""Machines from tables, dicts and step functions. `Machine.from_*` documents the arguments."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chaomata.errors import LimitError, SettingError
from chaomata.machines import checks
from chaomata.machines.automaton import DFA_OUTPUTS, AnyAutomaton, Kind


def from_table(
    cls: type[AnyAutomaton],
    transitions: ArrayLike,
    outputs: Sequence[Any] | None,
    accepting: Iterable[int] | None,
    symbols: Iterable[object] | None,
    states: Iterable[object] | None,
    start: int,
    name: str,
) -> AnyAutomaton:
    table = checks.integers("transitions", transitions)
    if table.ndim != 2:
        raise SettingError(f"transitions has shape {table.shape}; it must be [states, symbols].")
    if outputs is not None and accepting is not None:
        raise SettingError("Give outputs or accepting, not both.")
    checks.size(*table.shape)
    state_names = checks.names("states", range(len(table)) if states is None else states)
    symbol_names = checks.names("symbols", range(table.shape[1]) if symbols is None else symbols)
    kind: Kind = "moore"
    labels: tuple[str, ...]
    emissions: NDArray[np.int32]
    if accepting is not None:
        kind, labels, emissions = "dfa", DFA_OUTPUTS, np.zeros(len(table), np.int32)
        chosen = list(accepting)
        if any(isinstance(state, bool | np.bool_) for state in chosen):
            raise SettingError("accepting lists the indices of states, not True or False for each.")
        emissions[checks.indices("accepting", chosen, (len(chosen),), 0, len(table))] = 1
    elif outputs is None:
        labels, emissions = state_names, np.arange(len(table), dtype=np.int32)
    else:
        given = np.array(outputs, dtype=object)
        if given.shape not in (table.shape, table.shape[:1]):
            raise SettingError(
                f"outputs has shape {given.shape}; give a label for each state {table.shape[:1]} "
                f"or for each transition {table.shape}."
            )
        kind = "mealy" if given.ndim == 2 else "moore"
        used = table >= 0 if kind == "mealy" else np.ones(len(table), bool)
        if len(missing := np.argwhere(used & np.equal(given, np.array(None)))):
            state, *symbol = missing[0]
            for_symbol = f" for symbol {symbol_names[symbol[0]]!r}" if symbol else ""
            raise SettingError(f"State {state_names[state]!r} has no output{for_symbol}.")
        texts = [str(label) for label in given[used]]
        # Shorter first puts numbers in their order: 9 before 10.
        labels = tuple(sorted(set(texts), key=lambda text: (len(text), text)))
        index = {label: number for number, label in enumerate(labels)}
        emissions = np.full(given.shape, -1, np.int32)
        emissions[used] = [index[text] for text in texts]
    table = checks.indices("transitions", table, (len(state_names), len(symbol_names)), -1, len(table))
    return cls(kind, state_names, symbol_names, labels, table, emissions, start, name)


def from_dict(
    cls: type[AnyAutomaton],
    transitions: Mapping[Any, Mapping[Any, Any]],
    outputs: Mapping[Any, Any] | None,
    accepting: Iterable[Hashable] | None,
    start: Hashable | None,
    name: str,
) -> AnyAutomaton:
    if not isinstance(transitions, Mapping) or not all(
        isinstance(row, Mapping) for row in transitions.values()
    ):
        raise SettingError("transitions must have the form {state: {symbol: next_state}}.")
    index = {state: number for number, state in enumerate(transitions)}
    symbols = list(dict.fromkeys(symbol for row in transitions.values() for symbol in row))
    checks.names("states", index)
    checks.size(len(index), len(symbols))

    def find(state: object, role: str) -> int:
        try:
            return index[state]
        except (KeyError, TypeError):
            raise SettingError(f"{role} is {state!r}, which is not a key of transitions.") from None

    table = [
        [
            find(row[symbol], f"The next state of {state!r} on {symbol!r}") if symbol in row else -1
            for symbol in symbols
        ]
        for state, row in transitions.items()
    ]
    labels: list[Any] | None = None
    if outputs is not None:
        if not isinstance(outputs, Mapping):
            raise SettingError("outputs must have the form {state: label} or {state: {symbol: label}}.")
        for state in outputs:
            find(state, "A state in outputs")
        if outputs and all(isinstance(row, Mapping) for row in outputs.values()):
            labels = [[_text(outputs.get(state, {}).get(symbol)) for symbol in symbols] for state in index]
        else:
            labels = [_text(outputs.get(state)) for state in index]
    chosen = None if accepting is None else [find(state, "An accepting state") for state in accepting]
    return from_table(
        cls, table, labels, chosen, symbols, index, 0 if start is None else find(start, "start"), name
    )


def from_function(
    cls: type[AnyAutomaton],
    step: Callable[[Any, Any], Hashable | None],
    start: Hashable,
    symbols: Iterable[Any],
    output: Callable[[Any], object] | None,
    transition_output: Callable[[Any, Any], object] | None,
    accepting: Callable[[Any], object] | None,
    name: str,
) -> AnyAutomaton:
    if sum(given is not None for given in (output, transition_output, accepting)) > 1:
        raise SettingError("Give only one of output, transition_output and accepting.")
    symbols = list(symbols)
    states, table = explore(step, start, symbols)
    labels: list[Any] | None = None
    if output is not None:
        labels = [_text(output(state)) for state in states]
    elif transition_output is not None:
        labels = [
            [
                None if target < 0 else _text(transition_output(state, symbol))
                for symbol, target in zip(symbols, row, strict=True)
            ]
            for state, row in zip(states, table, strict=True)
        ]
    chosen = None if accepting is None else [i for i, state in enumerate(states) if accepting(state)]
    return from_table(cls, table, labels, chosen, symbols, states, 0, name)


def explore(
    step: Callable[[Any, Any], Hashable | None], start: Hashable, symbols: Sequence[Any]
) -> tuple[list[Any], list[list[int]]]:
    """The states that `step` reaches, in breadth-first order, and the table of their indices."""
    states: list[Any] = []
    index: dict[Hashable, int] = {}

    def number(state: Hashable) -> int:
        try:
            found = index.setdefault(state, len(states))
        except TypeError:
            raise SettingError(f"The state {state!r} is not hashable. Use tuples, not lists.") from None
        if found == len(states):
            states.append(state)
        return found

    number(start)
    table = []
    for state in states:  # The list grows as it is read.
        table.append(
            [-1 if (target := step(state, symbol)) is None else number(target) for symbol in symbols]
        )
        try:
            checks.size(len(states), len(symbols))
        except LimitError as error:
            raise LimitError(f"The step function keeps reaching new states. {error}") from None
    return states, table


def _text(label: object) -> str | None:
    """A label as text, so that a tuple is not taken for a row of a table."""
    return None if label is None else str(label)
