"""What `device="cuda"` refuses, before any work."""

import os
import subprocess
import sys

import pytest

import chaomata as cm
from chaomata.training.recipes import resolve
from chaomata.training.trainer import Trainer, advance_together


@pytest.fixture
def no_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)


@pytest.mark.usefixtures("no_extra")
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("cell", "gru"),
        ("hidden_size", 129),
        ("batch_size", 2),
        ("supervision", "every"),
        ("loss", "cross_entropy"),
        ("optimizer", "adam"),
        ("momentum", 0.9),
        ("weight_decay", 0.1),
        ("clip", 1.0),
        ("hidden_noise", 0.1),
        ("start_noise", 0.1),
        ("sensitivity_rate", 0.1),
    ],
)
def test_an_uncovered_setting_is_named_with_no_gpu(name, value):
    with pytest.raises(cm.ChaomataError, match=f"does not cover {name}={value!r} "):
        cm.train("cerny:3", "paper", device="cuda", **{name: value})


def test_the_default_recipe_is_refused_with_every_cause(command):
    result = command("train", "cerny:3", "--device", "cuda")
    assert result.status == 2
    assert all(word in result.err for word in ("batch_size", "optimizer", "hidden_noise", "paper"))


def test_a_size_that_the_task_decides_is_refused_before_a_sweep(tmp_path):
    with pytest.raises(cm.ChaomataError, match="does not cover hidden_size=256"):
        cm.sweep(out=tmp_path / "runs", machine="ring:101", recipe="paper", hidden_size=None, device="cuda")
    assert not list(tmp_path.glob("runs/*"))


@pytest.mark.usefixtures("no_extra")
@pytest.mark.parametrize(("flags", "cause"), [([], "chaomata[gpu]"), (["--clip", 1], "does not cover clip")])
@pytest.mark.parametrize("verb", ["sweep", "reproduce"])
def test_a_study_is_refused_and_nothing_is_written(command, tmp_path, verb, flags, cause):
    study = tmp_path / "study.toml"
    study.write_text(f'machine = "cerny:3"\nrecipe = "paper"\ndevice = "cuda"\nclip = {len(flags)}\n')
    arguments = [study] if verb == "sweep" else ["--device", "cuda", *flags]
    result = command(verb, *arguments, "--out", tmp_path / "runs")
    assert result.status == 2
    assert cause in result.err
    assert not list(tmp_path.glob("runs/*"))


def test_a_data_set_is_refused():
    with pytest.raises(cm.ChaomataError, match="is a data set"):
        cm.train(cm.sample("cerny:3", 50), "paper", device="cuda")


@pytest.mark.usefixtures("no_extra")
def test_a_missing_extra_is_named():
    with pytest.raises(cm.ChaomataError, match=r"chaomata\[gpu\]"):
        cm.train("cerny:3", "paper", device="cuda")


@pytest.mark.peers
def test_a_missing_gpu_is_named_and_nothing_is_written(tmp_path):
    pytest.importorskip("triton")
    arguments = ["train", "cerny:3", "--recipe", "paper", "--device", "cuda", "--out", tmp_path / "run"]
    done = subprocess.run(
        [sys.executable, "-m", "chaomata", *arguments],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "TRITON_INTERPRET": "0"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 2
    assert "needs an NVIDIA GPU" in done.stderr
    assert not list(tmp_path.glob("run/*"))


def test_runs_on_the_cpu_advance_together_as_alone():
    together, alone = (
        [Trainer("cerny:3", resolve("paper", hidden_size=n, trials=9)) for n in (4, 5)] for _ in "ab"
    )
    advance_together(together)
    for one, other in zip(together, alone, strict=True):
        other.advance()
        assert one.done
        assert one.memory.weights.tobytes() == other.memory.weights.tobytes()
