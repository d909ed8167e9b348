"""A reader can paste a page's visible code, change a number in it, and run on."""

import ast
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from conftest import MODULE, asserting_cells
from tools.fold_cells import FOLDED, NOTEBOOKS, READER_PAGES
from tools.paste_page import SKIPPED, UNSEEN, code_cells, faults_of

CHECKS = '#| hide\nif __name__ == "__test__":\n'


def notebook_of(*sources):
    return nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])


def test_visible_code_uses_no_name_that_only_a_hidden_cell_defines(tmp_path):
    for path in NOTEBOOKS.rglob("*.ipynb"):
        if ".ipynb_checkpoints" not in path.parts:
            visible = [source for source in code_cells(path).values() if not UNSEEN.search(source)]
            script = tmp_path / ".".join(path.relative_to(NOTEBOOKS).with_suffix(".py").parts)
            script.write_text("\n".join(visible), encoding="utf-8")
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F821", "--output-format=concise"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("path", READER_PAGES, ids=lambda path: path.stem)
def test_a_page_has_checks_and_only_the_tests_run_them(path):
    sources = code_cells(path)
    checks = {number for number, source in sources.items() if source.startswith(CHECKS)}
    assert checks and asserting_cells(sources) == checks
    assert all(len(ast.parse(sources[number]).body) == 1 for number in checks)
    assert all(UNSEEN.search(source) for source in sources.values() if SKIPPED.search(source))
    assert not MODULE.search("\n".join(sources.values()))


@pytest.mark.parametrize("path", READER_PAGES, ids=lambda path: path.stem)
def test_jupyterlab_collapses_what_the_site_hides(path):
    for cell in nbformat.read(path, 4).cells:
        is_folded = cell.cell_type == "code" and bool(FOLDED.search(cell.source))
        assert ("jupyter" in cell.metadata) == is_folded, "Run 'make export'."


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("book/*.ipynb")), ids=lambda path: path.stem)
def test_a_chapter_opens_with_a_question_and_a_picture(path):
    title, _, first_code, *_ = nbformat.read(path, 4).cells
    assert title.source.endswith("?")
    assert any("image/png" in output.get("data", {}) for output in first_code.outputs)


@pytest.mark.parametrize(
    ("sources", "fault"),
    [
        (["x = 1", CHECKS + "    assert x == 2"], "AssertionError"),
        (["#| hide\nimport math", "math.pi"], "NameError"),
        (["for x in range(2):\n    pass\nx += 1"], "SyntaxError"),  # The prompt needs a blank line after a block.
    ],
)
def test_pasting_finds(sources, fault, tmp_path):
    nbformat.write(notebook_of(*sources), tmp_path / "page.ipynb")
    (report,) = faults_of(tmp_path / "page.ipynb")
    assert fault in report


@pytest.mark.parametrize(
    ("page", "old", "new"),
    [("quick_start.ipynb", "9_999_999", "3000"), ("book/01_hdmr_background.ipynb", "(5000)", "(40)")],
)
def test_a_changed_number_fails_the_checks_and_does_not_stop_the_reader(page, old, new, tmp_path):
    changed = tmp_path / Path(page).name
    changed.write_text((NOTEBOOKS / page).read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    assert "AssertionError" in "".join(faults_of(changed))

    notebook = nbformat.read(changed, 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in cells)
    assert not any(cell.outputs for cell in cells if cell.source.startswith(CHECKS))
