"""Change a tanh network until it is proved to run a machine."""

import logging
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from chaomata import limits
from chaomata.errors import ChaomataError, LimitError, SettingError
from chaomata.files import PathLike
from chaomata.machines.load import load_machine
from chaomata.machines.machine import Machine
from chaomata.networks.network import Network
from chaomata.networks.storage import load_network
from chaomata.resources import single_threaded_blas
from chaomata.verification.certificate import Certificate
from chaomata.verification.checker import LARGEST
from chaomata.verification.harden.codes import Codes
from chaomata.verification.harden.fit import fit
from chaomata.verification.prove import Prover
from chaomata.verification.verify import quick_proof

RETREATS = 5
MARGINS = (2.0, 2.5, 3.0, 4.0, 5.0, 7.0, 10.0)


class HardeningFailed(ChaomataError):
    """No network that the checker accepts was found."""


@dataclass(frozen=True, repr=False)
class Hardening:
    original: Network
    network: Network
    machine: Machine
    certificate: Certificate
    """The checker has accepted it for `network` and `machine`."""
    replaced_units: int = 0
    """Those of the original that were given a new job."""

    @property
    def added_units(self) -> int:
        return self.network.hidden_size - self.original.hidden_size

    @property
    def weight_change(self) -> float:
        """The norm of the change in all weights, over the norm of the original ones."""
        size = moved = 0.0
        for name, old in self.original.parameters.items():
            change = self.network.parameters[name].astype(np.float64)
            change[tuple(map(slice, old.shape))] -= old
            size, moved = math.hypot(size, np.linalg.norm(old)), math.hypot(moved, np.linalg.norm(change))
        return moved / size if size else math.inf if moved else 0.0

    def __repr__(self) -> str:
        lines = [f"Hardened, and proved to run the machine {self.machine.name!r} at every length."]
        change = self.weight_change
        lines.append(
            f"The weights changed by {change:,.2f} times their norm."
            if change
            else "No weight had to change."
        )
        if self.replaced_units:
            lines.append(f"Gave a new job to {self.replaced_units:,} of its units.")
        if self.added_units:
            lines.append(
                f"Widened it from {self.original.hidden_size:,} to {self.network.hidden_size:,} units."
            )
        return "\n".join(lines)


def harden(network: Network | PathLike, machine: Machine | PathLike | None = None) -> Network:
    """A network near the given tanh one that `verify` proves to run `machine`, by default the extracted one.

    The result is marked `hardened`, as it was fitted to the machine's states and not learned from examples.
    If it has to be wider than the original, the logger "chaomata" warns. `hardening` returns the details.
    """
    found = hardening(network, machine)
    if found.added_units:
        sizes = found.original.hidden_size, found.network.hidden_size
        logging.getLogger("chaomata").warning("Hardening widened the network from %d to %d units.", *sizes)
    return found.network


def require_hardenable(network: Network) -> None:
    if network.cell != "tanh":
        raise SettingError(f"Only tanh networks can be hardened, and this one's cell is {network.cell}.")
    if not all((abs(array) <= LARGEST).all() for array in network.parameters.values()):
        raise SettingError(
            f"The network has diverged: a weight is not finite, or is past {LARGEST:,.0f}. Train it again."
        )


def hardening(network: Network | PathLike, machine: Machine | PathLike | None = None) -> Hardening:
    """Harden a network, and report the machine, the certificate and what changed."""
    network = load_network(network)
    require_hardenable(network)
    if machine is None:
        from chaomata.verification.extract import extract

        machine = extract(network)
    machine = load_machine(machine)
    smallest = machine.minimize(complete=False)
    if (count := np.count_nonzero(smallest.table.next_state >= 0)) > limits.HARDENED_TRANSITIONS:
        raise LimitError(
            f"{machine.name} has {count:,} transitions when minimised; "
            f"hardening allows {limits.HARDENED_TRANSITIONS:,}."
        )
    if certificate := quick_proof(network, machine):
        return Hardening(network, replace(network, hardened=True), machine, certificate)
    with single_threaded_blas():
        return _retreat(_refit(network, machine, Codes(network, smallest)))


def _refit(network: Network, machine: Machine, codes: Codes) -> Hardening:
    """Try the smallest margin first, and recruit detectors only while the codes cannot be fitted."""
    batch, margins = max(1, len(codes.signs) / 16), list(MARGINS)
    while len(codes.own) <= limits.HIDDEN_SIZE:
        fitted = fit(network, codes, margins[0])
        if fitted.succeeded or not codes.detectors.size:
            if certificate := Prover(fitted.network, machine).with_intervals().certificate:
                replaced = int(network.hidden_size - codes.own.sum())
                return Hardening(network, fitted.network, machine, certificate, replaced)
            if len(margins) > 1:
                margins.pop(0)
                continue
        if not codes.detectors.size:
            break
        codes.recruit(fitted.shortfall, int(batch))
        batch *= 1.3
    raise HardeningFailed(
        f"Hardening found no proof for {machine.name}, even with {len(codes.own):,} units. Weights that are "
        "very large are the usual cause: train again, with a lower learning rate or with clipping."
    )


def _retreat(found: Hardening) -> Hardening:
    """Take back half of the change, again and again, while a quick proof still goes through."""
    for _ in range(0 if found.added_units or found.replaced_units else RETREATS):
        old, new = found.original.parameters, found.network.parameters
        halfway: dict[str, Any] = {name: (old[name] + new[name]) / 2 for name in old}
        nearer = replace(found.network, **halfway)
        if not (certificate := quick_proof(nearer, found.machine)):
            break
        found = replace(found, network=nearer, certificate=certificate)
    return found
