"""The widgets, served by JupyterLab on the loopback interface and driven in Chromium."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from robustfi.widgets import contamination_sweep

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
PATIENCE = 180  # Seconds; the kernel may have to compile
NOTEBOOKS = Path(__file__).parents[1] / "nbs"
PAGES = [path for path in sorted(NOTEBOOKS.rglob("*.ipynb")) if "page_sweep(" in path.read_text(encoding="utf-8")]
CELLS = [
    "import pandas as pd\nfrom robustfi.widgets import contamination_sweep, explore",
    "from robustfi.parallel import thread_map\n_ = thread_map(abs, range(3), progress=True, label='Working')",
    "contamination_sweep(n_repeats=5).add_class('sweep')",
    "table = pd.DataFrame({'dose': range(200), '<b>batch</b>': 1.0})\n"
    "explore(table, model=lambda rows: rows['dose'] ** 2).add_class('explorer')",
    "from robustfi import order_explorer\n"
    "sites = pd.DataFrame({'lead': [1.0, 1.1, 1.2, 3.0], 'zinc': [2.0, 2.1, 1.9, 4.0]})\n"
    "order_explorer(sites, counts=[0, 2, 4]).add_class('order')",
]
SHOWS = """async ([selector, digest]) => {
    const picture = await (await fetch(document.querySelector(selector).src)).arrayBuffer();
    const bytes = new Uint8Array(await crypto.subtle.digest('SHA-256', picture));
    return [...bytes].map(byte => byte.toString(16).padStart(2, '0')).join('') === digest;
}"""


# Every cell is drawn at once, and nothing asks the outside for news or extensions.
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false"},
}
OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--expose-app-in-browser",
    "--LabApp.extension_manager=readonly",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The address and token of a JupyterLab with its own settings, and copies of the notebooks."""
    home = tmp_path_factory.mktemp("lab")
    root = shutil.copytree(NOTEBOOKS, home / "nbs")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    cells = [nbformat.v4.new_code_cell(source) for source in CELLS]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), root / "widgets.ipynb")
    for plugin, values in SETTINGS.items():
        path = home / "config/lab/user-settings/@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    folders = {f"JUPYTER_{name.upper()}_DIR": str(home / name) for name in ("config", "data", "runtime")}
    command, log = [sys.executable, "-m", "jupyterlab", *OPTIONS], home / "log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=root, env=os.environ | folders, stdout=output, stderr=output) as process,
    ):
        try:
            deadline = time.monotonic() + PATIENCE
            while "is running at" not in log.read_text() or not (found := list(home.glob("runtime/jpserver-*.json"))):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield json.loads(found[0].read_text())
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def open_notebook(server):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def opened(path):
            tab = browser.new_page()
            tab.set_default_timeout(1000 * PATIENCE)
            tab.route(lambda url: url.startswith("http") and not url.startswith(server["url"]), lambda to: to.abort())
            tab.goto(f"{server['url']}lab/workspaces/{Path(path).stem}/tree/{path}?token={server['token']}")
            tab.wait_for_function(
                "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'"
            )
            return tab

        yield opened
        browser.close()


def run_all(tab):
    assert tab.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")


@pytest.fixture(scope="module")
def tab(open_notebook):
    tab = open_notebook("widgets.ipynb")
    run_all(tab)
    return tab


def test_every_page_stores_the_static_sliders():
    assert len(PAGES) >= 5
    for path in NOTEBOOKS.rglob("*.ipynb"):
        for cell in nbformat.read(path, 4).cells:
            stored = [output.get("data", {}) for output in cell.get("outputs", [])]
            remedy = f"Run: jupyter execute --inplace {path}"
            assert not any("application/vnd.jupyter.widget-view+json" in data for data in stored), remedy
            if "\npage_sweep(" in cell.source:
                assert stored and stored[-1].get("text/html", "").startswith('<form class="sweep"'), remedy


# One page is enough for every run; the others take minutes.
@pytest.mark.parametrize("page", PAGES if os.environ.get("ALL_PAGES") else [NOTEBOOKS / "source/plots/sliders.ipynb"])
def test_a_page_shows_a_picture_when_opened_and_a_live_widget_when_run(open_notebook, page):
    tab = open_notebook(page.relative_to(NOTEBOOKS).as_posix())
    outputs = tab.locator(".jp-OutputArea")
    expect(outputs.locator("img[src^='data:image/webp']")).to_have_count(1)
    assert "base64" not in "".join(outputs.all_inner_texts())
    run_all(tab)
    picture = outputs.locator("img.widget-image")
    before = picture.get_attribute("src")
    handle = outputs.locator(".widget-slider .noUi-handle").first
    is_at_end = handle.get_attribute("aria-valuenow") == handle.get_attribute("aria-valuemax")
    handle.press("ArrowLeft" if is_at_end else "ArrowRight")
    expect(picture).not_to_have_attribute("src", before, timeout=1000 * PATIENCE)
    assert "base64" not in "".join(outputs.all_inner_texts())
    expect(outputs.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
    tab.close()


def test_a_finished_progress_bar_leaves_no_red_band(tab):
    expect(tab.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
    assert "Working" not in "".join(tab.locator(".jp-OutputArea").all_inner_texts())


def test_a_slider_redraws_the_sweep(tab):
    picture = tab.locator(".sweep img")
    before = picture.get_attribute("src")
    sigma = tab.locator(".sweep .widget-slider", has_text="sigma")
    sigma.locator(".noUi-handle").press("ArrowRight")
    expect(sigma.locator(".widget-readout")).to_have_text("6")
    expect(picture).not_to_have_attribute("src", before, timeout=1000 * PATIENCE)
    expected = contamination_sweep(n_repeats=5)
    expected.children[0].children[2].value = 6
    assert tab.evaluate(SHOWS, [".sweep img", hashlib.sha256(expected.children[-1].value).hexdigest()])


def test_the_explorer_shows_a_problem_as_text_and_recovers(tab):
    explorer = tab.locator(".explorer")
    picture, features = explorer.locator("img"), explorer.locator("select").first
    picture.wait_for()
    features.select_option(label="<b>batch</b>")
    explorer.get_by_text("Column '<b>batch</b>' is constant").wait_for()
    picture.wait_for(state="hidden")
    features.select_option(label="dose")
    picture.wait_for()


def test_a_slider_fixes_more_cells_of_the_order(tab):
    picture = tab.locator(".order img")
    before = picture.get_attribute("src")
    k = tab.locator(".order .widget-slider").last
    k.locator(".noUi-handle").press("ArrowRight")
    expect(k.locator(".widget-readout")).to_have_text("4")
    expect(picture).not_to_have_attribute("src", before, timeout=1000 * PATIENCE)
