from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from machines.random_machines import machines
from matplotlib.figure import Figure

from chaomata import ChaomataError, Machine, load_machine
from chaomata.machines.captions import captions
from chaomata.machines.diagram import diagram_svg
from chaomata.machines.layout import lay_out


def texts(machine):
    return [node.text for node in ElementTree.fromstring(diagram_svg(machine)).findall(".//{*}text")]


def test_every_state_and_arrow_is_labelled():
    assert sorted(texts(load_machine("cerny:3"))) == ["0", "1", "2", "a", "a", "a, b", "b", "b"]


def test_labels_stay_literal_text():
    states = ["<script>alert(1)</script>", r"$\frac$", "状態", "a\x1b\x00"]
    shown = texts(Machine.from_table([[1], [2], [3], [0]], states=states, symbols=["$x$&"]))
    assert {
        "q0 = <script>alert(1)</script>",
        r"q1 = $\frac$",
        "q2 = 状態",
        r"q3 = 'a\x1b\x00'",
        "$x$&",
    } <= set(shown)


@settings(max_examples=25)
@given(machines(most_states=9, symbols="abc"))
def test_states_keep_apart_and_arrows_run_from_rim_to_rim(machine):
    layout = lay_out(machine.n_states, machine.start, dict.fromkeys(captions(machine).arrows, 10 + 10j), 15)
    distances = abs(layout.centers[:, None] - layout.centers) + 99 * np.eye(machine.n_states)
    assert distances.min() > 40
    assert set(layout.curves) == {(s, t) for s, row in enumerate(machine.transitions) for t in row if t >= 0}
    for pair, curve in layout.curves.items():
        assert abs(curve[[0, -1]] - layout.centers[list(pair)]) == pytest.approx(15, abs=0.1)


def test_text_scales_with_the_axes():
    def font_size(inches):
        figure = Figure(figsize=(inches, inches))
        ax = load_machine("tomita:5").draw(figure.subplots())
        figure.draw_without_rendering()
        return ax.texts[0].get_fontsize()

    assert font_size(6) == pytest.approx(2 * font_size(3))


@pytest.mark.parametrize(("suffix", "magic"), [("png", b"\x89PNG"), ("PDF", b"%PDF"), ("svg", b"<?xml")])
def test_saving_by_suffix_never_overwrites(tmp_path, suffix, magic):
    path = tmp_path / f"machine.{suffix}"
    load_machine("tomita:1").save(path)
    with pytest.raises(ChaomataError, match="already exists"):
        load_machine("cerny:3").save(path)
    assert path.read_bytes().startswith(magic)


@pytest.mark.parametrize("name", ["symmetric:5", "cyclic:30,all"])
def test_a_huge_diagram_is_refused_and_jupyter_falls_back_to_text(name):
    with pytest.raises(ChaomataError, match="at most"):
        diagram_svg(load_machine(name))
    assert load_machine(name)._repr_svg_() is None
