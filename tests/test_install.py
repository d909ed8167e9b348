"""A built wheel, in an empty environment outside the checkout."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.install


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    shutil.copytree(ROOT, home / "source", ignore=shutil.ignore_patterns(".*", "_docs", "_proc", "*.egg-info"))
    run(sys.executable, "-m", "build", "--outdir", home, home / "source", cwd=home)  # The wheel is made from the sdist.
    shutil.rmtree(home / "source")
    run(sys.executable, "-m", "venv", "env", cwd=home)
    run(home / "env/bin/pip", "install", "--no-compile", *home.glob("*.whl"), cwd=home)
    return home


def test_the_wheel_ships_its_types_and_data(home):
    with zipfile.ZipFile(next(home.glob("*.whl"))) as wheel:
        assert {"robustfi/py.typed", "robustfi/data/LICENSE-diamonds.txt", "robustfi/data/results/trained.csv"} <= set(
            wheel.namelist()
        )


def test_the_demo_runs_and_writes_a_report(home):
    assert "carat" in run(home / "env/bin/robustfi", "demo", "--html", "report.html", cwd=home)
    assert "The rankings disagree" in (home / "report.html").read_text(encoding="utf-8")


def test_the_example_in_the_readme_runs(home):
    example = re.search(r"``` ?python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    assert "carat" in run(home / "env/bin/python", "-c", f"{example}\nprint(result)", cwd=home)


def test_a_missing_extra_is_named(home):
    code = "from robustfi.datasets import boston; boston()"
    done = subprocess.run([home / "env/bin/python", "-c", code], cwd=home, capture_output=True, text=True)
    assert "robustfi[experiments]" in done.stderr
