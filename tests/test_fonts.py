"""Chinese, Japanese, Korean, Hindi and Thai names in saved charts, notebooks and widgets."""

import io
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter
from IPython.core.pylabtools import print_figure
from matplotlib.figure import Figure

import robustfi as rfi
from robustfi.plots.fonts import add_fallback_fonts
from robustfi.widgets import explore

SCRIPTS = ["室内温度", "きおん", "온도", "तापमान", "อุณหภูมิ"]
NO_FONT = "\u0378"  # Unicode has not assigned it.


def charts(names):
    X = pd.DataFrame(np.random.default_rng(0).random((200, len(names))), columns=names)

    def model(rows):
        x = np.asarray(rows)
        return x.sum(axis=1) + 9 * x[:, 0] * x[:, 1]

    result = rfi.hdmr(X, model(X))
    yield from (result.plot(), result.plot_effects(), result.plot_interactions(), result.plot_pair_effects())
    yield rfi.morris(model, dict.fromkeys(names, (0, 1)), 8).plot_convergence()
    yield rfi.partial_order(X[:3].T).plot()
    plt.close("all")


def test_saved_charts_use_the_installed_fonts_and_change_no_setting(caplog):
    probe = Figure()
    probe.suptitle("".join(SCRIPTS))
    if add_fallback_fonts(probe):
        pytest.skip("needs fonts for Chinese, Japanese, Korean, Hindi and Thai")
    families = list(plt.rcParams["font.family"])
    with warnings.catch_warnings(action="error", category=UserWarning):
        for chart in charts(SCRIPTS):
            chart.savefig(io.BytesIO(), dpi=30)
            Figure.draw(chart, chart.canvas.get_renderer())  # Matplotlib's own, which warns of every box
    assert plt.rcParams["font.family"] == families
    assert not caplog.records


def test_without_a_font_a_notebook_gets_text_and_saving_warns_once():
    formatter = DisplayFormatter()
    formatter.formatters["image/png"].for_type(Figure, print_figure)  # As Matplotlib's inline backend does
    for chart in charts([f"a{NO_FONT}", "b"]):
        with warnings.catch_warnings(record=True, action="always") as caught:
            shown, _ = formatter.format(chart)
            assert not caught
            chart.savefig(io.BytesIO(), dpi=30)
        assert f"a{NO_FONT}" in shown["image/svg+xml"]
        assert "image/png" in shown
        assert [str(warning.message)[:17] for warning in caught] == ["No installed font"]


def test_a_widget_leaves_its_names_to_the_browser(caplog):
    X = pd.DataFrame(np.random.default_rng(0).random((200, 6)), columns=[*SCRIPTS, NO_FONT])
    with warnings.catch_warnings(action="error", category=UserWarning):
        _, problem, picture = explore(X, X.sum(axis=1)).children
    assert (problem.value, caplog.records) == ("", [])
    assert all(f">{name}</text>" in bytes(picture.value).decode() for name in X)
