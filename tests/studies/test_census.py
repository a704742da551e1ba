import runpy
import sys
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import chaomata as cm
from chaomata.errors import SettingError
from chaomata.studies.census import census, census_machines

EXAMPLES = Path(__file__).parents[2] / "examples"


def connected_tables(states, actions):
    for items in product(range(states), repeat=states * actions):
        table, graph = np.reshape(items, (states, actions)), np.zeros((states, states))
        graph[np.arange(states)[:, None], table] = 1
        if connected_components(graph, connection="strong")[0] == 1:
            yield table


def renamings(table):
    for states, actions in product(*(permutations(range(size)) for size in table.shape)):
        renamed = np.empty_like(table)
        renamed[np.ix_(states, actions)] = np.array(states)[table]
        yield tuple(renamed.ravel().tolist())


@pytest.mark.parametrize(("states", "actions"), [(2, 2), (2, 3), (3, 1), (3, 2)])
def test_the_count_is_burnsides_and_the_classes_hold_every_table_once(states, actions):
    tables, machines = list(connected_tables(states, actions)), census(states, actions)
    fixed = sum(list(renamings(table)).count(tuple(table.ravel())) for table in tables)
    assert fixed / len(list(renamings(tables[0]))) == len(machines)
    covered = [table for machine in machines for table in set(renamings(machine.transitions))]
    assert sorted(covered) == [tuple(table.ravel()) for table in tables]


def test_names_lead_back_to_their_machines():
    for machine in census():
        assert census_machines(machine.name)[0].fingerprint == machine.fingerprint
    assert cm.load_machine("cerny:3").transitions.tolist() in [each.transitions.tolist() for each in census()]
    for name in "census:", "census:a13-b00", "census:a10-b000", "census:b10-a00", "census:1,2":
        with pytest.raises(SettingError):
            census_machines(name)


def test_the_example_runs_and_its_table_counts_the_solved_runs(tmp_path, monkeypatch, capsys):
    quick = {"hidden_size": 8, "trials": 600, "lengths": [2], "pass_trials": 10, "test_trials": 16}
    results = cm.sweep(EXAMPLES / "census.toml", tmp_path, seeds=1, accuracy_lengths=[], workers=1, **quick)
    assert (results.status != "").sum() == 29 * 6
    monkeypatch.setattr(sys, "argv", ["census_figure.py", str(tmp_path)])
    runpy.run_path(str(EXAMPLES / "census_figure.py"), run_name="__main__")
    table = capsys.readouterr().out
    rates = [float(line.split("|")[2]) for line in table.splitlines()[2:]]
    assert len(rates) == 29
    assert rates == sorted(rates)
    assert table.count("1/1") == (results.status == "solved").sum() > 0
    assert (tmp_path / "census.png").read_bytes().startswith(b"\x89PNG")
