import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from machines.random_machines import machines
from matplotlib.figure import Figure
from matplotlib.patches import Circle, PathPatch, Polygon
from scipy.spatial.distance import cdist, pdist

from chaomata import ChaomataError, Machine, load_machine
from chaomata.machines.diagram import diagram_svg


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


@pytest.mark.parametrize("name", [r"\N", r"a\lb", "\\", "<b>x</b>", "&amp;", '"', '<g id="x"'])
def test_what_graphviz_would_interpret_is_shown_as_written(name):
    assert sorted(texts(Machine.from_table([[0]], states=["s"], symbols=[name]))) == sorted([name, "s"])


@settings(max_examples=25, deadline=None)
@given(machines(most_states=40, symbols="abc"))
def test_states_keep_apart_and_each_arrow_joins_its_own(machine):
    ax = machine.draw(Figure().subplots())
    circles = [patch for patch in ax.patches if isinstance(patch, Circle)]
    centers = np.array(list(dict.fromkeys(circle.center for circle in circles)))
    assert len(centers) == machine.n_states
    assert len(circles) - len(centers) == (machine.emissions.sum() if machine.kind == "dfa" else 0)
    assert pdist(centers).min(initial=np.inf) > 2 * circles[0].radius

    tails = [patch.get_path().vertices[0] for patch in ax.patches if isinstance(patch, PathPatch)]
    heads = [patch.get_xy()[:3].mean(axis=0) for patch in ax.patches if isinstance(patch, Polygon)]
    start, *arrows = zip(*(cdist(ends, centers).argmin(axis=1) for ends in (tails, heads)), strict=True)
    assert start[1] == machine.start
    assert set(arrows) == {(s, t) for s, row in enumerate(machine.transitions) for t in row if t >= 0}


@pytest.mark.parametrize("name", ["tomita:3", "symmetric:5", "cyclic:22,all"])
def test_an_svg_has_no_ids_to_clash_in_a_page(name):
    svg = diagram_svg(load_machine(name))
    assert not ElementTree.fromstring(svg).findall(".//*[@id]") and "url(#" not in svg


def test_threads_draw_what_one_does():
    several = [load_machine(name) for name in ("tomita:3", "ring:30", "cerny:4")] * 2
    with ThreadPoolExecutor(len(several)) as pool:
        assert list(pool.map(diagram_svg, several)) == list(map(diagram_svg, several))


def test_graphviz_is_imported_only_to_draw_and_stays_silent(tmp_path):
    program = """
import sys, chaomata as cm
cm.load_machine("cerny:3").save("m.dot")
machine = cm.load_machine("m.dot")
assert "pygraphviz" not in sys.modules
machine.save("small.png")
cm.load_machine("ring:30").save("large.svg")
"""
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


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


@pytest.mark.parametrize("name", ["ring:121", "cyclic:23,all"])
def test_a_huge_diagram_is_refused_and_jupyter_falls_back_to_text(name):
    with pytest.raises(ChaomataError, match="at most"):
        diagram_svg(load_machine(name))
    assert load_machine(name)._repr_svg_() is None
