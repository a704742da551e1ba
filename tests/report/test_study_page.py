import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest
import xarray as xr

import chaomata as cm

HOSTILE = "<script>alert(1)</script>$\\x$"


@pytest.fixture(scope="module")
def written(synthetic, tmp_path_factory):
    """A report with every figure, a failed and a pending run, and hostile text wherever a user's can go."""
    study = cm.make_study(
        name=HOSTILE,
        machine=["cerny:3", replace(cm.load_machine("ring:3"), name=HOSTILE)],
        recipe="paper",
        feedback_scale=[0.5, 1.0],
        seeds=3,
        measure=["verdict", "extracted_states"],
    )
    results = synthetic(study, lambda r: 400 * r["feedback_scale"] * (r["seed"] + 1))
    verdicts = xr.where(results["score"] == 1, "proved", "refuted")
    results = synthetic.put(results, verdict=verdicts, extracted_states=3 + results["seed"], error=HOSTILE)
    results["status"].loc["cerny:3", 0.5, :1] = ["failed", "pending"]
    return cm.write_report(results, tmp_path_factory.mktemp("report"))


def test_each_figure_is_a_png_and_an_svg_in_which_labels_are_text(written):
    folder = written.page.parent / "figures"
    names = {path.stem for path in folder.iterdir()}
    assert names >= {"success_rate", "trials_to_solve", "accuracy_by_length", "success_against_lyapunov"}
    assert names >= {"heat_map", "success_rate_by_machine", "verdict_rate", "extracted_states"}
    for name in names:
        assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert not ElementTree.parse(folder / f"{name}.svg").findall(".//{*}script")
    assert HOSTILE in ElementTree.parse(folder / "score.svg").getroot().itertext()


def test_the_page_counts_failed_runs(written):
    page = written.page.read_text()
    assert "12 runs: 8 solved, 2 unsolved, 1 failed, 1 pending." in page
    assert written.errors == {HOSTILE: 1}
    assert "<script" not in page


def test_a_study_with_no_finished_run_has_a_page_and_no_old_figures(written, scales, synthetic, tmp_path):
    folder = shutil.copytree(written.page.parent, tmp_path / "again")
    (folder / "figures" / "score.png").write_text("mine")
    summary = cm.write_report(synthetic.put(scales, status="pending"), folder)
    assert "No run on cerny:3 has finished." in summary.page.read_text()
    assert [path.read_text() for path in (folder / "figures").iterdir()] == ["mine"]


def test_a_page_of_the_users_is_never_replaced(scales, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(cm.ChaomataError, match="did not write it"):
        cm.write_report(scales, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.peers
def test_in_a_browser(written):
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium")
    assert executable, "This test needs chromium on the PATH."
    problems, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=executable, args=["--disable-background-networking"]
        )
        page = browser.new_context(offline=True, viewport={"width": 400, "height": 800}).new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda item: problems.append(item))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(written.page.as_uri())
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == len(list(written.page.parent.glob("figures/*.png")))
        assert min(widths) > 1000
        assert page.title() == page.inner_text("h1") == HOSTILE
        assert page.locator("script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        browser.close()
    assert problems == []
    assert [url for url in requests if not url.startswith("data:")] == [written.page.as_uri()]
