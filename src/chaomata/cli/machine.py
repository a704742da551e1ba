"""`chaomata machine`: list, describe and convert state machines."""

from dataclasses import asdict
from pathlib import Path

from cyclopts import App

import chaomata as cm
from chaomata import files, limits
from chaomata.cli.options import MachineArgument, SamplingOption, StartOption
from chaomata.cli.output import Flag, JsonFlag, note, say, say_json, say_table

app = App(name="machine", help="List, describe and convert state machines.")

PRINTED_STATES, PRINTED_SYMBOLS, PRINTED_WIDTH = 24, 10, 100


@app.command(name="list")
def list_catalog(*, json: JsonFlag = False) -> None:
    """List the machines that have a name."""
    from chaomata.machines.catalog import CATALOG

    keys = ("name", "usage", "example", "description")
    entries = [{key: getattr(family, key) for key in keys} for family in CATALOG.values()]
    if json:
        say_json(entries)
        return
    say_table([[entry[key] for key in keys[1:]] for entry in entries], ["Name", "Example", "Description"])
    say("\nA group's symbols are two generators; with ',all' they are all its elements.")


@app.command
def show(
    machine: str,
    /,
    *,
    start: StartOption = None,
    diagram: Path | None = None,
    monoid_cap: int = limits.MONOID_ELEMENTS,
    overwrite: Flag = False,
    json: JsonFlag = False,
) -> None:
    """Describe a machine: its size, its minimal size, and what makes it hard to learn.

    Parameters
    ----------
    machine
        A catalog name, or a .dot, .jff, .att or .csv file. With literal: before its path, labels that look
        like guards, ranges and the like are plain names.
    diagram
        Also draw the state diagram to this .svg, .png or .pdf file.
    monoid_cap
        Count the transition monoid up to this many elements.
    overwrite
        Replace the diagram's file if it exists.
    """
    from chaomata.machines.diagram import save_diagram

    loaded = cm.load_machine(machine, start=start)
    if diagram is not None:
        save_diagram(loaded, diagram, overwrite=overwrite)
        note(f"Wrote {diagram}")
    profile = loaded.profile(monoid_cap)
    if json:
        names = {"symbol_names": loaded.symbols, "output_names": loaded.outputs}
        say_json(asdict(profile) | names | {"start": loaded.states[loaded.start]})
        return
    say_table(profile.rows())
    _say_transitions(loaded)


@app.command
def convert(
    machine: MachineArgument,
    destination: Path,
    /,
    *,
    start: StartOption = None,
    minimize: Flag = False,
    overwrite: Flag = False,
    json: JsonFlag = False,
) -> None:
    """Write a machine in another format, or as a picture.

    Parameters
    ----------
    destination
        The file to write. Its suffix gives the format: .dot, .jff, .att, .csv, .svg, .png or .pdf.
    minimize
        Write the minimal machine. A partial machine stays partial.
    overwrite
        Replace the destination if it exists.
    """
    if not overwrite:
        files.refuse_existing(destination)
    loaded = cm.load_machine(machine, start=start)
    if minimize:
        loaded = loaded.minimize(complete=False)
    loaded.save(destination, overwrite=overwrite)
    if destination.suffix.lower() == ".att":
        note(f"Wrote {destination}.syms, which fstcompile needs as --isymbols and --osymbols")
    if json:
        say_json({"path": str(destination), "kind": loaded.kind, "states": loaded.n_states})
    else:
        note(f"Wrote {destination}")


@app.command
def sample(
    machine: MachineArgument,
    destination: Path,
    /,
    *,
    count: int = 1000,
    min_length: int = 1,
    max_length: int = 40,
    sampling: SamplingOption = "balanced",
    seed: int = 0,
    start: StartOption = None,
    overwrite: Flag = False,
) -> None:
    """Write a data set of a machine's words and their labels.

    Parameters
    ----------
    destination
        The file to write. Its suffix gives the format.
    count
        The number of words.
    min_length
        The shortest length.
    max_length
        The longest length.
    seed
        Decides the words.
    overwrite
        Replace the destination if it exists.
    """
    if not overwrite:
        files.refuse_existing(destination)
    loaded = cm.load_machine(machine, start=start)
    words = cm.sample(
        loaded, count, min_length=min_length, max_length=max_length, seed=seed, sampling=sampling
    )
    words.save(destination, overwrite=overwrite)
    note(f"Wrote {destination}")


def _say_transitions(machine: "cm.Machine") -> None:
    """Print the transition table if it fits a screen; → marks the start."""
    if machine.n_states > PRINTED_STATES or len(machine.symbols) > PRINTED_SYMBOLS:
        return
    mealy = machine.kind == "mealy"
    rows = [["State", *machine.symbols] + ["Output"] * (not mealy)]
    for state, targets in enumerate(machine.transitions):
        cells = [machine.states[target] if target >= 0 else "-" for target in targets]
        if mealy:
            emitted = zip(cells, machine.emissions[state], strict=True)
            cells = [f"{cell} / {machine.outputs[label]}" if label >= 0 else cell for cell, label in emitted]
        else:
            cells.append(machine.outputs[machine.emissions[state]])
        rows.append([("→ " if state == machine.start else "  ") + machine.states[state], *cells])
    if sum(max(map(len, column)) + 2 for column in zip(*rows, strict=True)) <= PRINTED_WIDTH:
        say()
        say_table(rows[1:], rows[0])
