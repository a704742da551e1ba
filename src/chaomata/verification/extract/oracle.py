"""A network as something to ask: what it answers, how surely, and how much asking has cost."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from chaomata.kernels.layout import Floats
from chaomata.kernels.sampling import Integers
from chaomata.networks.model import Model, start_states
from chaomata.verification.work import HELD_OUTPUTS, metered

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
        self._usual_lead = max(float(np.median(_winners(outputs)[1])), 1e-30)

    def ask(self, words: Integers, start: Any = None) -> Answers:
        """The answers along `words` [step, word], from `start` [word, part, unit] or the empty word."""
        block, parts = max(1, HELD_OUTPUTS // (len(words) * self.n_outputs)), []
        for first in range(0, words.shape[1], block):
            some = slice(first, first + block)
            (outputs, hidden), work = metered(
                self.network, self._columns[words[:, some]], start if start is None else start[some]
            )
            answer, lead = _winners(outputs)
            parts.append((answer, np.minimum(lead / self._usual_lead, 1) * (words[:, some] >= 0), hidden))
            self.work += work
        self._report(self.work)
        answers, confidences, hiddens = zip(*parts, strict=True)
        return Answers(np.hstack(answers), np.hstack(confidences), np.concatenate(hiddens))


def _winners(outputs: Floats) -> tuple[Integers, Floats]:
    """The largest of `outputs` [..., output], which it overwrites, and its lead."""
    answer = outputs.argmax(axis=-1)[..., None]
    best = np.take_along_axis(outputs, answer, -1)
    np.put_along_axis(outputs, answer, -np.inf, -1)
    # argmax is several times faster than max along a short axis.
    second = np.take_along_axis(outputs, outputs.argmax(axis=-1)[..., None], -1)
    return answer[..., 0].astype(np.int32), np.nan_to_num(best - second, posinf=1e30)[..., 0]
