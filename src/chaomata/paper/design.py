"""What a reproduction assumed, as read from its results, and the folder that those assumptions own."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xarray as xr

from chaomata.errors import ChaomataError, FileError, SettingError
from chaomata.machines.load import load_machine
from chaomata.machines.machine import Machine
from chaomata.paper.study import MACHINE, NAME, RANDOM_SCALES, SELF_SCALES
from chaomata.report.runs import Runs
from chaomata.studies.index import completed, coordinate_text, make_index
from chaomata.studies.points import expand
from chaomata.studies.store import Store, store_of
from chaomata.studies.study import Study
from chaomata.training.settings import SETTINGS

LONGEST_FOLDER_NAME = 60
DIMENSIONS = {"machine", "feedback_init", "feedback_scale"}


@dataclass(frozen=True)
class PaperDesign:
    machine: str
    """Its label in the results."""
    fingerprint: str
    contrast: str | None
    settings: dict[str, Any]

    @classmethod
    def described(cls, name: str, study: dict[str, Any]) -> "PaperDesign | None":
        """From a study's name and stored description; None if it is not the paper's."""
        grids = study["grids"]
        scales = [tuple(grid.get("feedback_scale", ())) for grid in grids[:2]]
        # A study of the user's may share the name and the scales, and still lack what the claims need.
        if (
            (name, scales) != (NAME, [RANDOM_SCALES, SELF_SCALES])
            or any(grid.keys() != DIMENSIONS for grid in grids)
            or any(task["kind"] == "data" for task in study["machines"].values())
            or "gradient_flow" not in study["measure"]
        ):
            return None
        machine, contrast = grids[0]["machine"][0], grids[2]["machine"][0] if grids[2:] else None
        return cls(machine, study["machines"][machine]["fingerprint"], contrast, completed(study)["settings"])

    @classmethod
    def planned(cls, study: Study) -> "PaperDesign":
        design = cls.described(study.name, make_index(study, expand(study))["study"])
        assert design is not None
        return design

    @property
    def changes(self) -> dict[str, Any]:
        """Where it departs from the defaults."""
        usual = self.fingerprint == load_machine(MACHINE).fingerprint
        return ({} if usual else {"machine": self.machine}) | {
            name: value
            for name, value in self.settings.items()
            if name in SETTINGS and coordinate_text(value) != coordinate_text(SETTINGS[name].default)
        }

    @property
    def folder_name(self) -> str:
        """Such as paper or paper-correct-largest. Other assumptions give another name."""
        changes = self.changes
        words = [NAME, *(f"{name}-{coordinate_text(value)}" for name, value in changes.items())]
        text = re.sub(r"[^A-Za-z0-9._-]", "_", "-".join(words))
        if len(text) <= LONGEST_FOLDER_NAME and "machine" not in changes:
            return text
        digest = hashlib.sha256(json.dumps([changes, self.fingerprint]).encode()).hexdigest()
        return f"{text[:LONGEST_FOLDER_NAME]}-{digest[:8]}"

    def claim_folder(self, folder: Path) -> None:
        """Refuse a folder that holds other results."""
        store = Store(folder)
        store.check_usable()
        if (index := store.read_index()) is not None:
            earlier = self.described(index["name"], index["study"])
            if (
                earlier is None
                or earlier.fingerprint != self.fingerprint
                or earlier.settings != self.settings
            ):
                held = "a reproduction with other assumptions" if earlier else "another study"
                raise FileError(
                    f"{folder} holds {held}, whose report would be replaced. "
                    "Choose another --out, or give none."
                )

    def load_machine(self, results: xr.Dataset) -> Machine | None:
        """The machine that was learned; None if the runs are gone, and its file too or that has changed."""
        store = store_of(results.encoding)
        if store and (machine := store.read_machine(self.fingerprint)) is not None:
            return machine
        with suppress(ChaomataError):
            if (machine := load_machine(self.machine)).fingerprint == self.fingerprint:
                return machine
        return None


def find_design(results: xr.Dataset) -> PaperDesign | None:
    """None unless `results` are a reproduction's, with all their dimensions."""
    if not {*DIMENSIONS, "seed"} <= set(results.dims):
        return None
    return PaperDesign.described(results.attrs["name"], json.loads(results.attrs["study"]))


def paper_design(results: xr.Dataset) -> PaperDesign:
    if (design := find_design(results)) is None:
        raise SettingError("This needs the whole results of `chaomata reproduce` or of cm.paper_study().")
    return design


def main_runs(results: xr.Dataset | Runs, **coordinates: Any) -> Runs:
    """The runs on the machine under study, without the contrast, at these coordinates."""
    runs = Runs.of(results)
    return runs.at(machine=paper_design(runs.results).machine, **coordinates)
