"""OpenFst's text format: arcs "source target input [output [weight]]" and final states "state [weight]".

The first line begins with the start state.
"""

import re
from collections import defaultdict

from chaomata.label_text import escape, unescape
from chaomata.machines.automaton import Automaton
from chaomata.machines.formats.draft import Draft
from chaomata.machines.formats.notation import WIDE_RANGE
from chaomata.machines.formats.writing import arcs, state_outputs

_EPSILONS = ("<eps>", "<epsilon>", "@0@", "@_EPSILON_SYMBOL_@", "ε")
_NO_WEIGHT = re.compile(r"-?0(\.0*)?")
_FRACTION = re.compile(r"-?\d+\.\d+")
_WEIGHT = re.compile(r"-?(?!0$)(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]\d+)?")  # fstprint leaves out a weight of 0.
_EMPTY_FIELD = re.compile(r"\d+\t\d+\t(?: *(?:\t|$)|(?P<input>\S+)\t\t-?\d+\.\d+$)")
_SPECIAL = re.compile(r"@_(?:IDENTITY|UNKNOWN)_SYMBOL_@|@[PNRDCU]\..+@|(?P<matcher><(?:phi|rho|sigma)>)")
_LIKE_EPSILON = re.compile(r"(?i)<?eps(?:ilon)?>?")

Line = tuple[int, list[str]]


def read(text: str, draft: Draft) -> None:
    lines = [
        (number, _fields(line, number, draft))
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip()
    ]
    moves = [line for line in lines if len(line[1]) > 2]
    endings = {fields[0]: fields[1:] != ["Infinity"] for _, fields in lines if len(fields) <= 2}
    for number, fields in moves:
        if (len(fields) == 3) != (len(moves[0][1]) == 3):
            cut = number == lines[-1][0] and len(fields) == 3 and not text.endswith(("\n", "\r"))
            advice = "Is the file cut short?" if cut else "The second may be an output or a weight."
            draft.refuse(f"arcs mix one and two labels. {advice}", number)
    if restart := _second_machine(lines):
        draft.doubt("the file seems to hold several machines, one after the other.", restart)
    if _may_be_weights([fields[2:] for _, fields in moves]):
        draft.doubt("the fourth column may be an acceptor's weights or a transducer's outputs.", moves[0][0])
    pyfoma = all(fields[-1] == "0.0" for _, fields in lines)
    printed = _is_as_printed(lines)
    _check_labels(moves, draft, pyfoma, ours=printed and " " not in text)
    if printed:
        draft.literal = True
    elif draft.start is None and lines[0][1][0] != "0" and any(fields[0] == "0" for _, fields in lines):
        _doubt_start(lines[0], moves, pyfoma, draft)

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
            if all(_WEIGHT.fullmatch(fields[3]) or fields[3] == "0" for _, fields in moves):
                cause = f"the fourth column seems to hold an acceptor's weights. If it holds outputs: {cause}"
            draft.refuse(cause, first_lines[key])
        draft.add_state(key, first_lines[key], outputs.get(key, outputs.get(next(iter(draft.starts)))))
    for number, (source, target, symbol, *rest) in moves:
        if symbol in _EPSILONS:
            draft.refuse_empty_move(source, number)
        output = _output(rest[0]) if draft.kind == "mealy" else None
        draft.add_transition(source, unescape(symbol), target, number, output)


def write(machine: Automaton) -> str:
    """A DFA as an identity transducer; a Moore machine with a first arc that emits the start's output."""
    lines: dict[int, list[str]] = {machine.start: []} | {state: [] for state in range(len(machine.states))}
    steps = list(arcs(machine))
    disguise = _needs_disguise(machine)
    for source, symbol, target, output in steps:
        written = _field(symbol if machine.kind == "dfa" else output, disguise)
        lines[source].append(f"{source}\t{target}\t{_field(symbol)}\t{written}")
    outputs = state_outputs(machine)
    for state, own in lines.items():
        if machine.kind != "dfa" or outputs[state] == "accept":
            own.append(str(state))
        elif not own or (state == machine.start and "accept" not in outputs):
            own.append(f"{state}\tInfinity")
    text = "".join(f"{line}\n" for own in lines.values() for line in own)
    if machine.kind == "moore":
        return f"{len(machine.states)}\t{machine.start}\t<eps>\t{_field(outputs[machine.start])}\n{text}"
    return text


def companions(machine: Automaton) -> dict[str, str]:
    """The symbol table for both sides. Without it, `fstcompile` takes only numbers, and 0 for ε."""
    disguise = _needs_disguise(machine)
    outputs = [] if machine.kind == "dfa" else [_field(output, disguise) for output in machine.outputs]
    names = dict.fromkeys([_EPSILONS[0], *map(_field, machine.symbols), *outputs])
    return {".syms": "".join(f"{name}\t{number}\n" for number, name in enumerate(names))}


