"""Endless words, their counterexamples, and what "solved" means."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from field_cells import MinGRU, MinimalGated
from hypothesis import given, settings
from hypothesis import strategies as st
from verification.wired import wired, with_slow_fault

import chaomata as cm
from chaomata.graph import saturation
from chaomata.studies.points import expand
from chaomata.tasks.policy import automatic_window, covering_policy
from chaomata.training import judge
from chaomata.training.recipes import resolve
from chaomata.training.rounds import Rounds
from chaomata.training.trainer import Stopped, Trainer

SMALL = {"hidden_size": 19, "test_trials": 20, "test_length": 20}


def endless(machine, **chosen):
    trainer = Trainer(machine, resolve(**SMALL | chosen))
    trainer.memory.course["endless"] = 1
    return trainer


def words_read(trainer, batches):
    """Every row's word so far, with its labels, after each window. A batch must be one group."""
    words = {}
    for _ in range(batches):
        trainer.advance(trainer.trial + 1)
        for row, reader in enumerate(trainer.memory.readers):
            symbols, labels = trainer.memory.symbols[: trainer.plan.window], trainer.memory.labels
            read = [pair for pair in zip(symbols[:, row], labels[:, row], strict=False) if pair[1] >= 0]
            words[row] = (words[row] if reader["first"] else []) + read
            yield words[row]


@settings(max_examples=15)
@given(st.data())
def test_every_endless_word_is_defined_and_has_the_machines_labels(data):
    states, symbols = data.draw(st.integers(1, 6)), data.draw(st.integers(1, 3))
    random = np.random.default_rng(data.draw(st.integers(0, 999)))
    table = random.integers(-1, states, (states, symbols))
    table[0, 0] = states - 1
    machine = cm.Machine.from_table(table, random.integers(2, size=states))
    trainer, longest = endless(machine, window=5, batch_size=8), 0
    for word in words_read(trainer, 60):
        state, longest = machine.table.start, max(longest, len(word))
        for symbol, label in word:
            assert (
                machine.table.next_state[state, symbol] >= 0 and machine.table.label[state, symbol] == label
            )
            state = machine.table.next_state[state, symbol]
    assert longest == trainer.memory.course["longest"][0] > 0


@pytest.mark.parametrize(("name", "least"), [("dyck:1,12", 0.1), ("dyck:2,4", 0.05), ("ring:30", 0.8)])
def test_the_policy_meets_every_transition_often(name, least):
    """By the exact visits of its chain, as a share of the mean. Uniform symbols do worse."""
    policy = covering_policy(cm.load_machine(name), 1)

    def rarest(shares):
        size = len(shares)
        chain = np.zeros((size, size))
        np.add.at(chain, (np.arange(size)[:, None], policy.next_state), shares * (1 - policy.ending[:, None]))
        visits = np.linalg.inv(np.eye(size) - chain)[policy.start, :, None] * shares
        return visits.min() / visits.mean()

    assert (
        rarest(np.diff(policy.shares, prepend=0))
        > least
        > rarest(np.full(policy.shares.shape, 1 / policy.n_symbols))
    )


def test_separating_symbols_spell_a_shortest_distinguishing_word():
    machine = cm.load_machine("dyck:1,7").minimize()
    policy, lengths = covering_policy(machine, 12), []
    for first in range(machine.n_states):
        for second in range(first):
            one, other, length = first, second, 1
            while policy.label[one, (symbol := policy.separating[one, other])] == policy.label[other, symbol]:
                one, other, length = (
                    policy.next_state[one, symbol],
                    policy.next_state[other, symbol],
                    length + 1,
                )
            word = replace(machine, start=first).distinguishing_word(replace(machine, start=second))
            assert length == len(word) or not word
            lengths.append(length)
    assert automatic_window(machine) == 3 * max(lengths) == 21


@pytest.mark.parametrize("length", [9, 200])
def test_a_counterexample_is_read_again_and_so_are_words_like_it(length):
    """With one output nothing is wrong, so no other counterexample arises."""
    trainer = endless(cm.Machine.from_table([[0] * 5], ["x"]), pass_trials=10**6)
    planted = np.random.default_rng(0).integers(5, size=length, dtype=np.int32)
    Rounds(trainer.memory, trainer.settings).replay([planted])
    read = [[symbol for symbol, _ in word] for word in words_read(trainer, 400)]
    begun = Counter(word[:9] == list(planted[:9]) for word in read if word[:6] == list(planted[:6]))
    assert begun[True] and begun[False]
    assert any(word[:60] == list(planted[:60]) or word[:length] == list(planted) for word in read)


