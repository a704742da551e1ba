"""Machine files.

A format is a module of this package, listed in `FORMATS`, with `read(text, draft)`, which describes the
file to a `Draft`, and `write(machine) -> str`. It may have `companions(machine)`, the texts of files that go
beside the machine's, by what their names add to its name.
"""

from pathlib import Path
from types import ModuleType

from chaomata import files
from chaomata.errors import FileError
from chaomata.machines.automaton import Automaton
from chaomata.machines.formats import att, dot, jflap, table

FORMATS = {".dot": dot, ".gv": dot, ".jff": jflap, ".att": att, ".csv": table, ".tsv": table}


def write_machine(machine: Automaton, path: files.PathLike, overwrite: bool = False) -> None:
    """Write `machine` in the format that the suffix of `path` names."""
    if Path(path).suffix.lower() == ".tsv":
        raise FileError(f"{path}: tables are written with commas; use the suffix .csv.")
    module = format_of(path)
    texts = {"": module.write(machine)} | getattr(module, "companions", lambda _: {})(machine)
    if not overwrite:
        files.require_new(*(f"{path}{ending}" for ending in texts))
    for ending, text in texts.items():
        files.write(f"{path}{ending}", text, overwrite=overwrite)


def format_of(path: files.PathLike) -> ModuleType:
    """The module that reads and writes files with this suffix."""
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise FileError(f"{path}: the name of a machine file ends in one of {', '.join(FORMATS)}.")
    return FORMATS[suffix]
