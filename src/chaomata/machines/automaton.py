"""The checked names and arrays of a machine, which are all that algorithms, formats and diagrams need."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from chaomata.errors import SettingError
from chaomata.machines import checks

Kind = Literal["dfa", "moore", "mealy"]
KIND_NAMES = {"dfa": "DFA", "moore": "Moore machine", "mealy": "Mealy machine"}
DFA_OUTPUTS = ("reject", "accept")
UNDEFINED = "(undefined)"  # The output of the sink that completes a Moore or Mealy machine.


class Table(NamedTuple):
    """Any machine as two [states, symbols] arrays.

    `label[s, a]` is the index of the output after taking symbol `a` from state `s`. A partial DFA gains a
    rejecting sink as its last state; a partial Moore or Mealy machine has -1 in both arrays.
    `start_label` is the output of the empty word, and -1 for a Mealy machine.
    """

    next_state: NDArray[np.int32]
    label: NDArray[np.int32]
    start: int
    start_label: int


@dataclass(frozen=True, eq=False, repr=False)
class Automaton:
    """The data of a `Machine`, which documents the fields and adds the methods that other modules serve."""

    kind: Kind
    states: tuple[str, ...]
    symbols: tuple[str, ...]
    outputs: tuple[str, ...]
    transitions: NDArray[np.int32]
    emissions: NDArray[np.int32]
    start: int = 0
    name: str = "machine"

    def __post_init__(self) -> None:
        if self.kind not in KIND_NAMES:
            raise SettingError(f"kind is {self.kind!r}; it must be 'dfa', 'moore' or 'mealy'.")
        for field in ("states", "symbols", "outputs"):
            object.__setattr__(self, field, checks.names(field, getattr(self, field)))
        if self.kind == "dfa" and self.outputs != DFA_OUTPUTS:
            raise SettingError(f"A DFA's outputs must be {DFA_OUTPUTS}, not {self.outputs}.")
        shape = (self.n_states, len(self.symbols))
        checks.size(*shape)
        mealy = self.kind == "mealy"
        transitions = checks.indices("transitions", self.transitions, shape, -1, self.n_states)
        emissions = checks.indices(
            "emissions", self.emissions, shape if mealy else shape[:1], -1 if mealy else 0, len(self.outputs)
        )
        if mealy and (unpaired := np.argwhere((transitions < 0) != (emissions < 0))).size:
            state, symbol = unpaired[0]
            raise SettingError(
                f"State {self.states[state]!r} has a next state or an output for symbol "
                f"{self.symbols[symbol]!r}, but not both."
            )
        object.__setattr__(self, "transitions", transitions)
        object.__setattr__(self, "emissions", emissions)
        object.__setattr__(self, "start", int(checks.indices("start", self.start, (), 0, self.n_states)))

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def is_complete(self) -> bool:
        """Whether every state has a transition for every symbol."""
        return bool((self.transitions >= 0).all())

    @cached_property
    def table(self) -> Table:
        """The view that is the same for every kind of machine."""
        if self.kind == "mealy":
            return Table(self.transitions, self.emissions, self.start, -1)
        machine = self.complete() if self.kind == "dfa" else self
        label = np.where(machine.transitions < 0, np.int32(-1), machine.emissions[machine.transitions])
        label.flags.writeable = False
        return Table(machine.transitions, label, self.start, int(self.emissions[self.start]))

    def complete(self) -> Self:
        """The machine with missing transitions led to a new sink, which rejects or outputs `UNDEFINED`."""
        if self.is_complete:
            return self
        sink, taken = "sink", set(self.states)
        while sink in taken:
            sink += "_"
        sink_output = "reject" if self.kind == "dfa" else UNDEFINED
        outputs = tuple(dict.fromkeys([*self.outputs, sink_output]))

        def filled(array: NDArray[np.int32], value: int) -> NDArray[np.int32]:
            return np.insert(np.where(array < 0, value, array), len(array), value, axis=0)

        return replace(
            self,
            states=(*self.states, sink),
            outputs=outputs,
            transitions=filled(self.transitions, self.n_states),
            emissions=filled(self.emissions, outputs.index(sink_output)),
        )


AnyAutomaton = TypeVar("AnyAutomaton", bound=Automaton)
