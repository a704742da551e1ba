import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from dynamics.reference import exact, gaussian, with_feedback

import chaomata as cm
from chaomata.dynamics import survey
from chaomata.report import page
from chaomata.tasks.load import load_task

QUICK = "--steps", 100, "--longest", 30
MARKUP = "<img src=x>$\\frac$"


@pytest.fixture
def inspect(command, tmp_path, monkeypatch):
    """Save a network and run the command on it."""
    monkeypatch.setattr(page, "DOTS_PER_INCH", 30)

    def run(network, *arguments):
        network.save(tmp_path / "net.safetensors", overwrite=True)
        return command("inspect", tmp_path / "net.safetensors", *arguments, *QUICK)

    return run


def measure(network, task=None, **options):
    usual = {"exponents": None, "steps": 100, "longest": 30, "count": None, "seed": 0, "progress": False}
    return survey.survey(network, None if task is None else load_task(task), **usual | options)


def test_with_a_machine_the_json_holds_the_functions_results(inspect, tmp_path):
    network = gaussian("lstm")
    found = json.loads(inspect(network, "ring:3", "--json").out)
    spectrum = cm.lyapunov_spectrum(network, task="ring:3", steps=100)
    assert found["lyapunov"]["task_input"]["exponents"] == spectrum.tolist()
    assert found["accuracy_by_length"]["accuracy"][-1] == cm.evaluate(network, "ring:3", 30).accuracy
    assert found["pca"]["separation"] == cm.state_pca(network, "ring:3").separation
    assert {orbit["symbol"] for orbit in found["orbits"]} == {None, "a", "b"}
    assert not found["hardened"] and found["page"] == str(tmp_path / "net.html")
    assert (tmp_path / "net.html").read_text().count("<figure") == 5


def test_a_hardened_network_with_no_task_says_both(inspect, tmp_path):
    (path := tmp_path / "net.html").write_text(page.MARK)
    result = inspect(replace(exact(cm.load_machine("ring:3")), hardened=True), "--overwrite")
    assert result.status == 0 and "1 cycle of period 3" in result.out
    for text in result.out, path.read_text():
        assert "is hardened" in text and "Give a machine" in text


def test_a_pytorch_file_is_inspected_on_a_data_set(command, tmp_path):
    machine = cm.load_machine("ring:3")
    safetensors.numpy.save_file(exact(machine).state_dict(), path := tmp_path / "model.safetensors")
    cm.sample(machine, 50, max_length=5).save(data := tmp_path / "words.csv")
    assert "--cell" in command("inspect", path, data).err
    names = "--symbols", ",".join(machine.symbols), "--outputs", ",".join(machine.outputs)
    found = json.loads(command("inspect", path, data, "--cell", "relu", *names, "--json", *QUICK).out)
    assert found["accuracy_by_length"]["accuracy"] == [1] * 5 and found["pca"]["grouped_by"] == "label"


@pytest.mark.parametrize(("content", "flags"), [(page.MARK, []), ("mine", []), ("mine", ["--overwrite"])])
def test_nothing_is_overwritten(inspect, tmp_path, content, flags):
    (path := tmp_path / "net.html").write_text(content)
    result = inspect(gaussian(), *flags)
    assert (result.status, path.read_text()) == (2, content) and "exists" in result.err


@pytest.mark.parametrize(
    ("network", "arguments", "message"),
    [
        (gaussian(), ["tomita:3"], "lacks the task's symbols"),
        (gaussian(), ["--exponents", 0], "exponents"),
        (gaussian(), ["--start", "1"], "give the machine"),
        (with_feedback(np.full((7, 7), np.nan)), [], "diverged"),
    ],
)
def test_bad_input_gets_a_message_and_no_page(inspect, tmp_path, network, arguments, message):
    result = inspect(network, *arguments)
    assert result.status == 2 and message in result.err and not (tmp_path / "net.html").exists()


def test_an_exploding_network_gets_a_page_that_says_so(inspect):
    result = inspect(with_feedback(100 * np.eye(7), "relu", input_bias=np.ones(7)), "ring:3")
    assert result.status == 0 and "without bound" in result.out and "not drawn" in result.out


def test_exponents_are_added_until_the_dimension_is_known(monkeypatch):
    monkeypatch.setattr(survey, "FIRST_EXPONENTS", 1)
    monkeypatch.setattr(survey, "ORBIT_STATE_SIZE", 50)
    found = measure(gaussian(units=100, gain=3, bias=0))
    assert 1 < found.spectra["no input"].kaplan_yorke < len(found.spectra["no input"])
    assert not found.orbits and "Orbits are left out" in repr(found)


@pytest.mark.peers
def test_the_page_in_a_browser(tmp_path):
    from playwright.sync_api import sync_playwright

    machine = cm.Machine.from_table(
        [[1, 0], [0, 1]], symbols=[MARKUP, "b"], states=[MARKUP, "_"], name=MARKUP
    )
    cm.write_inspection(exact(machine), machine, out=(path := tmp_path / "page.html"), longest=30)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        tab, requests, messages = browser.new_page(offline=True), [], []
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: messages.append(message.text))
        tab.goto(path.as_uri())
        assert tab.inner_text("h1") == f"Dynamics of a network on {MARKUP}"
        assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 500)") == [True] * 5
        tab.get_by_text("Orbits found").click()
        assert MARKUP in tab.inner_text("details[open]")
        tab.set_viewport_size({"width": 360, "height": 700})
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
        browser.close()
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert not messages
