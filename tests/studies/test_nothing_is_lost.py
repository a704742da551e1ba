import errno
import os
import signal
import subprocess
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext
from multiprocessing import get_context
from pathlib import Path

import pytest
import xarray as xr

import chaomata as cm
from chaomata.errors import FileError
from chaomata.studies import attempt, points, records
from chaomata.studies.store import store_of

ENDLESS = {"trials": 10**12, "record_every": 10**8}


def stored(folder, kind):
    return sorted(folder.glob(f"runs/*/*.{kind}"))


def contents(folder):
    """The bytes of every run, networks included."""
    return {path.name: path.read_bytes() for path in stored(folder, "run")}


def assert_undisturbed(results, folder, reference):
    xr.testing.assert_identical(results, reference)
    xr.testing.assert_identical(xr.load_dataset(folder / "results.nc"), reference)
    kept = store_of(reference.encoding)
    assert contents(folder) == {f"{key}.run": kept.content(key) for key in reference["run"].values.ravel()}


def test_after_kill_9_the_same_sweep_resumes_from_the_checkpoint(slow, tmp_path, spawn, wait_for, begun):
    path, reference = slow
    process = spawn("chaomata", "sweep", path, "--out", tmp_path, "--checkpoint-every", 0, "--workers", 1)

    def frozen_midway():
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        finished, begun = ({path.stem for path in stored(tmp_path, kind)} for kind in ("run", "checkpoint"))
        if not (midway := finished and begun - finished):
            process.send_signal(signal.SIGCONT)
        return midway

    wait_for(frozen_midway, process)
    process.kill()
    process.wait()
    left = 8 - len(stored(tmp_path, "run"))
    assert (cm.load_results(tmp_path).status == "pending").sum() == left
    assert_undisturbed(cm.sweep(path, tmp_path), tmp_path, reference)
    assert len(begun) == left
    assert sum(trial > 0 for _, trial in begun) == 1
    assert not stored(tmp_path, "checkpoint")


def test_ctrl_c_stops_the_command(tiny, study_file, tmp_path, spawn, wait_for):
    path, options = study_file(tiny | ENDLESS), {"stderr": subprocess.PIPE, "text": True}
    process = spawn("chaomata", "sweep", path, "--out", tmp_path, "--checkpoint-every", 0, **options)
    wait_for(lambda: stored(tmp_path, "checkpoint"), process)
    process.send_signal(signal.SIGINT)
    # The benchmark holds this to a second; here the machine may be busy.
    message = process.communicate(timeout=10)[1]
    assert process.returncode == 130
    assert "the same command goes on" in message
    assert "Traceback" not in message


def test_ctrl_c_saves_the_run_under_way(tiny, tmp_path, monkeypatch):
    def interrupt(done, remark):
        if done:
            raise KeyboardInterrupt

    monkeypatch.setattr("chaomata.studies.sweep.progress_bar", lambda *_: nullcontext(interrupt))
    monkeypatch.setattr("chaomata.studies.threads.GRACE_SECONDS", 60)
    with pytest.raises(KeyboardInterrupt):
        cm.sweep(out=tmp_path, **tiny | ENDLESS)
    assert len(stored(tmp_path, "checkpoint")) == 1


