"""Follow words through a machine's table, and compare a network's outputs with its labels."""

import numpy as np

from chaomata.arrays import Floats, Integers
from chaomata.compiler.jit import entry


@entry
def follow(
    next_state: Integers, label: Integers, words: Integers, states: Integers, labels: Integers
) -> None:
    """Move `states` [word] along `words` [step, word], and write the `label` of each step to `labels`.

    A symbol that is undefined where it stands becomes −1, which skips a step and has the label −1.
    """
    for step in range(words.shape[0]):
        for word in range(words.shape[1]):
            symbol, state = words[step, word], states[word]
            if symbol < 0 or next_state[state, symbol] < 0:
                words[step, word] = labels[step, word] = -1
            else:
                states[word], labels[step, word] = next_state[state, symbol], label[state, symbol]


@entry
def first_wrong(outputs: Floats, labels: Integers, margins: Floats, slack: float = 0.0) -> tuple[int, int]:
    """The first (step, word) at which the largest of `outputs` is not the label, or one is NaN; or (−1, −1).

    A label that trails by less than `slack` passes. `margins` [word] gets the label's lead over the best
    other output, at the word's last labelled step or at the wrong one.
    """
    for step in range(outputs.shape[0]):
        for word in range(outputs.shape[1]):
            label = labels[step, word]
            if label < 0:
                continue
            own, rival = outputs[step, word, label], -np.inf
            ahead = own == own
            for output in range(outputs.shape[2]):
                if output != label:
                    rival = max(rival, outputs[step, word, output])
                    ahead &= outputs[step, word, output] < own
            margins[word] = own - rival
            # Only a wrong answer, a tie or a NaN gets as far as the slower argmax, which stops at a NaN.
            if not ahead and not (slack > 0 and (rival - own < slack or slack == np.inf)):
                best = np.argmax(outputs[step, word])
                if best != label or own != own:
                    return step, word
    return -1, -1


@entry
def winners(outputs: Floats, usual: float, answers: Integers, leads: Floats) -> None:
    """The largest of each row of `outputs`, as argmax finds it, and its lead ÷ `usual`, up to 1."""
    for row in range(len(outputs)):
        answer, best, second = 0, outputs[row, 0], -np.inf
        for output in range(1, outputs.shape[1]):
            value = outputs[row, output]
            ahead = (best == best) & ~(value <= best)
            second = max(second, best if ahead else value)
            answer, best = (output, value) if ahead else (answer, best)
        answers[row], leads[row] = answer, min((best - second) / usual, 1) if best > second else 0
