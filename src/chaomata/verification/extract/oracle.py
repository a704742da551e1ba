"""A network as something to ask: what it answers, how surely, and how much asking has cost."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chaomata.kernels.cells import CELLS
from chaomata.kernels.layout import Floats
from chaomata.kernels.sampling import Integers
from chaomata.networks.network import Network
from chaomata.verification.work import HELD_OUTPUTS, run_work

CALIBRATION = (8, 256)  # steps and words


class Answers(NamedTuple):
    answer: Integers
    """[step, word]: the largest output."""
    confidence: Floats
    """[step, word]: its lead over the next, as a share of the usual lead, up to 1; 0 if skipped."""
    hidden: Floats
    """[word, part, unit] after the last step."""


class Oracle:
    def __init__(
        self, network: Network, random: np.random.Generator, report: Callable[[float], None]
    ) -> None:
        """`report` is told the work done so far."""
        self.network, self.n_symbols, self.n_outputs = network, len(network.symbols), len(network.outputs)
        self.zero = np.zeros((1, CELLS[network.cell].PARTS, network.hidden_size), np.float32)
        self.work, self._report = 0.0, report
        outputs = network.run(random.integers(self.n_symbols, size=CALIBRATION), keep="outputs").outputs
        self._usual_lead = max(float(np.median(_winners(outputs)[1])), 1e-30)

    def ask(self, words: Integers, start: Floats | None = None) -> Answers:
        """The answers along `words` [step, word], from `start` [word, part, unit] or the empty word."""
        block, parts = max(1, HELD_OUTPUTS // (len(words) * self.n_outputs)), []
        for first in range(0, words.shape[1], block):
            some = slice(first, first + block)
            outputs, hidden = self.network.run(
                words[:, some], start if start is None else start[some], "outputs"
            )
            answer, lead = _winners(outputs)
            parts.append((answer, np.minimum(lead / self._usual_lead, 1) * (words[:, some] >= 0), hidden))
            self.work += run_work(len(words), len(hidden))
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
