import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import chaomata as cm
from chaomata.training.recipes import resolve
from chaomata.training.trainer import Trainer

SMALL = {"hidden_size": 19, "test_trials": 50}


def assert_same(first, second):
    for name, values in first.network.parameters.items():
        np.testing.assert_array_equal(values, second.network.parameters[name])
    np.testing.assert_array_equal(np.array(first.curve), np.array(second.curve))
    assert first.summary() == second.summary()


def test_the_paper_recipe_learns_the_cerny_machine_at_the_edge_of_chaos():
    run = cm.train("cerny:3", "paper", feedback_scale=1.2, stop_when_solved=True)
    assert run.solved
    assert run.score > 0.95 > 0.5 > run.baseline
    assert list(run.reached) == [3, 5, 10, 30, 50]
    assert run.trials == run.trials_to_solve >= run.trials_to_last_length + 200
    assert run.history.length.values[[0, -1]].tolist() == [3, 50]
    assert run.accuracy(length=500) > 0.9


def test_a_run_that_never_reaches_the_last_length_scores_zero():
    run = cm.train("cerny:3", "paper", trials=2000, **SMALL)
    assert (run.status, run.score, run.trials_to_last_length) == ("unsolved", 0, None)
    assert "Did not solve" in str(run)
    unruled = cm.train("cerny:3", "paper", trials=2000, score_needs_last_length=False, **SMALL)
    assert unruled.score == run.test.accuracy > 0


@pytest.mark.parametrize("name", ["parity_check", "tomita:1", "tomita:5", "ring:3", "symmetric:3"])
def test_the_default_recipe_solves_small_machines(name):
    run = cm.train(name)
    assert run.solved
    assert run.trials < run.settings.trials
    assert run.score >= 0.99 > 0.7 > run.baseline


def test_a_clock_is_right_at_neighbouring_lengths():
    run = cm.train("clock:5")
    assert [run.accuracy(length, 1) for length in range(2000, 2005)] == [1] * 5


@pytest.mark.parametrize("recipe", ["paper", "robust"])
def test_chunks_and_checkpoints_do_not_change_a_result(recipe):
    machine = cm.load_machine("parity_check")
    settings = resolve(recipe, trials=6000, lengths=[2, 4], pass_trials=20, check_length=30, **SMALL)
    trainer = Trainer(machine, settings)
    while not trainer.done:
        trainer.advance(trainer.trial + 333)
        state, trainer = trainer.checkpoint(), Trainer(machine, settings)
        trainer.restore(state)
    assert_same(trainer.result(), cm.train(machine, settings))


def test_threads_do_not_change_a_result_and_seeds_do():
    def train(seed):
        return cm.train("cerny:3", "paper", trials=300, hidden_size=257, seed=seed, test_trials=20)

    with threadpool_limits(1):
        alone = train(1)
    with ThreadPoolExecutor(3) as pool:
        first, second, other = pool.map(train, [1, 1, 2])
    assert_same(alone, first)
    assert_same(alone, second)
    assert not np.array_equal(alone.network.feedback_weights, other.network.feedback_weights)


def test_divergence_is_a_status():
    run = cm.train(
        "ring:3", "paper", cell="relu", loss="cross_entropy", feedback_scale=9, lengths=[99], **SMALL
    )
    assert (run.status, run.score) == ("diverged", 0)
    assert run.trials < 1000
    assert "Diverged" in str(run)


def test_a_streak_must_be_unbroken():
    run = cm.train("cerny:3", "paper", trials=3000, pass_trials=7, record_every=1, **SMALL)
    streak, starts = 0, [0]
    for trial, correct in enumerate(run.curve.accuracy, start=1):
        streak = streak + 1 if correct else 0
        if streak == 7:
            streak, starts = 0, [*starts, trial]
    reached = [trial for trial in run.reached.values() if trial is not None]
    assert len(reached) > 2
    assert reached == starts[:5]


def test_an_accuracy_gate_judges_whole_windows():
    chosen = {"curriculum": "accuracy", "pass_trials": 50, "record_every": 50, "pass_accuracy": 0.7}
    run = cm.train("cerny:3", "paper", trials=5000, **chosen, **SMALL)
    assert run.reached[5] == run.curve.trial[np.argmax(run.curve.accuracy >= 0.7)] > 50


