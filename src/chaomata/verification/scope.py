"""Which words a verdict is about."""

from dataclasses import replace

import numpy as np

from chaomata.machines import checks
from chaomata.machines.machine import Machine
from chaomata.models.model import Model, answer


def _lacking(model: Model, machine: Machine) -> list[str]:
    if machine.kind != "dfa" or model.origin.unnamed:
        return []
    own = set(machine.symbols)
    return [symbol for symbol in model.alphabet if symbol not in own]


def over_alphabet(model: Model, machine: Machine) -> Machine:
    """A DFA rejects the model's symbols that it lacks, as it does any missing transition."""
    if not (lacking := _lacking(model, machine)):
        return machine
    transitions = np.pad(machine.transitions, ((0, 0), (0, len(lacking))), constant_values=-1)
    return replace(machine, symbols=(*machine.symbols, *lacking), transitions=transitions)


def claim(machine: Machine) -> str:
    """The words that a proof covers."""
    return "every non-empty word" + " on which the machine is defined" * bool(
        machine.table.next_state.min() < 0
    )


def remarks(model: Model, machine: Machine) -> tuple[str, ...]:
    """What was assumed of the model, and what a verdict leaves out."""
    notes, lacking = list(model.origin.notes), _lacking(model, machine)
    if model.origin.is_stale and model.origin.is_stale():
        notes.append("This is about the weights that from_torch was given. The module's have changed since.")
    if model.prefix:
        notes.append(f"Every word comes after the prefix {checks.listing(model.prefix)}.")
    if lacking:
        notes.append(f"The DFA has no symbol {checks.listing(lacking)}, so it rejects every word with one.")
    checked = {*machine.symbols, *lacking, *model.prefix}
    if unchecked := [symbol for symbol in model.symbols if symbol not in checked]:
        notes.append(
            f"Words that hold {checks.listing(unchecked)} were not checked: the machine has no such symbol."
        )
    if machine.table.start_label >= 0:
        given, expected = answer(model, model.encode(())), machine.output(())
        if given not in (None, expected):
            notes.append(
                f"The empty word is not covered, and is answered wrongly: {given!r} for {expected!r}."
            )
    return tuple(notes)