def _needs_disguise(machine: Automaton) -> bool:
    """Whether a Mealy machine would read as an acceptor, weighted or not, if it were spelled plainly."""
    if machine.kind != "mealy":
        return False
    pairs = {(symbol, output) for _, symbol, _, output in arcs(machine)}
    spelled = [[_field(symbol), _field(output)] for symbol, output in pairs]
    return all(symbol == output for symbol, output in pairs) or _may_be_weights(spelled)


def _may_be_weights(labels: list[list[str]]) -> bool:
    """Whether arcs pair names with numbers, as `fstprint --acceptor` gives weights."""
    if not all(len(pair) == 2 and _WEIGHT.fullmatch(pair[1]) for pair in labels):
        return False
    inputs = {symbol for symbol, _ in labels}
    return not all(map(_WEIGHT.fullmatch, inputs - {"0"})) and inputs.isdisjoint(_EPSILONS)


def _is_as_printed(lines: list[Line]) -> bool:
    """Whether the lines are as we and `fstprint` write them: by state, the start first, with no weights."""
    start = lines[0][1][0]
    moore_start = lines[0][1][1] if _is_moore(lines) else start
    order = [
        (fields[0] != start, fields[0] != moore_start, len(fields[0]), fields[0], len(fields) < 3)
        for _, fields in lines
    ]
    return order == sorted(order) and all(
        len(rest) in (0, 3) or rest == ["Infinity"] for _, (_, *rest) in lines
    )


def _second_machine(lines: list[Line]) -> int | None:
    """The line that returns to the start after a final state, and follows a gap or describes states anew."""
    start, ended, left = lines[0][1][0], False, False
    for index, (number, fields) in enumerate(lines):
        above, before = lines[index - 1]
        if (
            ended
            and left
            and len(fields) > 2
            and fields[0] == start
            and (before[0] != start or not before[2:])
        ):
            earlier, later = (
                {own[0] for _, own in part if own[0] != start or len(own) < 3}
                for part in (lines[:index], lines[index:])
            )
            return number if number > above + 1 or earlier & later else None
        ended, left = ended or len(fields) < 3, left or len(fields) > 2
    return None


def _check_labels(moves: list[Line], draft: Draft, pyfoma: bool, ours: bool) -> None:
    """Labels are names, with few exceptions, and fewer if the file is laid out as `ours` are."""
    for symbol, number in {fields[2]: number for number, fields in reversed(moves)}.items():
        special = _SPECIAL.fullmatch(symbol)
        if (special and not (ours and special["matcher"])) or (pyfoma and symbol == "."):
            draft.doubt(f"the label {symbol!r} is a wildcard or a flag, and not one symbol.", number)
        if not ours and symbol[0] in "[\\" and re.search(WIDE_RANGE, symbol):
            draft.doubt(f"the label {symbol!r} is a range or class of characters.", number)
        if _LIKE_EPSILON.fullmatch(symbol) and symbol not in _EPSILONS:
            having = {fields[0] for _, fields in moves if fields[2] == symbol}
            others = {fields[0] for _, fields in moves if fields[2] not in (symbol, _EPSILONS[0])}
            # Textbook constructions give a state an ε move or symbols, but not both.
            if others - having and (not ours or symbol[0] == "<" or others.isdisjoint(having)):
                draft.doubt(f"non-deterministic: {symbol!r} seems to mean no input (epsilon).", number)
        draft.names.add(unescape(symbol))


def _doubt_start(first: Line, moves: list[Line], pyfoma: bool, draft: Draft) -> None:
    """OpenFst starts on the first line. Other tools start in state 0, and list states in any order."""
    number, (start, *_) = first
    targets = defaultdict(list)
    for _, (source, target, *_) in moves:
        targets[source].append(target)
    reached, pending = {start}, [start]
    while pending:
        pending += (new := set(targets[pending.pop()]) - reached)
        reached |= new
    if pyfoma or "0" not in reached:
        why = "but pyfoma starts in state 0" if "0" in reached else "from which state 0 cannot be reached"
        advice = "Name the start state, as in --start 0 or start='0'."
        draft.refuse(f"the first line starts at {start}, {why}. {advice}", number)


def _fields(line: str, number: int, draft: Draft) -> list[str]:
    fields = line.split()
    if fields == ["--"]:
        draft.refuse("the file holds several machines, divided by --. Give each a file.", number)
    # Some tools leave the field between two tabs empty for ε.
    if empty := _EMPTY_FIELD.match(line):
        if not empty["input"]:
            draft.doubt("non-deterministic: the arc has an empty input label (epsilon).", number)
        elif not draft.literal:
            fields.insert(3, _EPSILONS[0])
    if len(fields) == 4 and fields[2] != fields[3] and "." in fields[3] and _NO_WEIGHT.fullmatch(fields[3]):
        del fields[3]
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
    return fields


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
    reserved = label in _EPSILONS or any(
        kind.fullmatch(label) for kind in (_FRACTION, _SPECIAL, _LIKE_EPSILON)
    )
    return escape(label, r" |\A" if reserved else " ")
