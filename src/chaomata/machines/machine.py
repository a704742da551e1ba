"""One type for DFAs, Moore machines and Mealy machines, complete or partial."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from chaomata import limits
from chaomata.errors import LimitError, SettingError, suggestion
from chaomata.files import PathLike
from chaomata.machines import build, checks, diagram
from chaomata.machines.automaton import DFA_OUTPUTS, KIND_NAMES, Automaton, Table
from chaomata.machines.equivalence import distinguishing_word
from chaomata.machines.formats import write_machine
from chaomata.machines.minimize import minimize
from chaomata.machines.words import encode

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from chaomata.machines.profile import Profile

__all__ = ["DFA_OUTPUTS", "KIND_NAMES", "Machine", "Table"]


@dataclass(frozen=True, eq=False, repr=False)
class Machine(Automaton):
    """A deterministic finite machine.

    `transitions[s, a]` is the state that symbol `a` leads to from state `s`, or -1 if that is undefined.
    `emissions` indexes `outputs`: [states] for a DFA or a Moore machine, and [states, symbols] for a Mealy
    machine, with -1 where the transition is undefined. A DFA's outputs are ("reject", "accept").
    """

    @classmethod
    def from_table(
        cls,
        transitions: ArrayLike,
        outputs: Sequence[Any] | None = None,
        *,
        accepting: Iterable[int] | None = None,
        symbols: Iterable[object] | None = None,
        states: Iterable[object] | None = None,
        start: int = 0,
        name: str = "machine",
    ) -> Machine:
        """A machine from a [states, symbols] table of next-state indices, with -1 for undefined.

        `outputs` holds a label for each state (Moore) or each transition (Mealy); `accepting` lists state
        indices (DFA). With neither, the state is the output.
        """
        return build.from_table(cls, transitions, outputs, accepting, symbols, states, start, name)

    @classmethod
    def from_dict(
        cls,
        transitions: Mapping[Any, Mapping[Any, Any]],
        outputs: Mapping[Any, Any] | None = None,
        *,
        accepting: Iterable[Hashable] | None = None,
        start: Hashable | None = None,
        name: str = "machine",
    ) -> Machine:
        """A machine from `{state: {symbol: next_state}}`; it starts in the first state by default.

        `outputs` is `{state: label}` (Moore) or `{state: {symbol: label}}` (Mealy); `accepting` lists
        states (DFA). With neither, the state is the output.
        """
        return build.from_dict(cls, transitions, outputs, accepting, start, name)

    @classmethod
    def from_function(
        cls,
        step: Callable[[Any, Any], Hashable | None],
        start: Hashable,
        symbols: Iterable[Any],
        *,
        output: Callable[[Any], object] | None = None,
        transition_output: Callable[[Any, Any], object] | None = None,
        accepting: Callable[[Any], object] | None = None,
        name: str = "machine",
    ) -> Machine:
        """The machine of the states that `step(state, symbol)` reaches from `start`; None is undefined.

        Give `output(state)` (Moore), `transition_output(state, symbol)` (Mealy) or `accepting(state)`
        (DFA). With none of them, the state is the output.
        """
        return build.from_function(cls, step, start, symbols, output, transition_output, accepting, name)

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 digest of everything but the name."""
        digest = hashlib.sha256(
            json.dumps([self.kind, self.states, self.symbols, self.outputs, self.start]).encode()
        )
        digest.update(self.transitions.astype("<i4").tobytes() + self.emissions.astype("<i4").tobytes())
        return digest.hexdigest()

    @cached_property
    def _symbol_index(self) -> dict[str, int]:
        return {symbol: index for index, symbol in enumerate(self.symbols)}

    def encode(self, word: Iterable[object]) -> list[int]:
        """The symbol indices of a word."""
        return encode(word, self._symbol_index, self.name)

    def output(self, word: Iterable[object]) -> str:
        """The label after the last symbol. A missing transition of a DFA rejects."""
        next_state, labels, state, label = self.table
        for position, symbol in enumerate(self.encode(word), start=1):
            if next_state[state, symbol] < 0:
                raise SettingError(
                    f"The output of {self.name} is undefined: state {self.states[state]!r} has no "
                    f"transition for {self.symbols[symbol]!r}, symbol {position} of the word."
                )
            state, label = next_state[state, symbol], labels[state, symbol]
        if label < 0:
            raise SettingError("A Mealy machine has no output for the empty word.")
        return self.outputs[label]

    def starting_at(self, state: str) -> Machine:
        """The same machine with another start state."""
        if (state := str(state)) not in self.states:
            raise SettingError(
                f"{self.name} has no state {state!r} to start in; its states are "
                f"{checks.listing(self.states)}.{suggestion(state, self.states[:1000])}"
            )
        return replace(self, start=self.states.index(state))

    def minimize(self, complete: bool = True) -> Machine:
        """The smallest complete machine of this kind that behaves the same.

        With `complete=False`, a partial machine gains no sink: what was undefined stays undefined.
        """
        return minimize(self, complete)

    def distinguishing_word(self, other: Machine) -> tuple[str, ...] | None:
        """A shortest word on which the machines' outputs differ, or None. The empty word is `()`."""
        return distinguishing_word(self, other)

    def equivalent(self, other: Machine) -> bool:
        """Whether the machines give the same output on every word."""
        return self.distinguishing_word(other) is None

    def profile(self, monoid_cap: int = limits.MONOID_ELEMENTS) -> Profile:
        """The sizes and the algebraic properties that bear on how hard the machine is to learn."""
        from chaomata.machines.profile import profile  # SciPy is slow to import.

        return profile(self, monoid_cap)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the machine (.dot, .jff, .att, .csv) or its diagram (.svg, .png, .pdf), by the suffix."""
        if Path(path).suffix.lower() in diagram.SUFFIXES:
            diagram.save_diagram(self, path, overwrite=overwrite)
        else:
            write_machine(self, path, overwrite=overwrite)

    def draw(self, ax: Axes | None = None) -> Axes:
        """Draw the state diagram on Matplotlib axes, or on a new pyplot figure."""
        return diagram.draw(self, ax)

    def __repr__(self) -> str:
        partial = "" if self.is_complete else "partial "
        sizes = f"states={self.n_states}, symbols={len(self.symbols)}, outputs={len(self.outputs)}"
        return f"<{partial}{KIND_NAMES[self.kind]} {self.name!r}: {sizes}>"

    def _repr_svg_(self) -> str | None:
        try:
            return diagram.diagram_svg(self)
        except LimitError:
            return None  # Jupyter then shows the one-line summary.

    def __reduce__(self) -> tuple[type[Machine], tuple[Any, ...]]:
        # Through the constructor, so that a copy's arrays are read-only too and caches stay behind.
        return type(self), tuple(getattr(self, field.name) for field in fields(self))
