"""Collect the notebooks as tests.

A source page's example and test cells are pytest items that run against the exported module. A page that is meant to
be run by a reader is one item: it is pasted into a fresh interpreter, in an empty folder.
"""

import ast
import importlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.configuration import set_hypothesis_home_dir

from tools import paste_page
from tools.fold_cells import READER_PAGES
from tools.paste_page import SKIPPED, code_cells, run_cell

os.environ["MPLBACKEND"] = "Agg"
set_hypothesis_home_dir(Path(__file__).with_name(".hypothesis"))
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

NOT_A_TEST = re.compile(rf"^#\s*\|\s*(export|default_exp)|{SKIPPED.pattern}", re.MULTILINE)
HIDDEN = re.compile(r"^#\s*\|\s*hide$", re.MULTILINE)
MODULE = re.compile(r"^#\s*\|\s*default_exp\s+(\S+)", re.MULTILINE)


def asserts(tree, checks):
    """Whether the code holds an assertion, or calls one of the functions named in `checks`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert):
            return True
        if isinstance(node, ast.Call):
            name = ast.unparse(node.func).rpartition(".")[2]
            if name.startswith("assert_") or name in checks:
                return True
    return False


def asserting_cells(sources):
    """The numbers of the cells that assert, themselves or through a function that the notebook has defined."""
    checks, numbers = {"raises", "warns"}, set()
    for number, source in sources.items():
        tree = ast.parse(source)
        checks |= {node.name for node in tree.body if isinstance(node, ast.FunctionDef) and asserts(node, checks)}
        if asserts(tree, checks):
            numbers.add(number)
    return numbers


def cells_by_test(sources):
    """The cell numbers of each test: one cell, or a visible example and the hidden checks directly after it."""
    collected = [number for number, source in sources.items() if not NOT_A_TEST.search(source)]
    asserting = asserting_cells(sources)
    hidden = {number for number in collected if HIDDEN.search(sources[number])}
    examples = set(collected) - hidden - asserting
    tests = []
    for number in collected:
        if number in hidden and number in asserting and number - 1 in examples:
            tests[-1].append(number)
        else:
            tests.append([number])
    return tests


def pytest_collect_file(parent, file_path):
    if file_path.suffix != ".ipynb":
        return None
    return (ReaderPage if file_path in READER_PAGES else Notebook).from_parent(parent, path=file_path)


class ReaderPage(pytest.File):
    def collect(self):
        yield Paste.from_parent(self, name="pasted")


class Paste(pytest.Item):
    def runtest(self):
        command = [sys.executable, paste_page.__file__, self.path]
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False)
        if done.returncode:
            pytest.fail(done.stderr, pytrace=False)

    def reportinfo(self):
        return self.path, None, self.nodeid


class Notebook(pytest.File):
    def collect(self):
        self.sources = code_cells(self.path)
        for numbers in cells_by_test(self.sources):
            source = "\n".join(self.sources[number] for number in numbers)
            yield Cell.from_parent(self, name=f"cell-{numbers[0]}", source=source)

    def setup(self):
        exported = MODULE.search("\n".join(self.sources.values()))
        names = vars(importlib.import_module(f"robustfi.{exported[1]}".removesuffix(".__init__"))) if exported else {}
        self.namespace = {**names, "__name__": "__main__"}


class Cell(pytest.Item):
    def __init__(self, *, source, **kwargs):
        super().__init__(**kwargs)
        self.source = source

    def runtest(self):
        import matplotlib.pyplot as plt

        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.path.parent)
            run_cell(self.source, self.nodeid, self.parent.namespace)
        plt.close("all")

    def repr_failure(self, excinfo):
        excinfo.traceback = excinfo.traceback.cut(path=self.nodeid)
        return excinfo.getrepr(style="short", tbfilter=False)

    def reportinfo(self):
        return self.path, None, self.nodeid
