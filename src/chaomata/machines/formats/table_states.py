"""What the cells of a CSV file say about states: which starts, which accept and what they output."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from chaomata.csv_text import restore
from chaomata.machines.formats.draft import Draft

ROLE_OF_COLUMN = {
    name: role
    for role, names in {
        "state": "state from source src current currentstate presentstate fromstate sourcestate",
        "input": "input symbol action event letter read trigger inputsymbol",
        "next": "next to target dst dest destination nextstate newstate tostate targetstate destinationstate",
        "output": "output out outputsymbol",
        "state_output": "stateoutput",
        "accepting": "accepting accept final isaccepting isfinal",
        "start": "start initial isstart isinitial",
        "notes": "note notes comment comments remark remarks description meaning explanation memo",
        "guard": "guard condition",
        "probabilistic machine": "probability prob weight",
        "pushdown automaton": "push pop stack",
    }.items()
    for name in names.split()
}
_FLAGS = dict.fromkeys(["yes", "y", "true", "1", "x", "*", "accept"], True)
_FLAGS |= dict.fromkeys(["no", "n", "false", "0", "reject"], False)
_MARKS = re.compile(r"((?:(?:->|[>→*@])\s*){0,2})(.+)", re.DOTALL)


def unmarked(cell: str) -> str:
    """The name of the state in a cell that may begin with marks."""
    return parts[2] if (parts := _MARKS.fullmatch(restore(cell))) else ""


@dataclass
class States:
    """Collects facts about states, which a file may repeat on many rows but not contradict."""

    draft: Draft
    marks: bool
    """Whether ">" or "→" before a name marks the start, and "*" or "@" an accepting state."""
    declared: dict[str, int] = field(default_factory=dict)
    facts: dict[str, dict[str, tuple[str | bool, int]]] = field(default_factory=dict)

    def describe(
        self,
        cell: str,
        line: int,
        record: Mapping[str | None, str] | Mapping[str, str],
        *,
        declares: bool = True,
        once: bool = False,
    ) -> str:
        """Note what a row says of the state in `cell`, and return its name."""
        parts = _MARKS.fullmatch(restore(cell)) or self.draft.refuse("the row names no state.", line)
        marks, name = parts.groups() if self.marks else ("", parts[0])
        if not self.marks and parts[1].strip() == "*" and "accepting" not in record:
            self.draft.doubt(f"if {name!r} is marked as accepting, give an accepting column instead.", line)
        if once and name in self.declared:
            self.draft.refuse(
                f"duplicate state {name!r}, first declared on line {self.declared[name]}.", line
            )
        if declares or marks:
            self.declared.setdefault(name, line)
        if ">" in marks or "→" in marks:
            self._note("start", name, True, line)
        if "*" in marks or "@" in marks:
            self._note("accepting", name, True, line)
        for fact in ("start", "accepting", "state_output"):
            if fact in record:
                self.facts.setdefault(fact, {})
            if not (value := record.get(fact)):
                continue
            if fact != "state_output" and value.lower() not in _FLAGS:
                self.draft.refuse(f"the {fact} column holds {value!r}; write yes or no.", line)
            self._note(fact, name, restore(value) if fact == "state_output" else _FLAGS[value.lower()], line)
        return name

    def declare(self, mealy: bool) -> None:
        """Hand the states to the draft. With no outputs of any kind, each state is its own output."""
        draft = self.draft
        if mealy + ("accepting" in self.facts) + ("state_output" in self.facts) > 1:
            draft.refuse("give only one of accepting states, outputs of states and outputs of transitions.")
        draft.kind = "mealy" if mealy else "dfa" if "accepting" in self.facts else "moore"
        if draft.kind == "moore" and "state_output" not in self.facts:
            draft.outputs = list(self.declared)
        for name, line in self.declared.items():
            output = None
            if draft.kind == "dfa":
                output = "accept" if self._value("accepting", name) else "reject"
            elif "state_output" not in self.facts:
                output = name
            elif (given := self._value("state_output", name)) is not None:
                output = str(given)
            draft.add_state(name, line, output)
            if self._value("start", name):
                draft.mark_start(name, line)

    def _value(self, fact: str, name: str) -> str | bool | None:
        return self.facts.get(fact, {}).get(name, (None,))[0]

    def _note(self, fact: str, name: str, value: str | bool, line: int) -> None:
        first, first_line = self.facts.setdefault(fact, {}).setdefault(name, (value, line))
        if first != value:
            cause = f"duplicate state {name!r}: its {fact} cell contradicts line {first_line}."
            self.draft.refuse(cause, line)
