"""A machine as a file describes it, and the checks that every format shares."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np

from chaomata import literal
from chaomata.errors import FileError, SettingError, suggestion
from chaomata.label_text import natural_order
from chaomata.machines import checks
from chaomata.machines.automaton import DFA_OUTPUTS, AnyAutomaton, Automaton, Kind
from chaomata.machines.formats import notation

EMPTY_MOVES = ("", "ε", "ϵ", "λ", "<eps>", "<epsilon>")


class State(NamedTuple):
    name: str
    output: str | None
    line: int


class Transition(NamedTuple):
    source: str
    symbol: str
    target: str
    output: str | None
    line: int


@dataclass
class Draft:
    """What a reader has found so far. States are keyed by the identifier that transitions use."""

    path: Path
    start: str | None = None
    """The start state that the user names, in place of any that the file marks."""
    literal: bool = False
    """Whether to take the file as it stands, because the user says so or Chaomata wrote it."""
    kind: Kind = "dfa"
    symbols: list[str] = field(default_factory=list)
    """Symbols that the file lists, in its order. Others follow them, sorted."""
    names: set[str] = field(default_factory=set)
    """Symbols that are known to be plain names, whatever notation they resemble."""
    outputs: list[str] = field(default_factory=list)
    states: dict[str, State] = field(default_factory=dict)
    transitions: list[Transition] = field(default_factory=list)
    starts: dict[str, int] = field(default_factory=dict)

    def refuse(self, cause: str, line: int | None = None) -> NoReturn:
        raise FileError(f"{self.path}{f', line {line}' if line else ''}: {cause}")

    def doubt(self, cause: str, line: int | None = None) -> None:
        """Refuse what probably means something else than it would be read as, unless `literal`."""
        if not self.literal:
            self.refuse(f"{cause} {literal.advice(self.path)}", line)

    def check_notation(self, table: Iterable[notation.Notation], labels: notation.Labels) -> None:
        if not self.literal and (found := notation.find(table, labels, self.names)):
            self.doubt(*found)

    def check_symbols(self) -> None:
        if not self.literal:
            uses = [(move.source, move.symbol, move.line) for move in self.transitions]
            models = () if self.kind == "mealy" else notation.OTHER_MODELS
            self.check_notation(models + notation.SETS_OF_SYMBOLS, notation.Labels(uses, self.kind == "dfa"))

    def add_state(self, key: str, line: int, output: str | None = None, name: str | None = None) -> None:
        """Declare a state. A DFA's `output` is "accept" or, by default, "reject"."""
        if key in self.states:
            self.refuse(f"duplicate state {key!r}, first declared on line {self.states[key].line}.", line)
        self.states[key] = State(key if name is None else name, output, line)

    def add_transition(
        self, source: str, symbol: str, target: str, line: int, output: str | None = None
    ) -> None:
        self.transitions.append(Transition(source, symbol, target, output, line))

    def mark_start(self, key: str, line: int) -> None:
        self.starts.setdefault(key, line)

    def refuse_empty_move(self, state: str, line: int) -> NoReturn:
        self.refuse(f"non-deterministic: state {state} has a transition that reads no input (epsilon).", line)

    def build(self, cls: type[AnyAutomaton]) -> AnyAutomaton:
        """The machine, if the draft is a deterministic one."""
        if not self.transitions and not self.symbols:
            self.refuse("there are no transitions, so this is not a state machine.")
        self.check_symbols()
        symbols = _listed_first(self.symbols, [transition.symbol for transition in self.transitions])
        checks.size(len(self.states), len(symbols))
        names = self._names()
        moves = self._moves(names)
        row = {key: index for index, key in enumerate(self.states)}
        column = {symbol: index for index, symbol in enumerate(symbols)}
        cells = [row[move.source] for move in moves], [column[move.symbol] for move in moves]
        transitions = np.full((len(row), len(symbols)), -1, np.int32)
        transitions[cells] = [row[move.target] for move in moves]

        emitted = self._emitted(moves)
        outputs = DFA_OUTPUTS if self.kind == "dfa" else _listed_first(self.outputs, emitted)
        code = {output: index for index, output in enumerate(outputs)}
        emissions = np.array([code[output] for output in emitted], np.int32)
        if self.kind == "mealy":
            by_transition = np.full_like(transitions, -1)
            by_transition[cells] = emissions
            emissions = by_transition
        first = row[self._start(names)]
        try:
            machine = cls(
                self.kind,
                tuple(names.values()),
                symbols,
                outputs,
                transitions,
                emissions,
                first,
                self.path.stem,
            )
        except SettingError as error:
            self.refuse(str(error))
        if not self.literal and (cause := _why_constant(machine, any_start=self.start is not None)):
            self.doubt(f"{cause}, so every word has the same output.")
        return machine

    def _names(self) -> dict[str, str]:
        """Each state's name: its caption, unless captions fail to tell the states apart."""
        captions = {key: state.name for key, state in self.states.items()}
        if all(captions.values()) and len(set(captions.values())) == len(captions):
            return captions
        return {key: key for key in self.states}

    def _moves(self, names: dict[str, str]) -> list[Transition]:
        """The transitions without exact repeats."""
        seen: dict[tuple[str, str], Transition] = {}
        for move in self.transitions:
            for key in (move.source, move.target):
                if key not in names:
                    self.refuse(f"dangling transition: the state {key!r} is not declared.", move.line)
            first = seen.setdefault((move.source, move.symbol), move)
            if (first.target, first.output) != (move.target, move.output):
                self.refuse(
                    f"non-deterministic: state {names[move.source]}, input {move.symbol} has another "
                    f"transition on line {first.line}.",
                    move.line,
                )
        return list(seen.values())

    def _emitted(self, moves: list[Transition]) -> list[str]:
        """The output of each transition of a Mealy machine, or else of each state."""
        if self.kind == "dfa":
            return [state.output or "reject" for state in self.states.values()]
        emitted = []
        emitters: list[State] | list[Transition] = (
            moves if self.kind == "mealy" else list(self.states.values())
        )
        for emitter in emitters:
            if emitter.output is None:
                what = f"state {emitter.name!r}" if isinstance(emitter, State) else "transition"
                self.refuse(
                    f"the {what} has no output, which a {self.kind.title()} machine needs.", emitter.line
                )
            emitted.append(emitter.output)
        return emitted

    def _start(self, names: dict[str, str]) -> str:
        if (name := self.start) is not None:
            keys = {key: key for key in names} | {name: key for key, name in names.items()}
            if name not in keys:
                self.refuse(f"the start state {name!r} is not a state.{suggestion(name, keys)}")
            return keys[name]
        if not self.starts:
            first = next(iter(names.values()), "NAME")
            self.refuse(f"no start state is marked. Name one, as in --start {first} or start={first!r}.")
        (key, line), *others = self.starts.items()
        if others:
            cause = f"{key!r} and {others[0][0]!r} are both start states."
            self.refuse(f"non-deterministic, or several machines in one file: {cause}", others[0][1])
        if key not in names:
            self.refuse(f"the start state {key!r} is not declared.", line)
        return key


def _why_constant(machine: Automaton, any_start: bool) -> str | None:
    """Nobody gives several states to a constant, so the file says something that was not read."""
    next_state, label, start, start_label = machine.table
    if machine.n_states == 1:
        return None
    if machine.kind == "dfa" and not machine.emissions.any():
        return "no state accepts and no outputs are marked"
    seen, reached = {start_label, -1}, {start, -1}
    pending = list(range(machine.n_states)) if any_start else [start]
    if any_start and machine.kind != "mealy":
        seen.update(machine.emissions.tolist())
    while pending and len(seen) < 3:
        state = pending.pop()
        seen.update(label[state].tolist())
        pending += (new := set(next_state[state].tolist()) - reached)
        reached |= new
    if len(seen) > 2:
        return None
    if len(np.unique(machine.emissions[machine.emissions >= 0])) > 1:
        return f"no other output can be reached from the start state {machine.states[start]!r}"
    return "every state accepts" if machine.kind == "dfa" else "the machine has only one output"


def _listed_first(listed: list[str], used: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*listed, *natural_order(used)]))
