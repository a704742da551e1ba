"""What the writers share: a machine as lists of text, and a declaration of what a diagram cannot say."""

import json
import re
from collections.abc import Iterator

from chaomata.machines.automaton import KIND_NAMES, Automaton, Kind
from chaomata.machines.formats.draft import Draft


def state_outputs(machine: Automaton) -> list[str]:
    """The output of each state. Those of a Mealy machine have none."""
    return [] if machine.kind == "mealy" else [machine.outputs[code] for code in machine.emissions.tolist()]


def arcs(machine: Automaton) -> Iterator[tuple[int, str, int, str]]:
    """(source, symbol, target, the output after the step) for each defined transition."""
    emissions = machine.emissions.tolist()
    for source, targets in enumerate(machine.transitions.tolist()):
        for column, target in enumerate(targets):
            if target >= 0:
                code = emissions[source][column] if machine.kind == "mealy" else emissions[target]
                yield source, machine.symbols[column], target, machine.outputs[code]


def declaration(machine: Automaton) -> str:
    """One line that gives the kind, and the symbols and outputs in order, unused ones included."""
    content = json.dumps([machine.kind, machine.symbols, machine.outputs])
    # AALpy takes any line with "label" or "->" for a state or an edge, "--" ends an XML comment, and a DOT
    # string cannot hold a backslash before a quote.
    unsafe = r'l(?=abel)|-(?=[->])|\\[\\"]'
    return re.sub(unsafe, lambda match: f"\\u{ord(match[0][-1]):04x}", content)


def read_declaration(text: str, draft: Draft, attribute: str | None = None) -> Kind | None:
    """Take the symbols and outputs from a `declaration`, if there is one, and return its kind.

    It is the DOT `attribute`, or else in a comment of `text`.
    """
    comment = re.search(r'^\s{0,40}(?://|<!--) chaomata (\["(?:dfa|moore|mealy)",.*)', text, re.MULTILINE)
    if not (found := attribute or (comment and comment[1])):
        return None
    try:
        (kind, symbols, outputs), _ = json.JSONDecoder().raw_decode(found)
        "".join([KIND_NAMES[kind], *symbols, *outputs]).encode()  # Fails unless all are valid text.
    except (ValueError, TypeError, KeyError, RecursionError):
        line = text.count("\n", 0, comment.start(1) if comment else text.find("chaomata")) + 1
        draft.refuse(f"the chaomata {'attribute' if attribute else 'comment'} is damaged. Delete it.", line)
    draft.symbols, draft.outputs = list(symbols), list(outputs)
    draft.names.update(symbols)
    return kind
