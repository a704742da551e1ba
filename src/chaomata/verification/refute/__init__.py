"""Search for a word that a network answers wrongly."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from chaomata import limits
from chaomata.files import PathLike
from chaomata.kernels.sampling import Integers
from chaomata.machines.load import load_machine
from chaomata.machines.machine import Machine
from chaomata.networks.network import Network
from chaomata.networks.storage import load_network
from chaomata.seeds import generator
from chaomata.validation import number, whole_number
from chaomata.verification.refute.beam import beams, dangers, most_dangerous
from chaomata.verification.refute.broad import random_words, short_words
from chaomata.verification.refute.compact import compact
from chaomata.verification.refute.joint import Joint, WrongAnswer, join
from chaomata.verification.refute.repeats import repeats
from chaomata.verification.refute.shorten import shorten
from chaomata.verification.refute.words import distinguishing_suffixes
from chaomata.verification.work import affordable

STEPS = 16_000_000  # of the network, at effort 1
LONGEST_REPEAT = 2**17  # symbols, at effort 1
LARGEST_ROUND = 4  # in units of effort; a round's words stay in memory until it ends


@dataclass(frozen=True, repr=False)
class Refutation:
    counterexample: tuple[str, ...] | None
    """A non-empty word on which the machine is defined and the network differs from it, if one was found."""
    expected: str | None
    """The machine's output for it."""
    given: str | None
    """The network's."""
    tried: tuple[str, ...]
    """Sentences on what was searched."""

    @property
    def word_text(self) -> str:
        """The counterexample in at most about 200 characters, such as "(ab)^4000 b"."""
        return compact(self.counterexample or (), 200)

    def __repr__(self) -> str:
        if self.counterexample is None:
            return " ".join(["No wrong answer was found, which proves nothing.", *self.tried])
        return (
            f"The network answers {self.given!r} in place of {self.expected!r} after this word of length "
            f"{len(self.counterexample):,}: {self.word_text}"
        )


class _Search:
    """The searches in their order, and the record of what they have covered."""

    def __init__(self, joint: Joint, random: np.random.Generator) -> None:
        self.joint, self.random = joint, random
        self.done: Counter[str] = Counter()
        self.current = "trying every short word"

    def run(self, unit: float, effort: float) -> Integers | None:
        """A word that is answered wrongly, or None. `unit` is the work at effort 1."""
        joint, random, done = self.joint, self.random, self.done
        end = unit * effort
        try:
            done["depth"], starts = short_words(joint, 0.04 * unit * min(effort, LARGEST_ROUND))
            done["states"] = starts.size
            if not done["depth"]:
                return None
            suffixes, drifted = distinguishing_suffixes(joint), starts.take(slice(0))
            self.current = "trying random words"
            scores = dangers(joint, starts, 0.01 * end, random)
            # Most faults are shallow, so a small round comes first.
            work = 0.1 * unit * min(effort, 1)
            while work > 0.01 * unit * min(effort, 1):
                stop = joint.work + work
                self.current = "repeating short words"
                longest = int(np.clip(LONGEST_REPEAT * work / (0.75 * STEPS), 256, limits.LENGTH // 2))
                orbits, reached, pool = repeats(
                    joint, join([starts, drifted]), suffixes, 0.6 * work, longest, random
                )
                done["orbits"] += orbits
                done["longest"] = max(done["longest"], reached)
                self.current = "beam search"
                done["moves"] += beams(joint, pool, suffixes, scores, 0.7 * (stop - joint.work), random)
                self.current = "trying random words"
                before = joint.work
                random_words(joint, starts, stop - joint.work, random)
                done["random"] += joint.work - before
                # The next round also repeats words from where other repeats have left the network.
                drifted = pool.take(most_dangerous(pool, scores[2](pool), 6))
                work = min(end - joint.work, LARGEST_ROUND * unit) if joint.work < 0.8 * end else 0
        except WrongAnswer as wrong:
            return wrong.word
        return None

    def sentences(self) -> list[str]:
        done = self.done
        sentences = {
            "depth": f"Tried every word up to length {done['depth']:,}, and a shortest word to each of "
            f"{done['states']:,} states.",
            "orbits": f"Ran {done['orbits']:,} repeats of short words, until they converged or for up to "
            f"{done['longest']:,} symbols, and followed them with distinguishing suffixes.",
            "moves": f"Made {done['moves']:,} moves of beam search towards small margins and unusual states.",
            "random": "Tried random words, with the answer checked after every symbol.",
        }
        return [sentence for key, sentence in sentences.items() if done[key]]


def refute(
    network: Network | PathLike, machine: Machine | PathLike, *, effort: float = 1.0, seed: int = 0
) -> Refutation:
    """Look for a non-empty word on which `machine` is defined and `network` gives another answer.

    Symbols and outputs are matched by name. `effort` scales the work, which is counted in steps of the
    network and not in seconds, so the result depends only on the arguments.
    Finding nothing proves nothing.
    """
    network, machine = load_network(network), load_machine(machine)
    effort = number("effort", effort, 0, limits.SEARCH_EFFORT)
    random = generator(whole_number("seed", seed), "refute")
    joint, unit = Joint(network, machine), affordable(network, STEPS)
    search = _Search(joint, random)
    with np.errstate(all="ignore"):  # A ReLU network can overflow, and is then judged by what it answers.
        found = search.run(unit, effort)
    if found is None:
        return Refutation(None, None, None, tuple(search.sentences()))
    word = tuple(machine.symbols[symbol] for symbol in shorten(joint, found, unit / 2, random).tolist())
    expected, given = machine.output(word), network.output(word)
    assert expected != given, "A word's result does not depend on what runs beside it."
    last = f"Found a wrong answer at length {len(found):,} by {search.current}."
    return Refutation(word, expected, given, (*search.sentences(), last))