@pytest.mark.parametrize(
    ("chosen", "reached"),
    [
        ({"curriculum": "fixed"}, {2: 0, 4: 300, 8: 600}),
        ({"curriculum": "random"}, {8: 0}),
        ({"patience": 100}, {2: 0, 4: 100, 8: 200}),
    ],
)
def test_other_curricula(chosen, reached):
    assert cm.train("ring:3", "paper", trials=900, lengths=[2, 4, 8], **chosen, **SMALL).reached == reached


def test_random_lengths_are_uniform_up_to_the_last():
    # The label is the length, and a network that does not learn always gives the same answer.
    chain = cm.Machine.from_table([[1], [2], [3], [4], [4]])
    blank = {"learning_rate": 0, "readout_range": 0, "correct": "largest", "curriculum": "random"}
    runs = [
        cm.train(chain, "paper", trials=4000, lengths=[4], seed=seed, **blank, **SMALL) for seed in range(8)
    ]
    shares = {run.network.readout_bias.argmax(): run.curve.accuracy.mean() for run in runs}
    assert len(shares) > 2
    assert shares == pytest.approx({answer: 0.25 * (answer > 0) for answer in shares}, abs=0.03)


def test_a_machine_whose_words_all_end():
    run = cm.train(cm.Machine.from_table([[1, 2], [2, -1], [-1, -1]]))
    assert (run.solved, run.test_length, run.score) == (True, 2, 1)
    with pytest.raises(cm.ChaomataError, match="longest word"):
        run.accuracy(3)


def test_labelled_sequences_are_scored_on_held_out_words():
    words = cm.sample("tomita:4", 1500, min_length=0, max_length=14)
    run = cm.train(([words.word(i) for i in range(1500)], [words.outputs[label] for label in words.labels]))
    assert run.score > 0.97
    assert run.test.count == len(run.task) < 800
    assert "held-out" in str(run)


def test_labels_that_cannot_be_predicted_are_not_solved():
    random = np.random.default_rng(0)
    run = cm.train((random.integers(0, 2, (300, 14)), random.random(300) < 0.5), trials=40_000)
    assert run.status == "unsolved"
    assert run.score < 0.75 < 0.85 < run.curve.accuracy[-5:].mean()


def test_training_goes_on_from_a_network_whatever_its_symbol_order():
    machine = cm.load_machine("cerny:3")
    network = cm.train(machine).network
    swapped = cm.Machine.from_table(machine.transitions[:, ::-1], symbols=machine.symbols[::-1])
    assert cm.train(swapped, network=network, trials=64).score > 0.98
    with pytest.raises(cm.ChaomataError, match="hidden_size is 7"):
        cm.train(machine, network=network, hidden_size=7)
    with pytest.raises(cm.ChaomataError, match="lacks the task's"):
        cm.train("cerny:4", network=network)


def test_runs_can_be_sent_between_processes():
    run = cm.train("cerny:3", trials=64, **SMALL)
    assert_same(pickle.loads(pickle.dumps(run)), run)


def test_command_trains_saves_and_evaluates(command, tmp_path):
    trained = command("train", "ring:3", "--lengths", "2,5,20", "--seed", 3, "--out", tmp_path, "--json")
    assert trained.status == 0
    summary = json.loads(trained.out)
    assert summary == json.loads((tmp_path / "run.json").read_text())
    assert summary["trials"] == cm.train("ring:3", lengths=[2, 5, 20], seed=3).trials
    assert (tmp_path / "history.csv").read_text().startswith("trial,accuracy,loss,length\n")
    scored = command("evaluate", tmp_path / "network.safetensors", "ring:3", "--lengths", "7", "--json")
    assert json.loads(scored.out)[0]["accuracy"] == 1
    before = (tmp_path / "network.safetensors").read_bytes()
    again = command("train", "ring:3", "--out", tmp_path)
    assert (again.status, again.out) == (2, "")
    assert "already exists" in again.err
    assert (tmp_path / "network.safetensors").read_bytes() == before


def test_command_trains_on_files_that_a_machine_wrote(command, tmp_path):
    for name, seed in (("train.txt", 0), ("test.csv", 1)):
        assert command("machine", "sample", "tomita:2", tmp_path / name, "--seed", seed).status == 0
    result = json.loads(
        command("train", tmp_path / "train.txt", "--test", tmp_path / "test.csv", "--json").out
    )
    assert result["score"] > 0.97 > 0.8 > result["baseline"]
