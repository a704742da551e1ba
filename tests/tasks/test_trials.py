from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import chaomata as cm
from chaomata.backends.cpu.sampling import draw
from chaomata.tasks import trials
from chaomata.tasks.trials import draw_words, word_blocks


def walk(machine, word):
    """The label after each symbol, or None if the word is undefined."""
    state, labels = machine.table.start, []
    for symbol in word:
        labels.append(machine.table.label[state, symbol])
        if (state := machine.table.next_state[state, symbol]) < 0:
            return None
    return labels


@given(
    seed=st.integers(0, 10**6), length=st.integers(1, 5), sampling=st.sampled_from(["balanced", "uniform"])
)
def test_words_of_partial_machines_have_the_stated_distribution(seed, length, sampling):
    random = np.random.default_rng(seed)
    table = random.integers(-1, 4, (4, 2))
    table[0, 0] = random.integers(4)
    machine = cm.Machine.from_table(table, random.integers(0, 3, 4).tolist())
    labels = {word: found for word in product(range(2), repeat=length) if (found := walk(machine, word))}
    if not labels:
        with pytest.raises(cm.ChaomataError, match="longest word"):
            draw_words(machine, 10, length, seed, sampling)
        return
    sizes = Counter(found[-1] for found in labels.values())
    weights = np.array([1 / sizes[found[-1]] if sampling == "balanced" else 1 for found in labels.values()])
    words = draw_words(machine, 3000, length, seed, sampling)
    assert [labels[tuple(word)] for word in words.symbols.T] == words.labels.T.tolist()
    counts = Counter(map(tuple, words.symbols.T))
    if len(labels) > 1:
        assert chisquare([counts[word] for word in labels], 3000 * weights / weights.sum()).pvalue > 1e-5


@pytest.mark.parametrize(
    "name", ["tomita:1", "tomita:2", "tomita:7", "dyck:2,3", "modular_arithmetic", "ring:6"]
)
@pytest.mark.parametrize("length", [40, 2501, 2502])
def test_rare_outputs_stay_balanced_past_the_exact_tables(name, length):
    machine = cm.load_machine(name)
    words = draw_words(machine, 600, length)
    for column in range(8):
        assert walk(machine, words.symbols[:, column]) == words.labels[:, column].tolist()
    states = {machine.table.start}
    for _ in range(length):
        reachable = set(machine.table.label[list(states)].flat) - {-1}
        states = set(machine.table.next_state[list(states)].flat) - {-1}
    counts = np.bincount(words.labels[-1], minlength=len(machine.outputs))[sorted(reachable)]
    assert counts.sum() == 600
    assert counts.min() > 0.7 * 600 / len(reachable)


def test_uniform_words_let_a_constant_answer_win_and_the_baseline_says_so():
    network = cm.train("tomita:1", trials=0).network
    assert cm.evaluate(network, "tomita:1", 40, sampling="uniform").baseline == 1
    assert cm.evaluate(network, "tomita:1", 40).baseline < 0.55


def test_blocks_are_the_same_words(monkeypatch):
    monkeypatch.setattr(trials, "BLOCK_SYMBOLS", 200)
    machine = cm.load_machine("tomita:3")
    blocks = [words.symbols for words in word_blocks(machine, 50, 10)]
    assert len(blocks) == 4
    np.testing.assert_array_equal(np.hstack(blocks), draw_words(machine, 50, 10).symbols)


def test_a_sampled_data_set_carries_the_machines_labels():
    machine = cm.load_machine("dyck:2,3")
    data = cm.sample(machine, 300, min_length=0, max_length=12)
    assert set(data.lengths) == set(range(13))
    assert [data.outputs[label] for label in data.labels] == [
        machine.output(data.word(i)) for i in range(300)
    ]
    with pytest.raises(cm.ChaomataError, match="limit"):
        cm.sample(machine, 10**10)


def test_exploring_words_follow_a_walk_that_picks_each_next_state_equally_often():
    table = np.array([[0, 0, 0, 1], [0, 2, 2, 1], [2, 2, 2, 2]])
    machine = cm.Machine.from_table(table, ["low", "low", "high"])
    chances, last = {}, {}
    for word in product(range(4), repeat=3):
        state, chances[word] = 0, 1.0
        for symbol in word:
            row = table[state].tolist()
            state = row[symbol]
            chances[word] /= len(set(row)) * row.count(state)
        last[word] = state == 2
    totals = {high: sum(chances[word] for word in chances if last[word] == high) for high in (False, True)}
    words = np.empty((2, 3, 40_000), np.int32)
    draw(trials.trial_source(machine, "balanced", 3, explore=True).source, np.uint64(1), 0, *words)
    seen = Counter(map(tuple, words[0].T.tolist()))
    expected = [20_000 * chance / totals[last[word]] for word, chance in chances.items()]
    assert chisquare([seen[word] for word in chances], expected).pvalue > 0.001
