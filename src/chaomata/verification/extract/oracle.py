"""A network as something to ask: what it answers, how surely, and how much asking has cost."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from chaomata.arrays import Floats, Integers
from chaomata.models.model import Model, start_states
from chaomata.verification.compare import winners
from chaomata.verification.work import HELD_OUTPUTS, metered

LARGEST_LEAD = 2.0**64
CALIBRATION = (8, 256)  # steps and words


class Answers(NamedTuple):
    answer: Integers
    """[step, word]: the largest output."""
    confidence: Floats
    """[step, word]: its lead over the next, as a share of the usual lead, up to 1; 0 if skipped."""
    hidden: Any
    """[word, part, unit] after the last step."""


class Oracle:
    def __init__(
        self,
        network: Model,
        symbols: tuple[str, ...],
        random: np.random.Generator,
        report: Callable[[float], None],
    ) -> None:
        """Words are in the indices of `symbols`. `report` is told the work done so far."""
        self.network, self.symbols, self._columns = (
            network,
            symbols,
            np.append(network.encode(symbols), np.int32(-1)),
        )
        self.n_symbols, self.n_outputs = len(symbols), len(network.outputs)
        self.start = start_states(network)
        self.work, self._report = 0.0, report
        words = random.integers(self.n_symbols, size=CALIBRATION)[: network.longest(CALIBRATION[0])]
        outputs = network.run(self._columns[words], keep="outputs").outputs
        self.has_answers = not np.isnan(outputs).any()
        self._usual_lead = max(float(np.median(_winners(outputs, LARGEST_LEAD)[1])) * LARGEST_LEAD, 1e-30)

    def ask(self, words: Integers, start: Any = None) -> Answers:
        """The answers along `words` [step, word], from `start` [word, part, unit] or the empty word."""
        block, parts = max(1, HELD_OUTPUTS // (len(words) * self.n_outputs)), []
        for first in range(0, words.shape[1], block):
            some = slice(first, first + block)
            (outputs, hidden), work = metered(
                self.network, self._columns[words[:, some]], start if start is None else start[some]
            )
            answer, confidence = _winners(outputs, self._usual_lead)
            confidence[words[:, some] < 0] = 0
            parts.append((answer, confidence, hidden))
            self.work += work
        self._report(self.work)
        if len(parts) == 1:
            return Answers(*parts[0])
        answers, confidences, hiddens = zip(*parts, strict=True)
        return Answers(np.hstack(answers), np.hstack(confidences), np.concatenate(hiddens))


def _winners(outputs: Floats, usual: float) -> tuple[Integers, Floats]:
    """The largest of `outputs` [step, word, output], and its lead as a share of `usual`."""
    answers, leads = np.empty(outputs.shape[:2], np.int32), np.empty(outputs.shape[:2], np.float32)
    winners(np.ascontiguousarray(outputs).reshape(answers.size, -1), usual, answers.ravel(), leads.ravel())
    return answers, leads
