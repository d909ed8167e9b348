"""`help()` is complete for every public name, its examples run, and the reference says the same."""

import doctest
import inspect
import subprocess
import sys

import matplotlib.pyplot as plt
import pytest

import robustfi as rfi
from tools.reference import entries, is_property, members, pages, parameters, public_names, sections

PUBLIC = public_names()
MEMBERS = {
    f"{name}.{member_name}": member
    for name, item in PUBLIC.items()
    if inspect.isclass(item)
    for member_name, member in members(item).items()
}
EVERYTHING = PUBLIC | MEMBERS


@pytest.mark.parametrize("name", EVERYTHING)
def test_the_docstring_is_complete(name):
    item = EVERYTHING[name]
    parts = sections(item)
    assert parts["Summary"]
    if name in PUBLIC:
        assert "Examples" in parts
    if is_property(item) or (inspect.isclass(item) and item is not rfi.Choice):
        return  # Users call no property, and construct no other class.
    described = [each.strip() for line in entries(parts.get("Parameters", "")) for each in line.split(",")]
    assert sorted(described) == sorted(parameter.name for parameter in parameters(item))
    assert not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters(item))
    if inspect.isfunction(item) and inspect.signature(item).return_annotation not in ("None", None):
        assert "Returns" in parts


@pytest.mark.parametrize("name", [name for name, item in EVERYTHING.items() if "Examples" in sections(item)])
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(sections(EVERYTHING[name])["Examples"], {}, name, None, None)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(example)
    plt.close("all")
    assert outcome.attempted
    assert not outcome.failed


def test_the_reference_is_made_from_the_docstrings():
    stale = [path.name for path, text in pages().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "Run 'make export'."


@pytest.mark.parametrize("first", ["pass", "import robustfi.hdmr.result"])
def test_hdmr_is_the_function_although_a_folder_has_its_name(first):
    code = f"{first}; import robustfi as rfi; from robustfi import hdmr; print(callable(hdmr), hdmr is rfi.hdmr)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True", "True"]
