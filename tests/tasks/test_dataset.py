import numpy as np
import pytest

from chaomata.errors import SettingError
from chaomata.tasks.dataset import Dataset


def pairs(data):
    return [(data.word(index), data.outputs[label]) for index, label in enumerate(data.labels)]


def test_strings_and_sequences_give_the_same_data():
    data = Dataset.from_lists(["10", "", "2"], [True, False, np.True_])
    assert pairs(data) == [(("1", "0"), "accept"), ((), "reject"), (("2",), "accept")]
    same = Dataset.from_lists([np.array([1, 0]), (), "2"], ["Accept", "FALSE", "true"], name="other")
    assert same.fingerprint == data.fingerprint
    assert Dataset.from_lists(["1", "0", "2"], [True, False, True]).fingerprint != data.fingerprint


def test_numbers_sort_by_value_and_one_verdict_keeps_both_outputs():
    data = Dataset.from_lists([[10, 2]], [True])
    assert (data.symbols, data.outputs) == (("2", "10"), ("reject", "accept"))


def test_select_reorders_and_repeats():
    data = Dataset.from_lists(["ab", "", "bba"], "xyz")
    assert pairs(data.select([2, 1, 2])) == [pairs(data)[index] for index in (2, 1, 2)]


def test_split_keeps_copies_of_a_word_together():
    words = [format(number % 50, "b") for number in range(200)] + ["", ""]
    data = Dataset.from_lists(words, [len(word) % 2 for word in words])
    train, test = data.split(0.2, seed=1)
    assert sorted(pairs(train) + pairs(test)) == sorted(pairs(data))
    assert len(set(pairs(test))) == 10
    assert not set(pairs(train)) & set(pairs(test))
    assert (
        data.split(0.2, seed=1)[1].fingerprint == test.fingerprint != data.split(0.2, seed=2)[1].fingerprint
    )


def test_recode_keeps_the_meaning():
    data = Dataset.from_lists(["ab", "b"], "xy")
    recoded = data.recode(("c", "b", "a"), ("y", "x"))
    assert recoded.tokens.tolist() == [2, 1, 1]
    assert pairs(recoded) == pairs(data)
    assert pairs(data.select([1]).recode(("b",), ("y",))) == [(("b",), "y")]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda data: data.recode(("a",), ("x", "y")), "symbol 'b'"),
        (lambda data: data.recode(("a", "b"), ("x",)), "label 'y'"),
        (lambda data: data.split(1.0, 0), "between 0 and 1"),
        (lambda data: data.select([0, 0]).split(0.5, 0), "one distinct word"),
        (lambda data: data.select([]), "no sequences"),
        (lambda _: Dataset.from_lists(["a"], []), "1 words but 0 labels"),
        (lambda _: Dataset.from_lists([1], [1]), "list of strings"),
        (lambda _: Dataset(("a",), ("x",), [1], [0, 1], [0]), "tokens"),
        (lambda _: Dataset(("a",), ("x",), [0], [0, 2], [0]), "offsets"),
    ],
)
def test_refusals(action, message):
    with pytest.raises(SettingError, match=message):
        action(Dataset.from_lists(["ab", "b"], "xy"))
