"""Machine files.

A format is a module of this package, listed in `FORMATS`, with `read(text, draft)`, which describes the
file to a `Draft`, and `write(machine) -> str`.
"""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from chaomata import files, limits
from chaomata.errors import FileError
from chaomata.machines.formats.draft import Draft
from chaomata.machines.machine import Machine

FORMATS = {".dot": "dot", ".gv": "dot", ".jff": "jflap", ".att": "att", ".csv": "table", ".tsv": "table"}


def read_machine(path: files.PathLike, start: str | None = None) -> Machine:
    """The machine in a file. `start` names the start state, in place of any that the file marks."""
    text = files.read_text(path, limits.MACHINE_FILE_BYTES)
    draft = Draft(Path(path))
    if not text.strip():
        draft.refuse("the file is empty.")
    _format_of(path).read(text, draft)
    return draft.build(start)


def write_machine(machine: Machine, path: files.PathLike, overwrite: bool = False) -> None:
    """Write `machine` in the format that the suffix of `path` names."""
    if Path(path).suffix.lower() == ".tsv":
        raise FileError(f"{path}: tables are written with commas; use the suffix .csv.")
    files.write(path, _format_of(path).write(machine), overwrite=overwrite)


def _format_of(path: files.PathLike) -> ModuleType:
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise FileError(f"{path}: the name of a machine file ends in one of {', '.join(FORMATS)}.")
    return import_module(f"{__name__}.{FORMATS[suffix]}")
