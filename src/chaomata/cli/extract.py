"""`chaomata extract`."""

from dataclasses import asdict
from pathlib import Path

import chaomata as cm
from chaomata import files
from chaomata.cli.options import UNNAMED, Naming, NetworkArgument, beside, open_network
from chaomata.cli.output import JsonFlag, note, say, say_json
from chaomata.errors import FileError, LimitError
from chaomata.machines.diagram import SUFFIXES as DIAGRAM_SUFFIXES
from chaomata.verification.extract import MAX_STATES

MACHINE_SUFFIXES = (".dot", ".gv", ".jff", ".att", ".csv")


def extract(
    network: NetworkArgument,
    /,
    *,
    out: Path | None = None,
    diagram: Path | None = None,
    alphabet: str | None = None,
    max_states: int = MAX_STATES,
    effort: float = 1.0,
    seed: int = 0,
    naming: Naming = UNNAMED,
    json: JsonFlag = False,
) -> None:
    """Find the machine that a network seems to run, and write it and its diagram.

    Parameters
    ----------
    out
        The machine's file (.dot, .jff, .att or .csv), or a folder for machine.dot. By default it is
        NAME.machine.dot, beside NAME.safetensors.
    diagram
        The diagram's file (.svg, .png or .pdf). By default it is the machine's, with .svg.
    alphabet
        The machine's symbols, with commas between. By default all but the prefix and tokens such as `<pad>`.
    max_states
        Give up past this many states.
    effort
        Scales the number of network steps that the search may take.
    seed
        Decides the words that are tried.
    """
    from chaomata.models.vocabulary import from_flag

    opened = open_network(network, None, naming)
    if out is None:
        out = beside(network, ".machine.dot")
    elif out.is_dir() or not out.suffix:
        out /= "machine.dot"
    diagram = diagram or out.with_suffix(".svg")
    for path, suffixes in (out, MACHINE_SUFFIXES), (diagram, DIAGRAM_SUFFIXES):
        if path.suffix.lower() not in suffixes:
            raise FileError(f"{path}: the name must end in one of {', '.join(suffixes)}.")
        files.require_new(path)
    if out.suffix.lower() == ".att":
        files.require_new(f"{out}.syms")

    chosen = None if alphabet is None else from_flag(alphabet)
    found = cm.extraction(opened, alphabet=chosen, max_states=max_states, effort=effort, seed=seed)
    found.machine.save(out)
    try:
        found.machine.save(diagram)
    except LimitError:
        diagram = None
    if json:
        say_json(
            {
                "kind": found.machine.kind,
                "states": found.machine.n_states,
                "agreement": found.agreement,
                "by_length": [
                    {"length": length} | asdict(score) for length, score in found.by_length.items()
                ],
                "hardened": opened.hardened,
                "notes": found.notes,
                "machine": str(out),
                "diagram": diagram and str(diagram),
            }
        )
    else:
        say(found)
    note(f"Wrote {out} and {diagram}" if diagram else f"Wrote {out}. It is too large for a diagram.")
