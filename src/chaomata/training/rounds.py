"""Training on endless words goes in rounds, and the network is judged after each.

In a full round the saturation rises and the rates fall to 0. A repair is a short round at full saturation,
for a network with a few faults. All state is in `Memory.course`, which the compiled loop reads.
"""

from collections.abc import Iterable
from typing import Any

from chaomata.arrays import Integers
from chaomata.backends.cpu.plan import LONG_WORDS, Memory
from chaomata.training.settings import Settings

FIRST_ROUND = 2.5  # times the trials before it
FEWEST_UPDATES = 1000  # in it, or half as many for up to `FEW_UNITS`; a repair has a third of those
FEW_UNITS = 64
MANY_UNITS = 160  # Past this a step moves each unit's sum so far that the rounds need lower rates.
REPAIR_SHARE, REPAIR_RATE, MOST_REPAIRS = 0.15, 0.15, 2
REPLAYING = 0.5  # the share of new words that begin as a counterexample
VIGOUR = 0.3  # at the start of a round
GENTLER = 0.25  # on the saturation, for each round that was undone
BROKEN = 0.9  # Below this accuracy at the end of a round, a repair is too short.
STUCK = 0.99  # Below this accuracy at the end of a repair, even the replayed faults were not learned.


class Rounds:
    def __init__(self, memory: Memory, settings: Settings) -> None:
        self.memory, self.settings, self.course = memory, settings, memory.course[0]
        units = settings.hidden_size or 0
        self._peak = max(
            min(1.0, settings.round_rate), settings.round_rate * (MANY_UNITS / max(units, MANY_UNITS)) ** 1.5
        )
        self._fewest = FEWEST_UPDATES * settings.batch_size // (1 + (units <= FEW_UNITS))

    @property
    def has_begun(self) -> bool:
        return bool(self.course["full_trials"])

    @property
    def can_repair(self) -> bool:
        return self.has_begun and self.course["repairs"] < MOST_REPAIRS and self.course["accuracy"] >= BROKEN

    def _begin(self, trials: float, **changes: Any) -> None:
        trial = self.memory.progress["trial"][0]
        changes |= {"start": trial, "stop": min(trial + int(trials), self.settings.trials), "endless": 1}
        for name, value in (changes | {"replaying": REPLAYING, "vigour": VIGOUR, "grip": VIGOUR**2}).items():
            self.course[name] = value

    def keep(self, is_right: bool) -> None:
        """Save the weights to go back to."""
        self.memory.kept[:], self.course["kept"] = self.memory.weights[: self.memory.kept.size], is_right

    def go_back(self) -> None:
        self.memory.weights[: self.memory.kept.size] = self.memory.kept

    def give_up_proof(self) -> None:
        """A round has diverged, so the network that was right before it is to be judged as it is."""
        self.go_back()
        for spoilt in self.memory.mean, self.memory.square, self.memory.gradient, self.memory.readers["age"]:
            spoilt[:] = 0
        self.course["kept"], self.course["due"], self.course["proof_rounds"] = (
            0,
            1,
            self.settings.proof_rounds,
        )

    def begin_first(self, has_passed: bool) -> None:
        """It saturates only a network that has passed the windows."""
        self.keep(False)
        self._begin_full(has_passed)

    def after_right(self, is_solved: bool) -> None:
        """Go on towards a proof or, with a network that `is_solved`, through all the trials."""
        self.course["proof_rounds"] += 1
        self.course["failures"] = 0
        self.keep(not is_solved)
        self._begin_full(True, to_the_end=is_solved)

    def after_wrong(self) -> None:
        """Repair the network. If that has failed, saturation may have cost it what it had learned.

        Saturated units pass too little error to learn it again. So the round is undone, and the next has
        less saturation, or none until a network is right.
        """
        course = self.course
        if self.can_repair:
            self._begin_repair()
        elif self.has_begun:
            course["proof_rounds"] += course["kept"]
            course["failures"] += 1
            undoes = course["strength"] and (course["accuracy"] < STUCK or course["failures"] > 1)
            if undoes:
                self.go_back()
                course["undone"] += 1
            self._begin_full(course["kept"] if undoes else course["strength"])

    def _begin_full(self, saturates: bool, to_the_end: bool = False) -> None:
        """Each is twice as long as the last. One after which no other would fit leaves room for a repair."""
        settings, trial = self.settings, self.memory.progress["trial"][0]
        left, fewest = settings.trials - trial, self._fewest
        trials = 2 * self.course["full_trials"] or max(FIRST_ROUND * trial, fewest)
        if to_the_end or 1.5 * trials > left:
            trials = max(1, left if to_the_end or left < fewest else (1 - REPAIR_SHARE) * left)
        self.course["strength"] = GENTLER ** self.course["undone"] if saturates else 0
        self._begin(trials, full_trials=trials, peak=self._peak, repairs=0)

    def _begin_repair(self) -> None:
        trials = max(REPAIR_SHARE * self.course["full_trials"], self._fewest / 3)
        peak = REPAIR_RATE * self._peak
        self._begin(trials, peak=peak, repairs=self.course["repairs"] + 1)

    def replay(self, words: Iterable[Integers]) -> None:
        """Add counterexamples to those that new words begin as. One that is too long loses its middle."""
        spans, course = self.memory.spans, self.course
        room = len(spans) - LONG_WORDS
        for word in words:
            kind, first, count = (
                ("short_words", 0, room) if len(word) <= spans[0, 1] else ("long_words", room, LONG_WORDS)
            )
            slot, course[kind] = first + course[kind] % count, course[kind] + 1
            stop, size = spans[slot, 1], min(len(word), spans[slot, 1] - (spans[slot - 1, 1] if slot else 0))
            spans[slot, 0] = stop - size
            self.memory.replay[stop - size : stop] = [*word[: size // 2], *word[size // 2 - size :]]
