"""The minimal machine that a network seems to run, from the network alone."""

import html
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from chaomata import limits
from chaomata.dynamics.lengths import ample_count
from chaomata.errors import ChaomataError
from chaomata.machines import checks
from chaomata.machines.machine import KIND_NAMES, Machine
from chaomata.models.evaluate import Evaluation, evaluate
from chaomata.models.load import ModelLike, load_model
from chaomata.models.model import answer, running
from chaomata.progress import progress_bar
from chaomata.seeds import generator
from chaomata.validation import number, whole_number
from chaomata.verification.extract.candidates import FORGIVING, STRICT, Candidates
from chaomata.verification.extract.folding import folded
from chaomata.verification.extract.forms import plainest
from chaomata.verification.extract.judging import Judge
from chaomata.verification.extract.oracle import Oracle
from chaomata.verification.work import affordable

MAX_STATES = 500
STEPS = 60_000_000  # of the network, at effort 1
FULL_BUDGET_WEIGHTS = 40_000  # about 200 tanh units
WORST_ERROR = 0.1
AGREEMENT_LENGTHS = (4, 20, 100, 1_000)


class NoSmallMachine(ChaomataError):
    """No machine within the budget predicts the network's answers."""


@dataclass(frozen=True, repr=False)
class Extraction:
    machine: Machine
    by_length: dict[int, Evaluation]
    """How often the network gives the machine's answer to fresh words, whose outputs are equally likely."""
    notes: tuple[str, ...] = ()
    """What was assumed of the model, and which of its symbols were left out."""

    @property
    def agreement(self) -> float:
        """The share at the greatest length."""
        return self.by_length[max(self.by_length)].accuracy

    def __repr__(self) -> str:
        lines = [f"{KIND_NAMES[self.machine.kind]} with {_states(self.machine)}"]
        lines += [f"Agreement at length {length:,}: {found}" for length, found in self.by_length.items()]
        return "\n".join([*lines, *self.notes])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>{self.machine._repr_svg_() or ''}"


def _states(machine: Machine) -> str:
    return f"{machine.n_states:,} state{'s' * (machine.n_states > 1)}"


def _best(candidates: Candidates, budget: float, effort: float) -> Machine | None:
    """The forgiving readings come first: they are cheap, and a good one narrows the search for the strict."""
    best = None
    for rule in (*FORGIVING, *STRICT):
        spent = candidates.oracle.work
        share = budget if rule == STRICT[-1] else (spent + budget) / 2
        for machine in (candidates.strict if rule in STRICT else candidates.forgiving)(rule, share):
            if best is None or candidates.judge.prefers(machine, best):
                best = machine
                candidates.narrow(best, effort)
    return best and folded(best, candidates.judge)


def extract(
    network: ModelLike,
    *,
    alphabet: Iterable[object] | None = None,
    max_states: int = MAX_STATES,
    effort: float = 1.0,
    seed: int = 0,
    progress: bool | None = None,
) -> Machine:
    """The minimal machine that `network` seems to run; `verify` can tell whether it does.

    It is a DFA if the outputs are reject and accept, and otherwise a Moore or a Mealy machine, whichever is
    smaller. Rare mistakes are left out. The search stops at `max_states` and at a number of network steps
    that `effort` scales, and raises `NoSmallMachine` if nothing fits by then. The machine's symbols are the
    `alphabet`, by default the model's, which leaves out its prefix and tokens such as `<pad>`.
    """
    network = load_model(network)._known_as(unnamed=())
    chosen = (
        network.alphabet if alphabet is None else (network.symbols[at] for at in network.encode(alphabet))
    )
    symbols = checks.names("symbols", chosen, "alphabet")
    max_states = whole_number("max_states", max_states, 1, limits.EXTRACTED_STATES)
    effort = number("effort", effort, 0.01, limits.SEARCH_EFFORT)
    budget = affordable(network, STEPS, FULL_BUDGET_WEIGHTS) * effort
    random = generator(whole_number("seed", seed), "extract")
    if not network.is_finite:
        raise NoSmallMachine("No small machine fits this network: it has weights that are not finite.")
    # A ReLU network can overflow, and is then judged by what it answers.
    with (
        np.errstate(all="ignore"),
        running(network),
        progress_bar("Extracting (at most)", budget, progress) as report,
    ):
        oracle = Oracle(network, symbols, random, lambda work: report(min(work, budget), ""))
        if not oracle.has_answers:
            raise NoSmallMachine("No small machine fits this network: it has scores of NaN on short words.")
        judge = Judge(oracle, random)
        best = _best(Candidates(oracle, judge, max_states, random), budget, effort)
        nearest = ""
        if best is not None:
            if (error := judge.error(best)) <= WORST_ERROR:
                return plainest(best, answer(network, network.encode(())))
            nearest = f" The best has {_states(best)} and misses {error:.0%} of the network's answers."
    raise NoSmallMachine(
        f"No small machine fits this network within the budget of {max_states:,} states and {budget:,.0f} "
        f"steps of the network.{nearest} It may be chaotic or undertrained; if it runs a larger machine, "
        "raise max_states and effort."
    )


def extraction(
    network: ModelLike,
    *,
    alphabet: Iterable[object] | None = None,
    max_states: int = MAX_STATES,
    effort: float = 1.0,
    seed: int = 0,
    progress: bool | None = None,
) -> Extraction:
    """`extract`'s machine, with its agreement on fresh words of lengths 4, 20, 100 and 1,000.

    There are 1,000 of each, or fewer for a slow model, and none is past the model's greatest length.
    """
    network = load_model(network)
    notes = list(network.origin.notes)
    if unnamed := network.origin.unnamed:
        notes.append(f"The {' and '.join(unnamed)} are named by their indices, since the weights name none.")
    machine = extract(
        network, alphabet=alphabet, max_states=max_states, effort=effort, seed=seed, progress=progress
    )
    if left_out := [symbol for symbol in network.symbols if symbol not in machine.symbols]:
        notes.append(f"The alphabet leaves out {checks.listing(left_out)}.")
    network, scores = network._known_as(unnamed=()), {}
    for length in sorted(set(map(network.longest, AGREEMENT_LENGTHS))):
        scores[length] = evaluate(network, machine, length, count=ample_count(network, length), seed=seed)
    return Extraction(machine, scores, tuple(notes))
