import json

import pytest

from chaomata import Machine, load_machine


def test_list_gives_examples_that_load(command):
    entries = json.loads(command("machine", "list", "--json").out)
    listed = command("machine", "list").out
    assert len(entries) == 15
    assert all(entry["usage"] in listed and load_machine(entry["example"]).n_states for entry in entries)


def test_show(command, tmp_path):
    result = command("machine", "show", "cerny:3", "--json", "--diagram", tmp_path / "cerny.svg")
    profile = json.loads(result.out)
    assert (result.status, profile["minimal_states"], profile["reset_word"]) == (0, 3, list("baab"))
    assert "<svg" in (tmp_path / "cerny.svg").read_text()
    assert "b a a b" in command("machine", "show", "cerny:3").out


def test_show_keeps_labels_from_driving_the_terminal(command, tmp_path):
    Machine.from_table([[0]], [["[red]"]], symbols=["a\x1b[2Jb"]).save(tmp_path / "odd.dot")
    shown = command("machine", "show", tmp_path / "odd.dot").out
    assert "[red]" in shown and "\x1b" not in shown


def test_convert_minimises_and_keeps_existing_files(command, tmp_path):
    source, destination = tmp_path / "twice.dot", tmp_path / "once.jff"
    Machine.from_table([[0, 1], [1, 2], [2, 3], [3, 0]], [0, 1, 0, 1]).save(source)
    assert command("machine", "convert", source, destination, "--minimize").status == 0
    assert command("machine", "convert", "cerny:3", destination).status == 2
    converted = load_machine(destination)
    assert converted.n_states == 2 and converted.equivalent(load_machine("parity_check"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["symmetric:20"], "too large"),
        (["absent.dot"], "no such file"),
        (["cerny:3", "--diagram", "picture.bmp"], ".svg"),
        (["cerny:3", "--monoid-cap", "0"], "at least 1"),
    ],
)
def test_bad_input_exits_2(command, arguments, cause):
    result = command("machine", "show", *arguments)
    assert result.status == 2 and cause in result.err
