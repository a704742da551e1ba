"""What a study's index says about its settings."""

import pytest

import chaomata as cm
from chaomata.studies.index import make_index
from chaomata.studies.points import expand


@pytest.mark.parametrize(
    ("keys", "name", "stated"),
    [
        ({"vary": {"recipe": ["paper", "robust"]}}, "optimizer", "varies"),
        ({"vary": {"recipe": ["paper", "robust"]}, "trials": 7}, "trials", 7),
        ({"vary": {"recipe": ["paper"]}}, "optimizer", "sgd"),
        ({"learning_rate": [0.1, 0.2]}, "input_learning_rate", None),
        ({"recipe": "paper", "loss": ["squared", "cross_entropy"]}, "correct", "varies"),
    ],
)
def test_a_setting_is_stated_as_the_runs_have_it(keys, name, stated):
    study = cm.make_study(machine="cerny:3", **keys)
    assert make_index(study, expand(study))["study"]["settings"][name] == stated


def test_a_comparison_notices_another_test_file(tmp_path):
    def results(name):
        (tmp_path / name).write_text("sequence,label\na b,1\nb a,0\n")
        keys = {"machine": "cerny:3", "recipe": "paper", "trials": 5, "hidden_size": 4}
        return cm.sweep(test=str(tmp_path / name), workers=1, **keys)

    found = cm.write_comparison(results("one.csv"), results("other.csv"), tmp_path)
    assert [row[0] for row in found.differences] == ["test"]
