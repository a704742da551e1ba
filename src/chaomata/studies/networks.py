"""A run's networks and settings in its record. Reading them runs no code of the user's."""

from chaomata.cells import CELLS, cell_of, make_structure
from chaomata.models.network import Network, network_from_tensors, network_metadata
from chaomata.models.storage import stored_names
from chaomata.studies.points import changed_settings
from chaomata.studies.records import Record, part, prefixed
from chaomata.training.run import Run
from chaomata.training.settings import SETTINGS, Settings


def network_record(run: Run) -> Record:
    """A built-in cell's graph is left out, since its name and the settings give it."""
    metadata, settings = network_metadata(run.network), changed_settings(run.settings)
    settings.pop("cell", None)
    if run.network.cell in CELLS:
        del metadata["structure"]
    weights = prefixed("initial", run.initial_network.weights) | prefixed("final", run.network.weights)
    return {"settings": settings, "network": metadata} | weights


def stored_network(record: Record, which: str) -> Network:
    """`which` is "initial" or "final"."""
    metadata, changed = record["network"], record["settings"]
    if "structure" not in metadata:
        symbols, outputs = (len(stored_names(metadata, names)) for names in ("symbols", "outputs"))
        units = changed.get("hidden_size", SETTINGS["hidden_size"].default)
        options = {
            name: changed[name] for name in changed.keys() & {"layers", "learn_start", "readout_hidden"}
        }
        structure = make_structure(metadata["cell"], symbols, units, outputs, **options)
        metadata = metadata | {"structure": structure.to_text()}
    return network_from_tensors(part(which, record), metadata)


def stored_settings(record: Record) -> Settings:
    """The cell is the network's. Given a text from the record, `Settings` would run a file that it names."""
    return Settings(**record["settings"] | {"cell": cell_of(stored_network(record, "final").structure)})
