"""What every kind of task must answer."""

import numpy as np
import pytest

import chaomata as cm
from chaomata.errors import SettingError
from chaomata.tasks.load import load_task

MACHINE = cm.load_machine("tomita:3")
DATA = cm.sample(MACHINE, 300, max_length=12)
each_kind = pytest.mark.parametrize("given", [MACHINE, DATA], ids=["machine", "data"])


def checked_lengths(words):
    """The length of each word, once its label is found to be the machine's."""
    spelled = [[MACHINE.symbols[symbol] for symbol in word if symbol >= 0] for word in words.symbols.T]
    assert list(map(MACHINE.output, spelled)) == [MACHINE.outputs[label] for label in words.labels[-1]]
    return list(map(len, spelled))


@each_kind
def test_users_get_back_what_they_gave(given):
    task = load_task(given)
    assert task.given is given
    assert load_task(task) is task
    assert type(cm.train(given, hidden_size=4, trials=32).task) is type(given)


@each_kind
def test_words_have_their_labels_and_lengths(given):
    task = load_task(given)
    assert min(checked_lengths(task.sample(5, 9, 0, "balanced", "test"))) >= 9
    assert len(task.stream(1000, 0, "balanced")) == 1000
    band = task.band(3, 6, 20, np.random.default_rng(0))
    lengths = [
        n for words in band.exam(None, 20, 0, "balanced", lambda: True) for n in checked_lengths(words)
    ]
    assert len(lengths) == 20
    assert 3 < min(lengths) <= max(lengths) <= 6


@each_kind
def test_each_group_of_checks_has_the_size_that_it_states(given):
    seen, stated = {}, {}
    for group, size, words in load_task(given).checks(100, 30, 0, "balanced", "check"):
        seen[group], stated[group] = seen.get(group, 0) + len(checked_lengths(words)), size
    assert seen == stated != {}


@each_kind
def test_a_test_set_is_scored_in_the_order_of_the_task(given):
    reversed_names = DATA.recode(DATA.symbols[::-1], DATA.outputs[::-1])
    assert load_task(given).split(reversed_names, 0.2, True).test.given.fingerprint == DATA.fingerprint


def test_a_machine_is_no_test_set():
    with pytest.raises(SettingError, match="test must be labelled sequences"):
        cm.train(DATA, test=MACHINE)
