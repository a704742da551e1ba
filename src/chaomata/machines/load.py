"""One way in for everything that takes a machine."""

import gc
import os
from pathlib import Path

from chaomata import files, limits, literal
from chaomata.errors import SettingError, suggestion
from chaomata.files import PathLike
from chaomata.machines.catalog import CATALOG, from_catalog
from chaomata.machines.formats import format_of
from chaomata.machines.formats.draft import Draft
from chaomata.machines.machine import Machine


def is_catalog_name(text: object) -> bool:
    """Whether `text` names a family of the catalog, be its arguments right or wrong."""
    if not isinstance(text, str):
        return False
    family, _, arguments = text.partition(":")
    return family in CATALOG and not ("." in arguments and os.path.lexists(text))


def load_machine(source: PathLike | Machine, start: str | None = None) -> Machine:
    """The machine with this catalog name or in this file; `start` names another start state.

    With `literal:` before a path, labels that look like guards, ranges and the like are plain names.
    """
    if isinstance(source, str) and is_catalog_name(source):
        source = from_catalog(source)
    if isinstance(source, Machine):
        return source if start is None else source.starting_at(start)
    if not isinstance(source, str | os.PathLike):
        raise SettingError(f"A machine is a catalog name, a path or a Machine, not {type(source).__name__}.")
    if isinstance(source, str) and not Path(source).suffix and not os.path.lexists(literal.split(source)[0]):
        raise SettingError(
            f"{source!r} is neither a machine of the catalog nor a file."
            f"{suggestion(source.partition(':')[0], CATALOG)} `chaomata machine list` shows the catalog."
        )
    return read_machine(source, start=start)


def read_machine(path: PathLike, start: str | None = None) -> Machine:
    """The machine in a file. `start` names the start state, in place of any that the file marks."""
    path, plain = literal.split(path)
    text = files.read_text(path, limits.MACHINE_FILE_BYTES)
    draft = Draft(Path(path), None if start is None else str(start), plain)
    if not text.strip():
        draft.refuse("the file is empty.")
    collecting = gc.isenabled()
    gc.disable()  # It would spend as long as the reader on a large file's many small objects, and free none.
    try:
        format_of(path).read(text, draft)
        return draft.build(Machine)
    finally:
        if collecting:
            gc.enable()
