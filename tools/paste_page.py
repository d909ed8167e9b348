"""Paste a page's visible code into this interpreter, line by line, and run its hidden cells beside it.

Usage: python paste_page.py NOTEBOOK. The hidden cells see what the reader's code defines, and never the reverse.
"""

import code
import json
import linecache
import re
import sys
import traceback
from pathlib import Path

UNSEEN = re.compile(r"^#\s*\|\s*(hide|echo: false)$", re.MULTILINE)
# A cell marked "# slow" only draws something for the site, at full size.
SKIPPED = re.compile(r"^#\s*\|\s*eval: false|^# slow$", re.MULTILINE)


def code_cells(path):
    """The source of each code cell of a notebook, by its number among all cells."""
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    return {n: "".join(cell["source"]) for n, cell in enumerate(cells, 1) if cell["cell_type"] == "code"}


def run_cell(source, name, namespace):
    """Run `source` so that a traceback shows its lines."""
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec"), namespace)


class Prompt(code.InteractiveConsole):
    """Python's own prompt, except that an error is raised and not printed."""

    def showtraceback(self, *_, **__):
        raise

    showsyntaxerror = showtraceback

    def paste(self, source):
        for line in [*source.splitlines(), ""]:
            self.push(line)


def faults_of(path):
    """A report for each hidden cell that fails, and for the visible one that stops the page."""
    prompt, hidden, faults = Prompt({"__name__": "__main__"}), {}, []
    for number, source in code_cells(path).items():
        name = f"{path.name}, cell {number}"
        try:
            if not UNSEEN.search(source):
                prompt.paste(source)
            elif not SKIPPED.search(source):
                hidden.update(prompt.locals, __name__="__test__")
                run_cell(source, name, hidden)
        except Exception:
            faults.append(f"{name}:\n{traceback.format_exc()}")
            if not UNSEEN.search(source):
                break
    return faults


if __name__ == "__main__":
    sys.exit("\n".join(faults_of(Path(sys.argv[1]))) or None)