@pytest.mark.parametrize("room", range(7))
def test_a_disk_that_fills_at_any_write(room, tiny, tmp_path, monkeypatch):
    write, writes = Path.write_bytes, []

    def filling(path, content):
        writes.append(path)
        if len(writes) > room:
            write(path, content[: len(content) // 2])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", filling)
        with pytest.raises(FileError, match="No space left"):
            cm.sweep(out=tmp_path, seeds=3, workers=2, **tiny)
    assert not list(tmp_path.rglob("*.partial"))
    assert not stored(tmp_path, "failure")
    assert_undisturbed(cm.sweep(out=tmp_path, seeds=3, **tiny), tmp_path, cm.sweep(seeds=3, **tiny))


def test_damaged_files_are_made_again_and_whole_ones_are_not(tiny, tmp_path, begun):
    reference = cm.sweep(seeds=6, **tiny)
    cm.sweep(out=tmp_path, seeds=6, **tiny)
    empty, halved, flipped, swapped, whole, _ = stored(tmp_path, "run")
    empty.write_bytes(b"")
    empty.with_suffix(".checkpoint").write_bytes(b"chaomata record 1\n\0\0")
    content = bytearray(flipped.read_bytes())
    content[-100] ^= 1
    flipped.write_bytes(content)
    swapped.write_bytes(whole.read_bytes())
    for path in halved, tmp_path / "runs/study.index", tmp_path / "results.nc", tmp_path / "results.csv":
        os.truncate(path, path.stat().st_size // 2)
    for path in tmp_path, tmp_path / "results.nc":
        with pytest.raises(FileError, match=r"(?i)run its sweep again"):
            cm.load_results(path)
    begun.clear()
    assert_undisturbed(cm.sweep(out=tmp_path, seeds=6, **tiny), tmp_path, reference)
    assert sorted(begun) == [(seed, 0) for seed in range(4)]


def test_two_sweeps_at_once_share_a_folder(slow, tmp_path, spawn, wait_for):
    path, reference = slow
    other = spawn("chaomata", "sweep", path, "--out", tmp_path, "--checkpoint-every", 0, "--no-report")
    wait_for(lambda: stored(tmp_path, "checkpoint") or stored(tmp_path, "run"), other)
    results = cm.sweep(path, tmp_path, checkpoint_every=0)
    assert other.wait(300) == 0
    assert_undisturbed(results, tmp_path, reference)


def test_different_studies_at_once_leave_the_tables_of_one(tiny, tmp_path):
    def run(scale, out=tmp_path):
        return cm.sweep(out=out, feedback_scale=scale, seeds=5, **tiny)

    with ThreadPoolExecutor(2) as pool:
        both = list(pool.map(run, [0.5, 1.5]))
    for scale, results in zip([0.5, 1.5], both, strict=True):
        xr.testing.assert_identical(results, run(scale, None))
    xr.testing.assert_identical(cm.load_results(tmp_path), cm.load_results(tmp_path / "results.nc"))


def test_added_seeds_and_values_compute_only_what_is_new(tiny, tmp_path, begun):
    cm.sweep(out=tmp_path, feedback_scale=1, seeds=2, **tiny)
    begun.clear()
    grown = cm.sweep(out=tmp_path, feedback_scale=[0.5, 1.0], seeds=3, name="renamed", **tiny)
    assert sorted(seed for seed, _ in begun) == [0, 1, 2, 2]
    assert_undisturbed(grown, tmp_path, cm.sweep(feedback_scale=[0.5, 1.0], seeds=3, name="renamed", **tiny))


@pytest.mark.parametrize(
    "change", [{"learning_rate": 0.02}, {"test_trials": 33}, {"start": "s1"}, {"accuracy_trials": 16}]
)
def test_a_changed_setting_reuses_nothing(change, tiny, tmp_path, begun):
    tiny["machine"] = cm.Machine.from_table([[1, 1], [0, 1]], symbols="ab", states=["s0", "s1"])
    for keys in tiny, tiny | change, tiny:
        cm.sweep(out=tmp_path, **keys)
    assert len(begun) == 2


def test_a_machine_file_counts_by_its_content(tiny, tmp_path, begun):
    first, second, out = tmp_path / "first.dot", tmp_path / "second.dot", tmp_path / "out"
    cm.load_machine("cerny:3").save(first)
    before = cm.sweep(out=out, **tiny | {"machine": first})
    first.rename(second)
    assert cm.sweep(out=out, **tiny | {"machine": second}).run == before.run
    assert len(begun) == 1
    cm.load_machine("ring:3").save(first)
    edited = cm.sweep(out=out, **tiny | {"machine": first})
    assert len(begun) == 2
    assert not edited.curve_loss.equals(before.curve_loss)


def test_a_release_that_computes_other_results_reuses_nothing(tiny, tmp_path, begun, monkeypatch):
    cm.sweep(out=tmp_path, **tiny)
    monkeypatch.setattr(points, "RESULTS_VERSION", points.RESULTS_VERSION + 1)
    cm.sweep(out=tmp_path, **tiny)
    assert len(begun) == 2


def test_a_failed_run_is_counted_and_tried_again(tiny, study_file, tmp_path, monkeypatch, command, caplog):
    path, measure = study_file(tiny | {"seeds": 3}), attempt.measure

    def failing(run, *arguments):
        if run.settings.seed == 1:
            raise MemoryError("no room")
        return measure(run, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(attempt, "measure", failing)
        done = command("sweep", path, "--out", tmp_path, "--no-report")
    assert done.status == 1
    assert "2 unsolved, 1 failed" in done.out
    assert "MemoryError: no room" in caplog.text
    results = cm.load_results(tmp_path)
    assert results.error.values.tolist() == ["", "MemoryError: no room", ""]
    with pytest.raises(FileError, match="no room"):
        cm.study_network(results, seed=1)
    assert_undisturbed(cm.sweep(path, tmp_path), tmp_path, cm.sweep(path))
    assert not stored(tmp_path, "failure")


def test_a_folder_of_other_files_is_left_alone(tiny, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(FileError, match="not a study's folder"):
        cm.sweep(out=tmp_path, **tiny)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_folder_of_a_later_format_is_left_alone(tiny, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(records, "HEADER", b"chaomata record 3\n")
        patch.setattr(records, "_HEADERS", (records.HEADER,))
        cm.sweep(out=tmp_path, **tiny)
    before = contents(tmp_path)
    with pytest.raises(FileError, match="another format version"):
        cm.sweep(out=tmp_path, **tiny)
    assert contents(tmp_path) == before


def test_only_old_scratch_files_are_cleared(tiny, tmp_path):
    old, recent, mine = (tmp_path / f".{name}.partial" for name in ("a" * 32, "b" * 32, "notes"))
    for path in old, recent, mine:
        path.touch()
    for path in old, mine:
        os.utime(path, (0, 0))
    cm.sweep(out=tmp_path, **tiny)
    assert sorted(tmp_path.glob(".*")) == [recent, mine]


def test_a_report_never_stands_beside_another_studys_tables(tiny, study_file, tmp_path, command):
    first, second = (study_file(tiny | {"feedback_scale": scale}) for scale in (0.5, 1.5))
    assert command("sweep", first, "--out", tmp_path).status == 0
    earlier = cm.load_results(tmp_path)
    (tmp_path / "figures/mine.png").write_bytes(b"mine")
    command("sweep", first, "--out", tmp_path, "--no-report")
    assert (tmp_path / "report.html").exists()
    command("sweep", second, "--out", tmp_path, "--no-report")
    with pytest.raises(FileError, match="another study"):
        cm.write_report(earlier, tmp_path)
    assert not (tmp_path / "report.html").exists()
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["mine.png"]


def test_a_sweep_that_is_overtaken_leaves_the_report_to_the_other(
    tiny, study_file, tmp_path, command, monkeypatch
):
    sweep = cm.sweep

    def overtaken(*arguments, **keywords):
        results = sweep(*arguments, **keywords)
        sweep(out=tmp_path, feedback_scale=0.5, **tiny)
        return results

    monkeypatch.setattr(cm, "sweep", overtaken)
    result = command("sweep", study_file(tiny), "--out", tmp_path)
    assert result.status == 0 and "another study" in result.err and not (tmp_path / "report.html").exists()


def test_the_report_of_a_stopped_sweep_brings_its_own_tables(tiny, tmp_path, monkeypatch):
    cm.sweep(out=tmp_path, **tiny)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("chaomata.studies.sweep.publish", lambda *_: 1 / 0)
        cm.sweep(out=tmp_path, feedback_scale=0.5, **tiny)
    cm.write_report(cm.load_results(tmp_path), tmp_path)
    xr.testing.assert_identical(cm.load_results(tmp_path), cm.load_results(tmp_path / "results.nc"))


def test_results_from_a_process_pool_keep_their_networks(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        results = pool.submit(cm.sweep, seeds=2, **tiny).result()
    monkeypatch.setattr("chaomata.studies.store.SPOOLED_BYTES", 1)
    here = cm.sweep(seeds=2, **tiny)
    sent, kept = (cm.study_network(one.copy(deep=True).sel(seed=1)) for one in (results, here))
    assert (sent.feedback_weights == kept.feedback_weights).all() and not list(tmp_path.iterdir())
