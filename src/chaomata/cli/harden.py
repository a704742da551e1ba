"""`chaomata harden`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import chaomata as cm
from chaomata import files
from chaomata.cli.options import (
    UNNAMED,
    Naming,
    NetworkArgument,
    StartOption,
    beside,
    open_machine,
    open_network,
)
from chaomata.cli.output import JsonFlag, note, say, say_json
from chaomata.errors import SettingError
from chaomata.verification.harden import hardening, own_machine


def harden(
    network: NetworkArgument,
    machine: str | None = None,
    /,
    *,
    out: Path | None = None,
    certificate: Path | None = None,
    start: StartOption = None,
    naming: Naming = UNNAMED,
    json: JsonFlag = False,
) -> None:
    """Fine-tune a tanh network until it is proved right.

    Parameters
    ----------
    machine
        A catalog name or a machine's file. Without it, the machine is extracted from the network and saved
        beside the result, with the suffix .machine.dot.
    out
        A new file for the hardened network. By default NAME-hardened.safetensors, beside the original.
    certificate
        A new file for the proof.
    """
    if machine is None and start is not None:
        raise SettingError("--start names a state of the machine, so give a machine too.")
    out = out or beside(network, "-hardened.safetensors")
    machine_file = out.parent / f"{out.stem}.machine.dot" if machine is None else None
    paths = [path for path in (out, machine_file, certificate) if path is not None]
    if len({path.resolve() for path in paths}) < len(paths):
        raise SettingError(
            f"Each result needs a file of its own, and these are {', '.join(map(str, paths))}."
        )
    files.require_new(*paths)
    loaded = None if machine is None else open_machine(machine, start)
    opened = cm.load_network(open_network(network, loaded, naming))
    if loaded is None:
        # A certificate is bound to the order of states and outputs, so make it for the machine as saved.
        with TemporaryDirectory() as folder:
            own_machine(opened).save(draft := Path(folder) / "extracted.dot")
            loaded, text = cm.load_machine(draft), draft.read_bytes()
    found = hardening(opened, loaded)
    found.network.save(out)
    if machine_file:
        files.write(machine_file, text)
    if certificate:
        found.certificate.save(certificate)
    if json:
        say_json(
            {
                "verdict": "proved",
                "hardened": True,
                "network": str(out),
                "machine": str(machine_file or machine),
                "states": found.machine.n_states,
                "agreement": found.agreement and found.agreement.accuracy,
                "certificate": certificate and str(certificate),
                "hidden_size": found.network.hidden_size,
                "added_units": found.added_units,
                "replaced_units": found.replaced_units,
                "weight_change": found.weight_change,
            }
        )
    else:
        say(found)
        note(f"Wrote {', '.join(map(str, paths))}")
