"""OpenFst's text format: arcs "source target input [output [weight]]" and final states "state [weight]".

The first line begins with the start state.
"""

import re

from chaomata.label_text import escape, unescape
from chaomata.machines.formats.draft import Draft
from chaomata.machines.formats.writing import arcs, state_outputs
from chaomata.machines.machine import Machine

_EPSILONS = ("<eps>", "<epsilon>", "@0@", "@_EPSILON_SYMBOL_@", "ε")
_NO_WEIGHT = re.compile(r"-?0(\.0*)?")
_FRACTION = re.compile(r"-?\d+\.\d+")

Line = tuple[int, list[str]]


def read(text: str, draft: Draft) -> None:
    lines = [(number, fields) for number, line in enumerate(text.splitlines(), 1) if (fields := line.split())]
    for number, fields in lines:
        _check(fields, number, draft)
    moves = [line for line in lines if len(line[1]) > 2]
    endings = {fields[0]: fields[1:] != ["Infinity"] for _, fields in lines if len(fields) <= 2}
    for number, fields in moves:
        if (len(fields) == 3) != (len(moves[0][1]) == 3):
            draft.refuse("some arcs have an output and some have none. Is the file cut short?", number)

    outputs: dict[str, str] = {}
    if _is_moore(lines):
        draft.kind, outputs = "moore", _outputs_on_entry(moves, draft)
        draft.mark_start(lines[0][1][1], lines[0][0])
        lines, moves = lines[1:], moves[1:]
    else:
        draft.kind = "dfa" if all(fields[3:4] in ([], fields[2:3]) for _, fields in moves) else "mealy"
        draft.mark_start(lines[0][1][0], lines[0][0])
    if draft.kind == "dfa" and not endings:
        draft.refuse("no final state is listed. Is the file cut short?")

    first_lines = {fields[0]: number for number, fields in reversed(lines)}
    for key in sorted(first_lines, key=lambda key: (len(key), key)):
        if draft.kind == "dfa":
            outputs[key] = "accept" if endings.get(key) else "reject"
        elif endings and not endings.get(key):
            cause = f"state {key} is not final, but a transducer is a Mealy machine only if all states are."
            draft.refuse(cause, first_lines[key])
        draft.add_state(key, first_lines[key], outputs.get(key, outputs.get(next(iter(draft.starts)))))
    for number, (source, target, symbol, *rest) in moves:
        if symbol in _EPSILONS:
            draft.refuse_empty_move(source, number)
        output = _output(rest[0]) if draft.kind == "mealy" else None
        draft.add_transition(source, unescape(symbol), target, number, output)


def write(machine: Machine) -> str:
    """A DFA as an identity transducer; a Moore machine with a first arc that emits the start's output."""
    lines: dict[int, list[str]] = {machine.start: []} | {state: [] for state in range(len(machine.states))}
    steps = list(arcs(machine))
    # A Mealy machine that echoes its input would read as an acceptor, unless the copy is spelled otherwise.
    echoes = machine.kind == "mealy" and all(symbol == output for _, symbol, _, output in steps)
    for source, symbol, target, output in steps:
        written = _field(symbol if machine.kind == "dfa" else output, disguise=echoes)
        lines[source].append(f"{source}\t{target}\t{_field(symbol)}\t{written}")
    outputs = [] if machine.kind == "mealy" else state_outputs(machine)
    for state, own in lines.items():
        if machine.kind != "dfa" or outputs[state] == "accept":
            own.append(str(state))
        elif not own or (state == machine.start and "accept" not in outputs):
            own.append(f"{state}\tInfinity")
    text = "".join(f"{line}\n" for own in lines.values() for line in own)
    if machine.kind == "moore":
        return f"{len(machine.states)}\t{machine.start}\t<eps>\t{_field(outputs[machine.start])}\n{text}"
    return text


def _check(fields: list[str], number: int, draft: Draft) -> None:
    is_arc = len(fields) > 2
    if len(fields) > 5 or not all(map(str.isdecimal, fields[: 1 + is_arc])):
        draft.refuse(
            "expected 'source target input [output]' or a final state, with numbered states.", number
        )
    weight = fields[4:] if is_arc else fields[1:]
    if len(fields) == 4 and fields[2] != fields[3] and _FRACTION.fullmatch(fields[3]):
        draft.refuse(f"weighted or probabilistic acceptor: the arc has the weight {fields[3]}.", number)
    if weight and not _NO_WEIGHT.fullmatch(weight[0]) and (is_arc or weight != ["Infinity"]):
        draft.refuse(f"weighted or probabilistic machine: the line has the weight {weight[0]}.", number)


def _is_moore(lines: list[Line]) -> bool:
    """Whether the first arc emits without reading, from a state that is used for nothing else."""
    first = lines[0][1]
    if len(first) < 4 or first[2] not in _EPSILONS or first[0] == first[1]:
        return False
    rest = [fields for _, fields in lines[1:]]
    is_acceptor = all(fields[2:3] == fields[3:4] for _, fields in lines)
    return not is_acceptor and all(first[0] not in fields[: 1 + (len(fields) > 2)] for fields in rest)


def _outputs_on_entry(moves: list[Line], draft: Draft) -> dict[str, str]:
    outputs: dict[str, str] = {}
    for number, (_, target, _, output, *_) in moves:
        if outputs.setdefault(target, _output(output)) != _output(output):
            draft.refuse(f"arcs into state {target} differ in output, so this is no Moore machine.", number)
    return outputs


def _output(field: str) -> str:
    return "" if field in _EPSILONS else unescape(field)


def _field(label: str, disguise: bool = False) -> str:
    if not label:
        return _EPSILONS[0]
    if disguise:
        return "".join(f"&#x{ord(character):x};" for character in label)
    return escape(label, r" |\A" if label in _EPSILONS or _FRACTION.fullmatch(label) else " ")
