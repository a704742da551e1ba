"""What a machine's structure says about how hard it is to learn."""

from dataclasses import dataclass

import numpy as np

from chaomata.errors import SettingError
from chaomata.machines import checks
from chaomata.machines.automaton import KIND_NAMES, Automaton, Kind
from chaomata.machines.minimize import is_sink, minimize
from chaomata.machines.monoid import count_monoid
from chaomata.machines.pairs import HORIZON, Forgetting, forgetting
from chaomata.machines.reset import Reset, find_reset


@dataclass(frozen=True)
class Profile:
    """Sizes of the machine as given, then properties of its minimal complete machine.

    `forgetting_rate` is in [0, 1]. Two copies that start in different states and read the same uniformly
    random symbols still differ after t steps with a probability that decays as (1 - rate)^t: it is 0 if
    some difference lasts for ever, and 1 if the last few symbols settle the state. `still_differ` is that
    probability at t = 50. On a partial Moore or Mealy machine both follow defined transitions only.

    None stands for what the bounded search did not find: whether the machine `resets`, a `reset_word`, or
    a `monoid_size`, which then exceeds `monoid_cap`.
    """

    name: str
    kind: Kind
    states: int
    symbols: int
    outputs: int
    transitions: int
    complete: bool
    minimal_states: int
    sinks: int
    permutation: bool
    permuting_symbols: tuple[str, ...]
    resets: bool | None
    reset_word: tuple[str, ...] | None
    reset_word_is_shortest: bool
    forgetting_rate: float
    still_differ: float
    forgetting_is_exact: bool
    monoid_size: int | None
    monoid_cap: int

    def rows(self) -> list[tuple[str, str]]:
        """The profile in words, as (heading, text)."""
        permuting = checks.listing(self.permuting_symbols) or "none"
        estimated = "" if self.forgetting_is_exact else " (estimated by sampling)"
        return [
            (
                "Machine",
                f"{self.name}, a {'complete' if self.complete else 'partial'} {KIND_NAMES[self.kind]}",
            ),
            ("States", f"{self.states:,}"),
            ("Symbols", f"{self.symbols:,}"),
            ("Outputs", f"{self.outputs:,}"),
            ("Transitions", f"{self.transitions:,}"),
            ("Minimal states", f"{self.minimal_states:,}" + f" (sinks: {self.sinks:,})" * bool(self.sinks)),
            ("Permuting symbols", "all: a permutation machine" if self.permutation else permuting),
            ("Reset word", self._reset_text()),
            ("Forgetting rate", f"{self.forgetting_rate:.3g} per symbol{estimated}"),
            (f"Apart after {HORIZON} symbols", f"{100 * self.still_differ:.3g}% of pairs of start states"),
            (
                "Transition monoid",
                f"{self.monoid_size:,} elements"
                if self.monoid_size
                else f"over {self.monoid_cap:,} elements",
            ),
        ]

    def _reset_text(self) -> str:
        if self.reset_word is None:
            return {
                True: "one exists, but no short one was found",
                False: "none exists",
                None: "none found; the machine is too large to decide",
            }[self.resets]
        word = " ".join(self.reset_word[:40]) + " …" * (len(self.reset_word) > 40) or "the empty word"
        shortest = "a shortest one" if self.reset_word_is_shortest else "a shorter one may exist"
        sink = "; it leads to the sink" if self.sinks else ""
        return f"{word} (length {len(self.reset_word):,}, {shortest}{sink})"

    def __str__(self) -> str:
        return "\n".join(f"{heading:<24}{text}" for heading, text in self.rows())


def profile(machine: Automaton, monoid_cap: int) -> Profile:
    if monoid_cap < 1:
        raise SettingError(f"monoid_cap is {monoid_cap}; it must be at least 1.")
    minimal = minimize(machine)
    table = minimal.transitions
    permutes = (np.sort(table, axis=0) == np.arange(len(table))[:, None]).all(axis=0)
    if permutes.all() and len(table) > 1:
        reset, forgets = Reset(False), Forgetting(0.0, 1.0, exact=True)
    else:
        # Trials never enter the sink of a partial Moore or Mealy machine, so it must not count as forgetting.
        followed = (
            minimal if machine.kind == "dfa" or machine.is_complete else minimize(machine, complete=False)
        )
        reset, forgets = find_reset(table), forgetting(followed.transitions)
    monoid_size, monoid_cap = count_monoid(table, monoid_cap)
    return Profile(
        name=machine.name,
        kind=machine.kind,
        states=machine.n_states,
        symbols=len(machine.symbols),
        outputs=len(machine.outputs),
        transitions=int((machine.transitions >= 0).sum()),
        complete=machine.is_complete,
        minimal_states=minimal.n_states,
        sinks=int(is_sink(table).sum()),
        permutation=bool(permutes.all()),
        permuting_symbols=tuple(machine.symbols[symbol] for symbol in np.flatnonzero(permutes)),
        resets=reset.exists,
        reset_word=None if reset.word is None else tuple(machine.symbols[symbol] for symbol in reset.word),
        reset_word_is_shortest=reset.shortest,
        forgetting_rate=forgets.rate,
        still_differ=forgets.still_differ,
        forgetting_is_exact=forgets.exact,
        monoid_size=monoid_size,
        monoid_cap=monoid_cap,
    )
