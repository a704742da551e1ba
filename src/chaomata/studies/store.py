"""A results folder.

Every file under `runs/` is named for what it holds, renamed into place whole, and checked when read.
So there is no lock and no database: two sweeps can only replace a run by the same run, and a damaged file
is a run that is still to do.
"""

import os
import time
from contextlib import suppress
from dataclasses import fields
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

from chaomata import files
from chaomata.errors import FileError
from chaomata.files import PathLike
from chaomata.machines.machine import Machine
from chaomata.studies.records import Record, is_whole, seal, unseal

OUTPUTS = ("results.nc", "results.csv", "report.html", "figures")
INDEX = "study"
SCRATCH = f".{'[0-9a-f]' * 32}.partial"  # as `files.writing` names them
ABANDONED_SECONDS = 3600  # after which an unfinished write cannot be another sweep's

Kind = Literal["run", "checkpoint", "failure", "machine"]


class Outcome(NamedTuple):
    """What a worker hands back."""

    key: str
    kind: Kind
    content: bytes


class Store:
    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self.runs = self.folder / "runs"
        self._index = self.runs / "study.index"

    def _path(self, key: str, kind: Kind) -> str:
        return f"{self.runs}/{key[:2]}/{key}.{kind}"

    @property
    def exists(self) -> bool:
        return os.path.lexists(self._index) or any(self.runs.glob("??/*.run"))

    def check_usable(self) -> None:
        """Raise if a sweep here would overwrite what no sweep wrote, or what another format version did."""
        files.require_writable(self._index)
        self.read_index()
        # In this order, since a sweep that starts beside this one writes its index first.
        taken = [name for name in OUTPUTS if os.path.lexists(self.folder / name)]
        if taken and not self.exists:
            raise FileError(
                f"{self.folder} already holds {', '.join(taken)} and is not a study's folder. Choose another."
            )

    def remove_abandoned_writes(self) -> None:
        for path in chain(*(self.folder.glob(f"{part}{SCRATCH}") for part in ("", "runs/", "runs/??/"))):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                    path.unlink()

    def content(self, key: str, kind: Kind = "run") -> bytes | None:
        """None if the file is missing or damaged."""
        return _whole_content(key, self._path(key, kind))

    def read(self, key: str) -> Record | None:
        """The finished run, or else its last failure."""
        content = self.content(key) or self.content(key, "failure")
        return None if content is None else unseal(content)

    def save(self, outcome: Outcome) -> None:
        files.write(self._path(outcome.key, outcome.kind), outcome.content, overwrite=True)
        if outcome.kind == "run":
            for kind in ("checkpoint", "failure"):
                Path(self._path(outcome.key, kind)).unlink(missing_ok=True)

    def write_machine(self, machine: Machine) -> None:
        record = {field.name: getattr(machine, field.name) for field in fields(machine)}
        self.save(Outcome(machine.fingerprint, "machine", seal(machine.fingerprint, record)))

    def read_machine(self, fingerprint: str) -> Machine | None:
        content = self.content(fingerprint, "machine")
        return None if content is None else Machine(**unseal(content))

    def write_index(self, index: Record) -> None:
        files.write(self._index, seal(INDEX, index), overwrite=True)

    def read_index(self) -> Record | None:
        """What the latest sweep here set out to run; None if the file is missing or damaged."""
        content = _whole_content(INDEX, self._index)
        return None if content is None else unseal(content)


def _whole_content(key: str, path: PathLike) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - a Path costs as much as the read
            content = file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error
    return content if is_whole(key, content) else None
