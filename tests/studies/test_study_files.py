from contextlib import suppress
from pathlib import Path

import pytest
from damage import damaged
from hypothesis import given, settings
from hypothesis import strategies as st

import chaomata as cm
from chaomata.errors import FileError, LimitError
from chaomata.studies.index import make_index
from chaomata.studies.points import expand
from chaomata.studies.study import KEYS
from chaomata.training.settings import SETTINGS

CLEAN = """\
name = "Černý"
recipe = "paper"
seeds = 2
lengths = [2, 4]
measure = ["lyapunov_along"]

[vary]
machine = ["cerny:3", "ring:3"]
feedback_scale = [0.5, 1.0]
"""


def index(*arguments, **keys):
    study = cm.make_study(*arguments, **keys)
    return make_index(study, expand(study))


@pytest.fixture
def read(tmp_path):
    def run(content, **keys):
        (path := tmp_path / "study.toml").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return index(path, **keys)

    return run


@pytest.mark.parametrize(
    "variant",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  # remark\n\t"),
        CLEAN.replace('"', "'").rstrip(),
        CLEAN.replace("[0.5, 1.0]", "[\n  5e-1,\n  1,\n]"),
        CLEAN.replace("seeds = 2", "seeds = [1, 0, 1]"),
        CLEAN.replace("seeds = 2\n", "") + "seed = [0, 1]",
        CLEAN.replace("[vary]", "[[vary]]"),
        CLEAN.replace("[vary]", ""),
    ],
)
def test_a_file_as_people_write_it_is_the_same_study(variant, read):
    found, clean = read(variant), read(CLEAN)
    assert found["dimensions"] == {
        "machine": ["cerny:3", "ring:3"],
        "feedback_scale": [0.5, 1],
        "seed": [0, 1],
    }
    assert (found["name"], found["points"]) == (clean["name"], clean["points"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("feedback_scale", "feedback_scael"), "Did you mean 'feedback_scale'"),
        (CLEAN.replace("feedback_scale", "feedback-scale"), "Did you mean 'feedback_scale'"),
        (CLEAN.replace("feedback_scale", "FEEDBACK_SCALE"), "Did you mean 'feedback_scale'"),
        (CLEAN.replace("[vary]", "[Vary]"), "Did you mean 'vary'"),
        (CLEAN.replace("cerny:3", "cerni:3"), "Did you mean 'cerny'"),
        (CLEAN.replace("lyapunov_along", "lyapunov_alon"), "Did you mean 'lyapunov_along'"),
        (CLEAN.replace("seeds = 2\n", "") + "seeds = 2", "above \\[vary\\]"),
        (CLEAN.replace('"paper"', "“paper”"), "not valid TOML.*line 2"),
        (CLEAN.replace("[0.5, 1.0]", "[]"), "feedback_scale is an empty list"),
        (CLEAN.replace("0.5", '"0.5"'), "must be a finite number.*At machine=cerny:3"),
        (CLEAN.replace("0.5", "nan"), "must be a finite number"),
        (CLEAN.replace("seeds = 2", "seeds = 0"), "at least 1"),
        (CLEAN.replace("ring:3", "absent.dot"), "absent.dot: no such file"),
        (CLEAN + "feedback_scale = [2.0]", "not valid TOML"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("", "names no machine"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_mistake_is_named(content, message, read):
    with pytest.raises(cm.ChaomataError, match=message):
        read(content)


def test_keywords_replace_the_files_keys(read):
    assert read(CLEAN, feedback_scale=2.0, seeds=[5])["dimensions"] == {
        "machine": ["cerny:3", "ring:3"],
        "seed": [5],
    }


def test_paths_are_relative_to_the_file(read, tmp_path):
    cm.load_machine("cerny:3").save(tmp_path / "door.dot")
    assert read('machine = "door.dot"')["study"]["machine"] == "door.dot"
    with pytest.raises(FileError):
        read("", machine="door.dot")


@pytest.mark.parametrize(
    "keys",
    [
        {"seeds": 10**12},
        {"seeds": range(10**12)},
        {"seeds": 2000, "trials": range(2000)},
        {"machine": "census:9,9"},
        {"hidden_size": [8, 10**6]},
        {"vary": [{name: range(1, 60)} for name in ("trials", "patience", "truncation", "test_trials")]},
    ],
)
def test_a_study_past_a_limit_is_refused_quickly(keys):
    with pytest.raises(LimitError):
        index(**{"machine": "cerny:3"} | keys)


def test_damaged_files_give_a_study_or_a_message(read):
    refused = 0
    for text in damaged(CLEAN, 500):
        try:
            read(text)
        except cm.ChaomataError:
            refused += 1
    assert 100 < refused < 500


SCALARS = (
    st.integers(-2, 12)
    | st.floats()
    | st.booleans()
    | st.dates()
    | st.sampled_from(["", "none", "paper", "gru", "ring:3", "census:", "verdict", "a\0.csv", "x" * 300, "."])
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.fixed_dictionaries({"a": inner})
)
# The keys that the reader itself interprets are drawn as often as all the plain settings.
OWN_KEYS = [key for key in KEYS if key not in SETTINGS or key in ("seed", "lengths", "feedback_matrix")]
TABLES = st.dictionaries(st.sampled_from(OWN_KEYS) | st.sampled_from(KEYS), VALUES, max_size=2)


@settings(max_examples=300)
@given(TABLES, TABLES)
def test_values_of_any_type_give_a_study_or_a_message(top, vary):
    with suppress(cm.ChaomataError):
        assert index(**{"machine": "cerny:3", "vary": vary} | top)["points"]


def test_the_example_has_every_way_to_set_the_dynamics():
    found = index(Path(__file__).parents[2] / "examples" / "dynamics.toml")["dimensions"]
    for name in "feedback_init", "feedback_distribution", "feedback_norm":
        assert set(found[name]) == set(SETTINGS[name].type.__args__)
    assert len(found["target_lyapunov"]) > 1 < len(found["sensitivity_rate"])