@pytest.mark.parametrize(
    ("name", "cell"), [("dyck:2,2", "tanh"), ("flip_flop:3", "tanh"), ("tomita:3", "gru"), ("ring:3", "lstm")]
)
def test_the_default_run_ends_in_a_proof_of_the_network_that_it_returns(name, cell):
    run = cm.train(name, cell=cell)
    assert (run.status, run.verdict, run.network.hardened) == ("solved", "proved", False)
    assert cm.check_certificate(run.verification.certificate, run.network, name)
    assert cm.refute(run.network, name, effort=0.05, seed=7).counterexample is None
    assert "\nproved: " in str(run) and run.longest_word > 40


def test_a_refuted_run_is_unsolved_and_shows_its_word(command, tmp_path):
    machine = cm.load_machine("dyck:2,3")
    run = cm.train(machine, trials=3000)
    word = run.verification.counterexample
    assert (run.status, run.verdict, run.trials_to_solve) == ("unsolved", "refuted", None)
    assert run.network.output(word) != machine.output(word) and run.verification.refutation.word_text in str(
        run
    )
    assert "\nrefuted: " in command("train", "dyck:2,3", "--trials", 3000, "--out", tmp_path).out
    assert json.loads((tmp_path / "run.json").read_text())["counterexample"] == list(word)
    assert not (tmp_path / "certificate.safetensors").exists()


def test_the_folder_holds_a_certificate_that_checks(command, tmp_path):
    assert "\nproved: " in command("train", "tomita:4", "--out", tmp_path).out
    files = (tmp_path / f"{name}.safetensors" for name in ("certificate", "network"))
    assert command("check", *files, "tomita:4").status == 0


def test_a_network_that_passes_the_sample_is_repaired_and_a_proved_one_is_left_alone():
    sampled = cm.train("dyck:2,2", "bounded")
    assert sampled.solved and cm.refute(sampled.network, "dyck:2,2").counterexample
    repaired = cm.train("dyck:2,2", network=sampled.network)
    again = cm.train("dyck:2,2", network=repaired.network)
    assert (repaired.verdict, again.verdict, again.trials) == ("proved", "proved", 0)
    np.testing.assert_array_equal(again.network.feedback_weights, repaired.network.feedback_weights)


def test_a_try_at_a_proof_that_spoils_the_network_is_undone(monkeypatch):
    monkeypatch.setattr(judge, "THOROUGH_EFFORT", 0.02)
    monkeypatch.setattr(judge.Prover, "_attempt", lambda *_: judge.Attempt(None, ""))
    trainer = Trainer("parity_check", resolve(proof_rounds=1, **SMALL))
    while not trainer.memory.course["kept"]:
        trainer.advance()
    right = trainer.network()
    while not trainer.done:
        trainer.memory.weights[:] *= not trainer.is_due
        trainer.advance()
    run = trainer.result()
    assert (run.status, run.verdict) == ("solved", "unknown") and "no proof" in str(run)
    np.testing.assert_array_equal(run.network.feedback_weights, right.feedback_weights)


def test_a_try_at_a_proof_that_diverges_loses_nothing(monkeypatch):
    monkeypatch.setattr(judge, "THOROUGH_EFFORT", 0.02)
    monkeypatch.setattr(judge.Prover, "_attempt", lambda *_: judge.Attempt(None, ""))
    trainer = Trainer("parity_check", resolve(**SMALL))
    while not trainer.memory.course["kept"]:
        trainer.advance()
    right, trainer.memory.weights[:] = trainer.network(), np.nan
    while not trainer.done:
        trainer.advance()
    assert trainer.result().solved
    np.testing.assert_array_equal(trainer.network().feedback_weights, right.feedback_weights)


@pytest.mark.parametrize(
    ("cell", "sides"), [("tanh", []), ("gru", [-1]), ("lstm", [-1]), (MinimalGated, [1]), (MinGRU, [])]
)
def test_only_a_gate_that_keeps_the_state_is_shut_and_never_a_layers_only_memory(cell, sides):
    wiring = cm.train(
        "parity_check", "paper", cell=cell, layers=2, trials=0, **SMALL
    ).network.structure.wiring
    steps = {wiring.state[name]: new for name, new in wiring.next.items()}
    assert list(saturation._closed_sides(steps).values()) == 2 * sides


def test_the_verdict_is_of_the_last_network_when_training_goes_on():
    trainer = Trainer("parity_check", resolve(trials=400_000, stop_when_solved=False, **SMALL))
    while not (trainer.is_due and trainer.trial == 400_000):
        trainer.advance()
    assert trainer.solved_at < 400_000
    trainer.memory.weights[:] = 0
    trainer.advance()
    assert (trainer.done, trainer.result().status, trainer.result().verdict) == (True, "unsolved", "refuted")


