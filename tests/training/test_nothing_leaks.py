"""Held-out words stay held out, and `train --out` loses no work."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import chaomata as cm
from chaomata.tasks.sides import set_aside
from chaomata.training.trainer import Trainer


def words_of(data):
    return {data.word(index) for index in range(len(data))}


def test_training_further_with_another_seed_scores_no_learned_word():
    random = np.random.default_rng(0)
    data = cm.Dataset.from_lists(random.integers(0, 2, (400, 16)), random.random(400) < 0.5)
    first = cm.train(data, trials=60_000, seed=0)
    second = cm.train(data, trials=320, seed=1, network=first.network)
    assert words_of(first.task) == words_of(second.task)
    assert second.score < 0.65 < 0.8 < first.curve.accuracy[-1]


@given(st.sets(st.text("abc", max_size=6), min_size=60), st.sets(st.text("!abc", max_size=7)), st.randoms())
def test_a_word_keeps_its_side_among_other_rows_and_symbols(words, more, random):
    words, grown = sorted(words), sorted(words | more) * 2
    random.shuffle(grown)
    (trained, _), (_, tested) = (
        set_aside(cm.Dataset.from_lists(x, [0] * len(x)), 0.3) for x in (words, grown)
    )
    assert not words_of(trained) & words_of(tested)


@pytest.mark.parametrize(("count", "share", "near"), [(2, 0.01, 1), (2, 0.99, 1), (20_000, 0.2, 4000)])
def test_about_the_share_is_set_aside(count, share, near):
    data = cm.Dataset.from_lists([format(number, "b") for number in range(count)], [0] * count)
    assert len(set_aside(data, share)[1]) == pytest.approx(near, rel=0.04)


def test_a_test_set_that_overlaps_is_not_called_held_out():
    data = ["a", "ab", "abb", "b"], [0, 1, 0, 1]
    shared = cm.train(data, test=(["ab", "bb", "b"], [1, 0, 1]), trials=32)
    assert shared.summary()["overlap"] == 2 and "shares 2 of its words" in str(shared)
    drawn = cm.train("tomita:1", test=(["1", "0"], [True, False]), trials=32)
    assert "held" not in str(shared) + str(drawn)
    assert "held-out" in str(cm.train(data, test=(["bb"], [0]), trials=32))


RUN = ["train", "ring:3", "--trials", "150000", "--no-stop-when-solved", "--test-length", "9"]


def interrupt_after(chunks, number, monkeypatch):
    advance, calls = Trainer.advance, iter(range(10**6))

    def interrupted(self, **options):
        if next(calls) == chunks:
            signal.raise_signal(number)
        advance(self, **options)

    monkeypatch.setattr(Trainer, "advance", interrupted)


@pytest.fixture
def usual_ctrl_c():
    """A shell's background jobs inherit an ignored SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_ctrl_c_keeps_a_checkpoint_for_the_same_command(command, tmp_path, monkeypatch, caplog, usual_ctrl_c):
    assert command(*RUN, "--out", tmp_path / "whole").status == 0
    interrupt_after(2, signal.SIGINT, monkeypatch)
    assert command(*RUN, "--out", tmp_path / "cut").status == 130
    kept = (tmp_path / "cut/run.checkpoint").read_bytes()
    other = command(*RUN, "--seed", 1, "--out", tmp_path / "cut")
    assert other.status == 2 and "other settings" in other.err
    assert (tmp_path / "cut/run.checkpoint").read_bytes() == kept
    assert command(*RUN, "--out", tmp_path / "cut").status == 0 and "Going on from trial" in caplog.text
    whole, cut = ({x.name: x.read_bytes() for x in (tmp_path / name).iterdir()} for name in ("whole", "cut"))
    assert whole == cut and len(cut) == 4


def test_a_damaged_checkpoint_starts_again(command, tmp_path):
    (tmp_path / "run.checkpoint").write_bytes(b"chaomata record 1\n\0")
    assert command("train", "ring:3", "--trials", 64, "--out", tmp_path).status == 0
    assert json.loads((tmp_path / "run.json").read_text())["trials"] == 64


def test_a_second_run_is_refused_at_the_start_and_a_killed_one_goes_on(command, tmp_path, caplog):
    arguments = [*RUN[:3], "400000", *RUN[4:], "--out", str(tmp_path), "--checkpoint-every", "0"]
    with subprocess.Popen([sys.executable, "-m", "chaomata", *arguments]) as first:
        try:
            while not (tmp_path / "run.checkpoint").exists():
                assert first.poll() is None
                time.sleep(0.01)
            first.send_signal(signal.SIGSTOP)
            second = command(*arguments)
        finally:
            first.kill()
    assert second.status == 2 and "Another run is training" in second.err
    assert command(*arguments).status == 0 and "Going on from trial" in caplog.text


def test_words_that_earlier_training_may_have_used_are_not_called_held_out(tmp_path):
    data, test = (
        cm.sample("tomita:4", 200, max_length=9),
        cm.sample("tomita:4", 9, min_length=10, max_length=11),
    )

    def further(first, second):
        cm.train(data, trials=32, **first).network.save(tmp_path / "net", overwrite=True)
        return cm.train(data, trials=32, network=tmp_path / "net", **second)

    assert "held-out" in str(further({"held_out": 0.3}, {"seed": 1}))
    for run in further({"test": test}, {}), further({}, {"held_out": 0.3}):
        assert run.overlap is None and "may have used" in str(run)
