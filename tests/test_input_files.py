"""Whole files: those of other tools, those that release 0.1.0 wrote, and the literal reading everywhere."""

import json
from pathlib import Path

import pytest

import chaomata as cm
from chaomata.errors import FileError
from chaomata.tasks.load import load_task

INPUTS = Path(__file__).parents[2] / "shared" / "inputs"
CASES = json.loads((INPUTS / "expected.json").read_text("utf-8")) if INPUTS.is_dir() else []
RELEASED = Path(__file__).parent / "stored" / "files_0.1.0"
CAUSES = {
    "brics_range.dot": "range",
    "empty_both_fields.att": "line 2: .*epsilon",
    "empty_input_field.att": "line 2: .*epsilon",
    "extra_column.tsv": "3 columns, and no header",
    "flexfringe.dot": "FlexFringe",
    "integer_weights.att": "weights or .* outputs",
    "label_every_step.csv": "label for every step",
    "label_first.csv": "which column",
    "mdp_bad_sums.dot": "probabilistic",
    "mdp_bad_sums_read.dot": "probabilistic",
    "mistyped_label.csv": "line 6: 'TURE' is neither true nor false",
    "mona_tracks.dot": "columns of bits",
    "one_event_a_row.csv": "one event a row",
    "one_label_arc.att": "mix one and two labels",
    "regex_label.jff": "regular expression",
    "stack_return.dot": "pushdown",
    "start_not_first.att": "state 0 cannot be reached.*--start",
    "two_inputs_a_row.csv": "'0,1' may be one symbol or several",
    "two_machines.att": "several machines",
    "units_row.csv": "line 2: the row is not a transition",
    "unlabelled.words": "no labels",
    "words_as_floats.csv": "leading zeros",
}


@pytest.mark.parametrize("any_task", [False, True])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_files_of_other_tools(case, any_task):
    load = load_task if any_task else cm.load_machine if case["as"] == "machine" else cm.load_dataset
    if case["file"] in CAUSES:
        with pytest.raises(FileError, match=CAUSES[case["file"]]):
            load(INPUTS / case["file"])
        return
    loaded = load(INPUTS / case["file"])
    task = loaded.given if any_task else loaded
    assert list(task.symbols) == case.get("symbols", list(task.symbols))
    assert len(task.outputs) == case.get("n_outputs", len(task.outputs))
    for word, output in case.get("words", []):
        if case["as"] == "machine":
            assert task.output(word) == output
        else:
            assert (word, output) in task.spelled(task.symbols, task.outputs)


@pytest.mark.parametrize(("name", "digest"), json.loads((RELEASED / "fingerprints.json").read_text()).items())
def test_files_of_the_first_release_open_unchanged(name, digest):
    assert load_task(RELEASED / name).given.fingerprint == digest


def test_the_literal_reading_in_commands_and_studies(command, tmp_path):
    (machine := tmp_path / "m.csv").write_text(",a-z,b\n>p,q,p\n*q,p,q\n")
    (data := tmp_path / "d.csv").write_text("word,label\nab,yes\nb,no\nbb,yse\n")
    refused = command("machine", "show", machine)
    assert refused.status == 2 and "literal:" in refused.err
    shown = command("machine", "show", f"literal:{machine}", "--json")
    assert json.loads(shown.out)["symbol_names"] == ["a-z", "b"]
    assert cm.load_dataset(Path(f"literal:{data}")).outputs == ("no", "yes", "yse")
    (tmp_path / "study.toml").write_text('machine = "literal:m.csv"\n')
    assert [task.symbols for task in cm.make_study(tmp_path / "study.toml").tasks.values()] == [("a-z", "b")]
