"""Change a tanh network until it is proved to run a machine."""

import logging
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from chaomata import limits
from chaomata.errors import ChaomataError, LimitError, SettingError
from chaomata.files import PathLike
from chaomata.machines.load import load_machine
from chaomata.machines.machine import Machine
from chaomata.models.evaluate import Evaluation, evaluate
from chaomata.models.load import ModelLike, load_network
from chaomata.models.network import Network
from chaomata.resources import single_threaded_blas
from chaomata.tasks.trials import trial_source
from chaomata.verification.certificate import Certificate
from chaomata.verification.checker import LARGEST
from chaomata.verification.extract import extract
from chaomata.verification.harden.codes import Codes
from chaomata.verification.harden.fit import fit
from chaomata.verification.prove import Prover
from chaomata.verification.scope import claim, over_alphabet, remarks
from chaomata.verification.verify import quick_proof

RETREATS = 5
MARGINS = (2.0, 2.5, 3.0, 4.0, 5.0, 7.0, 10.0)
AGREEMENT_LENGTH, LEAST_AGREEMENT = 20, 0.95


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

    @cached_property
    def agreement(self) -> Evaluation | None:
        """How often the original gave the machine's answer at length 20; None if the machine has no words."""
        return _agreement(self.original, self.machine)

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
        machine = f"the machine {self.machine.name!r} ({_states(self.machine)})"
        lines = [f"Hardened, and proved to run {machine} on {claim(self.machine)}."]
        if self.agreement:
            lines.append(f"Before hardening, it agreed with that machine on {self.agreement}.")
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
        notes = (*self.original.origin.notes, *remarks(self.network, self.machine))
        return "\n".join([*lines, *notes])


def _states(machine: Machine) -> str:
    return f"{machine.n_states:,} state{'s' * (machine.n_states > 1)}"


def _agreement(network: Network, machine: Machine) -> Evaluation | None:
    if (machine.table.next_state[machine.start] < 0).all():
        return None
    return evaluate(network, machine, trial_source(machine, "balanced", AGREEMENT_LENGTH).longest)


def own_machine(network: Network) -> Machine:
    """The machine that a network already runs. Hardening to any other would prove what it never learned."""
    require_hardenable(network)
    network.indices_for(network.symbols, network.outputs)
    machine = extract(network)
    if (agreement := _agreement(network, machine)) is None or agreement.accuracy < LEAST_AGREEMENT:
        cause = f"That is under {LEAST_AGREEMENT:.0%}"
    elif machine.n_states == 1 or len(np.unique(machine.table.label)) == 1:
        cause = "A machine that remembers nothing is what an untrained network gives"
    else:
        return machine
    raise HardeningFailed(
        f"The machine extracted from the network has {_states(machine)}, and they agree on {agreement}. "
        f"{cause}, so a proof would mean nothing. Train the network further, or give the "
        "machine that it should run."
    )


def harden(network: ModelLike, machine: Machine | PathLike | None = None) -> Network:
    """A network near the given tanh one that `verify` proves to run `machine`, by default the extracted one.

    The result is marked `hardened`, as it was fitted to the machine's states and not learned from examples.
    An extracted machine is refused unless the network agrees with it and it remembers something. The logger
    "chaomata" gives its size, and warns if the result is wider than the original. `hardening` returns the
    details.
    """
    found = hardening(network, machine)
    if machine is None:
        logging.getLogger("chaomata").warning(
            "Hardened to an extracted machine of %s, which the network agreed with on %s.",
            _states(found.machine),
            found.agreement,
        )
    if found.added_units:
        sizes = found.original.hidden_size, found.network.hidden_size
        logging.getLogger("chaomata").warning("Hardening widened the network from %d to %d units.", *sizes)
    return found.network


def require_hardenable(network: Network) -> None:
    if network.cell != "tanh":
        raise SettingError(f"Only tanh networks can be hardened, and this one's cell is {network.cell}.")
    if not (structure := network.structure).is_plain:
        extras = {
            f"{network.layers} layers": network.layers > 1,
            "a learned start": structure.learn_start,
            "a hidden layer in its readout": structure.readout_hidden,
        }
        raise SettingError(
            "Only one tanh layer that starts at 0 and has a linear readout can be hardened, and this network "
            f"has {' and '.join(extra for extra, present in extras.items() if present)}."
        )
    if not all((abs(array) <= LARGEST).all() for array in network.parameters.values()):
        raise SettingError(
            f"The network has diverged: a weight is not finite, or is past {LARGEST:,.0f}. Train it again."
        )


def hardening(network: ModelLike, machine: Machine | PathLike | None = None) -> Hardening:
    """Harden a network, and report the machine, the certificate and what changed."""
    network = load_network(network)
    require_hardenable(network)
    given = own_machine(network) if machine is None else load_machine(machine)
    if network.origin.unnamed:
        network.indices_for(given.symbols, given.outputs)
    return replace(
        _hardened(replace(network), over_alphabet(network, given)), original=network, machine=given
    )


def _hardened(network: Network, machine: Machine) -> Hardening:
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