@pytest.mark.parametrize(
    "chosen",
    [
        {},
        {"cell": "lstm", "learn_start": True, "batch_size": 37, "trials": 30_000},
        {"supervision": "last", "layers": 2},
    ],
)
def test_a_run_resumes_to_the_same_bits_even_from_within_the_judge(chosen):
    machine, chosen = cm.load_machine("dyck:1,3"), resolve(**SMALL | chosen)
    trainer, stops = Trainer(machine, chosen), 0

    def stop(*_):
        raise Stopped

    while not trainer.done:
        if trainer.is_due:
            with pytest.raises(Stopped):
                trainer.advance(report=stop)
            stops += 1
        state, trainer = trainer.checkpoint(), Trainer(machine, chosen)
        trainer.restore(state)
        trainer.advance(trainer.trial + 4321)
    state, trainer = trainer.checkpoint(), Trainer(machine, chosen)
    trainer.restore(state)
    resumed, whole = trainer.result(), cm.train(machine, chosen)
    assert stops and resumed.summary() == whole.summary()
    for name, values in whole.network.weights.items():
        np.testing.assert_array_equal(values, resumed.network.weights[name])


def counter(last):
    """Its outputs are parity's up to length 10, and then `last`'s."""
    return cm.Machine.from_function(
        lambda state, symbol: (min(state[0] + 1, 11), (state[1] + symbol) % 2),
        (0, 0),
        [0, 1],
        output=lambda state: state[1] if state[0] <= 10 else last(state[1]),
    )


@pytest.mark.parametrize(
    "chosen", [{"recipe": "bounded"}, {"check_length": 10, "verification": "none"}, {"check_trials": 0}]
)
def test_no_word_past_the_training_length_affects_a_bounded_run(chosen):
    one, other = (cm.train(counter(last), lengths=[3, 10], **chosen) for last in (int, lambda bit: 1 - bit))
    assert one.solved and (one.trials, one.longest_word, one.verdict) == (other.trials, 10, None)
    np.testing.assert_array_equal(one.network.feedback_weights, other.network.feedback_weights)
    assert "Nothing was verified" in str(one) and "had 10 symbols" in str(one)


def test_with_no_validation_the_windows_must_be_passed():
    chosen = {"window": 8, "check_trials": 0, "optimizer": "muon", "learning_rate": 0.01, "lengths": [2]}
    assert not cm.train("symmetric:4", "bounded", trials=3200, **chosen, **SMALL).solved
    assert cm.train("parity_check", "bounded", **chosen, **SMALL).solved


def test_the_validation_words_are_part_of_the_last_search(monkeypatch):
    """The fault lies deeper than any search with so little effort goes."""
    monkeypatch.setattr(judge, "THOROUGH_EFFORT", 1e-3)
    monkeypatch.setattr(judge, "QUICK_EFFORT", 1e-3)
    machine = cm.load_machine("clock:3")
    given = {"network": with_slow_fault(wired(machine)), "trials": 0, "check_trials": 1, "test_length": 5}
    assert cm.train(machine, **given).verdict == "unknown"
    assert cm.train(machine, check_length=30_001, **given).verdict == "refuted"


def test_the_longest_word_counts_the_curriculum_that_was_reached_and_the_sample():
    assert cm.train("ring:3", "paper", trials=50, **SMALL).longest_word == 3
    assert cm.train("parity_check", "bounded", check_length=300).longest_word == 300


def test_given_lengths_are_a_curriculum_of_whole_words_as_in_the_bounded_recipe():
    run = cm.train("ring:3", lengths=[2, 5, 9])
    assert run.verdict == "proved" and 0 == run.reached[2] < run.reached[5] < run.reached[9]
    assert (run.settings.patience, run.settings.pass_accuracy) == (100_000, 0.98)


def test_another_optimiser_gets_the_rates_that_suit_it():
    adam, bounded = resolve(optimizer="adam"), cm.RECIPES["bounded"]
    assert (adam.feedback_learning_rate, adam.weight_decay) == (bounded.feedback_learning_rate, 0)
    assert resolve(optimizer="adam", learning_rate=0.5).feedback_learning_rate is None


@pytest.mark.parametrize("chosen", [{"verification": "prove"}, {"window": 8}, {"saturation": 1}])
def test_data_has_no_machine_to_verify_against(chosen):
    with pytest.raises(cm.ChaomataError, match="needs a machine"):
        cm.train(cm.sample("tomita:4", 50), **chosen)


def test_a_study_names_its_test(tmp_path):
    keys = {"machine": "parity_check", "verification": ["none", "prove"], "accuracy_lengths": [], **SMALL}
    results = cm.sweep(out=tmp_path, **keys)
    assert results.solved_by.values.ravel().tolist() == ["sample", "refuter"]
    assert results.verdict.values.ravel().tolist() == ["", "proved"]
    assert results.longest_word.min() > 40
    page = cm.write_report(results, tmp_path).page.read_text()
    assert "nothing was verified" in page and "the refuter found no wrong answer" in page


def test_runs_stored_under_the_first_default_recipe_keep_their_identity():
    study = cm.make_study(machine="parity_check", recipe="bounded", check_length=1000)
    assert expand(study)[0].digest == "86fe945aadc797ff57499b1f2e83332a"
