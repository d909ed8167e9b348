"""Every kind of result prints, displays and reports itself alike."""

import html

import pandas as pd
import pytest

import robustfi as rfi
from robustfi.functions import ishigami
from robustfi.results.score_table import index_names

FUNCTION, NAME = ishigami(), "<b>dose"
X = pd.DataFrame(FUNCTION.sample(200), columns=[NAME, "age", "weight"])
INPUTS = dict(zip(X.columns, FUNCTION.inputs, strict=True))
OBJECTS = X.head(5).rename({0: NAME})
CALLS = {
    "importance": lambda: rfi.importance(
        X, model=FUNCTION, indices=["robust", "sd", "mad", "mad2", "s1", "delta", "pawn"]
    ),
    "hdmr": lambda: rfi.hdmr(X, model=FUNCTION),
    "permutation_importance": lambda: rfi.permutation_importance(FUNCTION, X),
    "forest_importance": lambda: rfi.forest_importance(X, FUNCTION(X)),
    "sobol": lambda: rfi.sobol(FUNCTION, INPUTS, 32),
    "morris": lambda: rfi.morris(FUNCTION, INPUTS, 10),
    "stress_test": lambda: rfi.stress_test(FUNCTION, X, n_repeats=1),
    "partial_order": lambda: rfi.partial_order(OBJECTS),
    "order_robustness": lambda: rfi.order_robustness(OBJECTS, 0.1, methods="morris", trajectories=5, n_samples=20),
}


@pytest.mark.parametrize("method", CALLS)
def test_a_result_shows_its_findings_in_every_form(method, tmp_path):
    result = CALLS[method]()
    page = result.to_html(tmp_path / "report.html")
    assert page == (tmp_path / "report.html").read_text(encoding="utf-8")
    assert NAME in repr(result)
    assert NAME not in page + result._repr_html_()
    for form in (repr(result), html.unescape(result._repr_html_()), html.unescape(page)):
        assert all(finding in " ".join(form.split()) for finding in result.findings())
    assert isinstance(getattr(type(result), "pairs", property()), property)
    if isinstance(result, rfi.Importance):
        assert not [column for column in index_names(result.to_frame()) if f"<p>{column}: " not in page]
