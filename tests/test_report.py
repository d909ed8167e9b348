"""Reports on paper and on a phone, with names in any script, and what making one leaves alone."""

import re
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.linear_model import LinearRegression

import robustfi as rfi
from robustfi.results.score_table import readable_scores
from robustfi.uncertainty.intervals import Estimates, score_frame

PUMPS = [f"pressure_at_the_inlet_of_{side}_pump_in_kilopascals_hourly" for side in ("north", "south")]
SCRIPTS = ["室内温度", "온도", "तापमान", "อุณหภูมิ"]
NAMES = [*PUMPS, *SCRIPTS, "2020_YEAR_OF_CONSTRUCTION_OF_THE_WHOLE_BUILDING"]
OUTPUT = "total_energy_consumption_of_the_whole_building_in_kWh"
X = pd.DataFrame(np.random.default_rng(0).random((400, len(NAMES))), columns=NAMES)
INPUTS = dict.fromkeys(NAMES, (0, 1))
A4_WIDTH = 680  # Pixels between the margins


def energy(rows):
    x = np.asarray(rows)
    return pd.DataFrame({OUTPUT: x @ np.arange(7.0, 0, -1) + 20 * x[:, 0] * x[:, 1]})


def daily(rows):
    return pd.DataFrame({f"{OUTPUT}_{day}": energy(rows)[OUTPUT] + day * np.asarray(rows)[:, 3] for day in range(11)})


CALLS = {
    "importance": lambda: rfi.importance(X, energy(X)),
    "many outputs": lambda: rfi.importance(X, daily(X)),
    "hdmr": lambda: rfi.hdmr(X, energy(X)),
    "sobol": lambda: rfi.sobol(energy, INPUTS, 32),
    "morris": lambda: rfi.morris(energy, INPUTS, 10),
    "stress_test": lambda: rfi.stress_test(energy, X, n_repeats=1),
    "order_robustness": lambda: rfi.order_robustness(
        X.iloc[:7, :3].set_axis(NAMES), 0.1, methods="morris", trajectories=5, n_samples=20
    ),
}
OUT_OF_SIGHT = """() => [...document.querySelectorAll('td, th, svg text')].filter(part => {
    const box = part.getBoundingClientRect(), frame = part.closest('svg, .scroll').getBoundingClientRect();
    return box.width && (box.left < frame.left - 1 || box.right > Math.min(frame.right, innerWidth) + 1);
}).map(part => part.textContent)"""


@pytest.fixture(scope="module")
def tab():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page()
        browser.close()


@pytest.mark.parametrize("method", CALLS)
def test_a_report_with_long_and_foreign_names_is_whole_on_paper_and_on_a_phone(method, tab):
    result = CALLS[method]()
    with warnings.catch_warnings(action="error", category=UserWarning):
        tab.set_content(result.to_html())
    labels = set(map(str.strip, tab.locator("svg text").all_text_contents()))
    for part in ("north", "south", SCRIPTS[0]):
        assert any(part in label for label in labels)
    for media, width in [("print", A4_WIDTH), ("screen", 390), ("screen", 840)]:
        tab.emulate_media(media=media)
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate(OUT_OF_SIGHT) == [], (media, width)
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.locator(".scroll").last.evaluate("table => table.scrollHeight <= table.clientHeight + 1")


def test_reports_in_threads_are_alike_and_leave_matplotlib_alone():
    result = rfi.importance(X[PUMPS], energy(X))
    settings, figures, filters = dict(plt.rcParams), plt.get_fignums(), warnings.filters[:]
    with ThreadPoolExecutor(6) as threads:
        pages = set(threads.map(lambda _: result.to_html(), range(6)))
    assert len(pages) == 1
    assert (dict(plt.rcParams), plt.get_fignums(), warnings.filters) == (settings, figures, filters)


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize("method", ["importance", "hdmr", "permutation_importance", "partial_order"])
def test_a_result_does_not_change_with_the_data(method, as_frame):
    def called():
        values = X.to_numpy(copy=True)[: 8 if method == "partial_order" else None, :3].copy()
        values[:, 2] = values[:, 0] + 0.01 * values[:, 2]
        y = values[:, 0] + values[:, 1]
        table = pd.DataFrame(values, copy=False) if as_frame else values
        arguments = {"permutation_importance": (LinearRegression().fit(values, y), table, y), "partial_order": (table,)}
        return getattr(rfi, method)(*arguments.get(method, (table, y))), values, y

    result, values, y = called()
    values[:], y[:] = np.random.default_rng(1).normal(size=values.shape), 0
    assert result.to_html() == called()[0].to_html()


def test_the_reported_call_repeats_the_result():
    table = X.assign(energy=energy(X)[OUTPUT])
    result = rfi.importance(table, "energy", bins=7, groups={"pumps": PUMPS}, rng=3)
    page = result.to_html(about={"file": "plant.csv"})
    call = re.search(r"rfi\.importance\(.*?\)(?=</td>)", page)[0].replace("&#39;", "'")
    assert eval(call, {"rfi": rfi, "X": table}).to_frame().equals(result.to_frame())
    assert all(text in page for text in ("plant.csv", "shape (400, 8)", rfi.__version__))
    assert "rfi.importance(" not in result.to_html(about={"command": "robustfi importance plant.csv"})


def test_no_feature_matters_most_when_all_score_zero():
    y = energy(X)[OUTPUT].to_numpy(copy=True)
    y[0] = 1e9
    for n_resamples in (0, 200):
        result = rfi.importance(X, y, screen=False, n_resamples=n_resamples)
        assert (result.to_frame()["robust"] == 0).all()
        assert "No feature has an effect" in result.to_html()


def test_a_report_draws_the_last_day_of_the_calendar():
    dates = np.datetime64("2020-01-01", "s") + np.arange(len(X)) * 86_400
    table = pd.DataFrame({"ended": np.where(X[PUMPS[0]] > 0.6, np.datetime64("9999-12-31", "s"), dates)})
    for method in (rfi.importance, rfi.hdmr):
        assert method(table, energy(X)).to_html().count(">ended</text>") >= 2


def test_an_interval_reaches_zero_where_the_test_finds_noise():
    estimates = Estimates({"robust": np.full(2, 1.5)}, {"robust": np.linspace([1, 1], 2, 200).T}, np.array([0.01, 0.2]))
    table = readable_scores(score_frame(pd.Index(["a", "b"]), estimates))
    assert [(row["95% interval"][:3], row[""]) for _, row in table.iterrows()] == [("1.0", ""), ("0.0", "noise?")]
