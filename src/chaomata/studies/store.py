"""A results folder.

Every file under `runs/` is named for what it holds, renamed into place whole, and checked when read.
So runs need no lock and no database: two sweeps can only replace a run by the same run, and a damaged file
is a run that is still to do. The index, the tables and the report describe one study, and change under a
lock.
"""

import os
import threading
import time
import weakref
from contextlib import AbstractContextManager, suppress
from dataclasses import fields
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, Literal, NamedTuple

from chaomata import files
from chaomata.errors import FileError
from chaomata.files import PathLike
from chaomata.machines.machine import Machine
from chaomata.studies.records import Record, is_whole, seal, unseal

OUTPUTS = ("results.nc", "results.csv", "report.html", "figures")
INDEX = "study"
SCRATCH = f".{'[0-9a-f]' * 32}.partial"  # as `files.writing` names them
ABANDONED_SECONDS = 3600  # after which an unfinished write cannot be another sweep's
SPOOLED_BYTES = 2**25  # of a sweep without a folder, which stay in memory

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

    def locked(self) -> AbstractContextManager[None]:
        return files.locked(self.runs / ".lock")

    def remove_report(self) -> None:
        """Remove the page and its figures, but no comparison and no file of the user's."""
        drawn = (path for path in self.folder.glob("figures/*") if not path.name.startswith("comparison_"))
        for path in filter(files.is_generated, [self.folder / "report.html", *drawn]):
            path.unlink()

    def link(self) -> dict[str, Any]:
        """What leads from results back to their runs. xarray notes the same for a file that it opens."""
        return {"source": str(self.folder.absolute() / "results.nc")}

    def remove_abandoned_writes(self) -> None:
        for path in chain(*(self.folder.glob(f"{part}{SCRATCH}") for part in ("", "runs/", "runs/??/"))):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                    path.unlink()

    def content(self, key: str, kind: Kind = "run") -> bytes | None:
        """None if the file is missing or damaged."""
        return whole_content(key, self._path(key, kind))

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
        content = whole_content(INDEX, self._index)
        return None if content is None else unseal(content)


class Scratch(Store):
    """The runs of a sweep without a folder. They last as long as its results, and are pickled with them.

    Past a small size they lie in a file with no name, which is gone with the process however that ends.
    """

    def __init__(self) -> None:
        self._file, self._lock = SpooledTemporaryFile(SPOOLED_BYTES), threading.Lock()  # noqa: SIM115
        self._places: dict[tuple[str, Kind], tuple[int, int]] = {}
        weakref.finalize(self, self._file.close)

    def content(self, key: str, kind: Kind = "run") -> bytes | None:
        if (place := self._places.get((key, kind))) is None:
            return None
        with self._lock:
            self._file.seek(place[0])
            return content if is_whole(key, content := self._file.read(place[1])) else None

    def save(self, outcome: Outcome) -> None:
        if outcome.kind != "checkpoint":  # Nobody could come back for one.
            with self._lock:
                self._places[outcome[:2]] = self._file.seek(0, os.SEEK_END), self._file.write(outcome.content)

    def link(self) -> dict[str, Any]:
        return {"store": self}

    def __deepcopy__(self, _: Any) -> "Scratch":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, (), [Outcome(*place, self.content(*place) or b"") for place in self._places]

    def __setstate__(self, outcomes: list[Outcome]) -> None:
        for outcome in outcomes:
            self.save(outcome)


def store_of(encoding: dict[Any, Any]) -> Store | None:
    """Where the runs lie, by the encoding of their results."""
    return Store(Path(encoding["source"]).parent) if "source" in encoding else encoding.get("store")


def whole_content(key: str, path: PathLike) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - a Path costs as much as the read
            content = file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error
    return content if is_whole(key, content) else None
