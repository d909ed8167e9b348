"""Imports point down, notebooks have the names of their modules, and test cells assert."""

import ast
import re
from configparser import ConfigParser
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path

from conftest import MODULE, asserting_cells, cells_by_test
from tools.fold_cells import READER_PAGES
from tools.paste_page import SKIPPED, code_cells

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(path for path in (ROOT / "nbs").rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)
FLOORS = [
    {"arrays", "datasets", "extras", "functions", "memory", "notebooks", "parallel", "words"}
    | {"inputs", "reading", "trees"},
    {"bins", "plots", "results", "screening", "uncertainty"},
    {"binned", "emulator", "hdmr", "permutation"},
    {"designs"},
    {"contamination", "ordering"},
    {"cli", "experiments", "widgets"},
]
ESTIMATORS = 2  # The floor on which no folder imports another
FLOOR_OF = {part: floor for floor, parts in enumerate(FLOORS) for part in parts}


def imports():
    graph = {}
    for path in (ROOT / "robustfi").rglob("[!_]*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        nodes = [node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.ImportFrom)]
        names = {resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0]) for node in nodes}
        graph[module] = {name for name in names if name.startswith("robustfi.")}
    return graph


def test_imports_point_down_and_the_estimators_are_independent():
    faults = []
    for module, imported in imports().items():
        part = module.split(".")[1]
        for other in {name.split(".")[1] for name in imported} - {part}:
            if FLOOR_OF[other] > FLOOR_OF[part] or FLOOR_OF[other] == FLOOR_OF[part] == ESTIMATORS:
                faults.append(f"{module} imports {other}")
    assert not faults, "\n".join(faults)


def test_there_is_no_cycle():
    graph = imports()
    assert set(TopologicalSorter(graph).static_order()) == set(graph)


def test_every_requirement_is_imported():
    settings = ConfigParser()
    settings.read(ROOT / "settings.ini")
    required = set(re.findall(r"^[\w-]+", settings.defaults()["requirements"], re.MULTILINE))
    source = "\n".join(path.read_text("utf-8") for path in (ROOT / "robustfi").rglob("*.py"))
    packages = set(re.findall(r"^ *(?:from|import) (\w+)", source, re.MULTILINE))
    providers = packages_distributions()
    imported = {name.lower().replace("_", "-") for package in packages for name in providers.get(package, [])}
    assert required <= imported


def test_each_notebook_has_the_name_of_its_module():
    faults = []
    for path in NOTEBOOKS:
        *folders, name = path.relative_to(ROOT / "nbs").with_suffix("").parts
        exported = MODULE.search("\n".join(code_cells(path).values()))
        module = exported[1].split(".") if exported else []
        if folders[:1] == ["source"]:
            # A folder's __init__ comes from the notebook that has the folder's name.
            fits = module in ([*folders[1:], name], [name, "__init__"])
        else:
            fits = module in ([], ["__init__"])
        if not fits:
            faults.append(f"{path.relative_to(ROOT)} exports {'.'.join(module) or 'nothing'}")
    assert not faults, "\n".join(faults)


def test_only_an_example_and_the_hidden_checks_directly_after_it_are_one_test():
    example, checks = "x = 1", "#| hide\nassert x"
    assert cells_by_test({1: example, 2: checks, 3: checks}) == [[1, 2], [3]]
    assert cells_by_test({1: example, 2: example, 3: checks}) == [[1], [2, 3]]
    assert cells_by_test({1: example, 3: checks}) == [[1], [3]]
    assert cells_by_test({1: "# slow\nx = 1", 2: checks}) == [[2]]
    for first, second in [
        (example, "assert x"),
        (example, "#| hide\ny = 1"),
        ("#| hide\nx = 1", checks),
        ("assert 1", checks),
    ]:
        assert cells_by_test({1: first, 2: second}) == [[1], [2]]


def test_collected_cells_assert_and_skipped_cells_do_not():
    faults = []
    for path in sorted(set(NOTEBOOKS) - set(READER_PAGES)):
        sources, page = code_cells(path), path.relative_to(ROOT)
        asserting = asserting_cells(sources)
        for number in sorted(asserting):
            if SKIPPED.search(sources[number]):
                faults.append(f"{page}, cell {number}, is skipped, and has an assertion")
        for numbers in cells_by_test(sources):
            if asserting.isdisjoint(numbers):
                faults.append(f"{page}, cell {numbers[0]}, asserts nothing")
    assert not faults, "\n".join(faults)
