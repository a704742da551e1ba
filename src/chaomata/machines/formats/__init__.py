"""Machine files.

A format is a module of this package, listed in `FORMATS`, with `read(text, draft)`, which describes the
file to a `Draft`, and `write(machine) -> str`. It may have `companions(machine)`, the texts of files that go
beside the machine's, by what their names add to its name.
"""

import gc
from importlib import import_module
from pathlib import Path
from types import ModuleType

from chaomata import files, limits, literal
from chaomata.errors import FileError
from chaomata.machines.formats.draft import Draft
from chaomata.machines.machine import Machine

FORMATS = {".dot": "dot", ".gv": "dot", ".jff": "jflap", ".att": "att", ".csv": "table", ".tsv": "table"}


def read_machine(path: files.PathLike, start: str | None = None) -> Machine:
    """The machine in a file. `start` names the start state, in place of any that the file marks."""
    path, plain = literal.split(path)
    text = files.read_text(path, limits.MACHINE_FILE_BYTES)
    draft = Draft(Path(path), None if start is None else str(start), plain)
    if not text.strip():
        draft.refuse("the file is empty.")
    collecting = gc.isenabled()
    gc.disable()  # It would spend as long as the reader on a large file's many small objects, and free none.
    try:
        _format_of(path).read(text, draft)
        return draft.build()
    finally:
        if collecting:
            gc.enable()


def write_machine(machine: Machine, path: files.PathLike, overwrite: bool = False) -> None:
    """Write `machine` in the format that the suffix of `path` names."""
    if Path(path).suffix.lower() == ".tsv":
        raise FileError(f"{path}: tables are written with commas; use the suffix .csv.")
    module = _format_of(path)
    texts = {"": module.write(machine)} | getattr(module, "companions", lambda _: {})(machine)
    if not overwrite:
        files.require_new(*(f"{path}{ending}" for ending in texts))
    for ending, text in texts.items():
        files.write(f"{path}{ending}", text, overwrite=overwrite)


def _format_of(path: files.PathLike) -> ModuleType:
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise FileError(f"{path}: the name of a machine file ends in one of {', '.join(FORMATS)}.")
    return import_module(f"{__name__}.{FORMATS[suffix]}")
