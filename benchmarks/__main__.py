"""Run the suites named on the command line, or all, and rewrite their sections of the performance page."""

import compileall
import sys
from dataclasses import astuple
from importlib import import_module
from pathlib import Path

import robustfi
from benchmarks.page import stored_sections, write_page

# In the order of the page
SUITES = [
    "binned",
    "real_tables",
    "commands",
    "scaling",
    "hdmr",
    "dependence",
    "permutation",
    "scoring",
    "stress",
    "designs",
    "emulator",
    "ordering",
    "widgets",
]


def main(names: list[str]) -> None:
    compileall.compile_dir(Path(robustfi.__file__).parent, quiet=1)  # As an install does, and as the peers have been
    suites, sections = {name: import_module(f"benchmarks.suites.{name}") for name in SUITES}, stored_sections()
    titles = {name: suite.__doc__.partition("\n")[0] for name, suite in suites.items()}
    for name in names or SUITES:
        lines = [suites[name].__doc__, "| Case | robustfi | Fastest peer | Ratio | Target |", "|------|--|---|-:|--|"]
        print(f"\n{titles[name]}")
        for row in suites[name].rows():
            lines.append(f"| {' | '.join(astuple(row))} |")
            print(f"  {row.case:<62} {row.ours:>10}  {row.peer:<34} {row.ratio:>7}  {row.target}", flush=True)
        sections[titles[name]] = "\n".join(lines)
        write_page([sections[title] for title in titles.values() if title in sections])


if __name__ == "__main__":
    main(sys.argv[1:])
