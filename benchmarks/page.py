"""The performance page: ten lines at a glance, then a section for each suite."""

import os
import platform
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import psutil
from llvmlite.binding import get_host_cpu_name

PAGE = Path(__file__).parents[1] / "nbs" / "reference" / "performance.md"
LIBRARIES = ["numpy", "numba", "pandas", "scipy", "scikit-learn", "SALib"]
# The task, its peer, and a pattern for the cases below that it sums up
HEADLINES = [
    ("`sd`, `mad` and `mad2`, 50,000 to 1,000,000 rows", "NumPy by hand", r"Three indices, .*(50,000|1,000,000) x"),
    ("`importance` with screening and intervals", "NumPy, without them", r"Default call, array"),
    ("`permutation_importance`, boosted trees", "scikit-learn", r".*, 300 trees, "),
    ("`permutation_importance`, a model that must be called", "scikit-learn", r"(Quadratic|Nearest|Support).*, 2,000"),
    ("`forest_importance`, with the fit", "ranger", r"Fit and importance"),
    ("`sobol` with intervals", "SALib", r"Sobol'( with pairs)?, 100 resamples"),
    ("`morris` with intervals", "SALib", r"Morris, 100 resamples"),
    ("`hdmr`", "SALib", r".*, order \d$"),
    ("`hdmr_design`, analysing 100 to 300 runs", "OpenTURNS", r"\w+, [13]00 runs of"),
    ("`robustfi importance` on a CSV file", "A pandas script", r"The command, CSV"),
]


def stored_sections() -> dict[str, str]:
    """The text of each section on the page, by its title."""
    sections = re.split(r"^## ", PAGE.read_text(encoding="utf-8"), flags=re.MULTILINE)[1:] if PAGE.exists() else []
    return {section.partition("\n")[0]: section.rstrip() for section in sections}


def at_a_glance(sections: Iterable[str]) -> str:
    rows = [line.split(" | ") for text in sections for line in text.splitlines() if line.startswith("| ")]
    timed = [(case.removeprefix("| "), ratio) for case, _, _, ratio, _ in rows if re.fullmatch(r"[\d.]+x", ratio)]
    lines = ["| Task | Peer | Times as fast |", "|-----|---|--:|"]
    for task, peer, pattern in HEADLINES:
        ratios = [float(ratio.removesuffix("x")) for case, ratio in timed if re.match(pattern, case)]
        ends = [f"{ratio:.0f}" if ratio >= 10 else str(ratio) for ratio in sorted(ratios)[:1] + sorted(ratios)[-1:]]
        lines.append(f"| {task} | {peer} | {' to '.join(dict.fromkeys(ends)) or 'not measured'} |")
    return "\n".join(lines)


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return (
        f"Machine: {os.cpu_count()} cores of {model[1] if model else platform.processor()} ({get_host_cpu_name()}), "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB. Python {platform.python_version()}, "
        f"{', '.join(f'{name} {version(name)}' for name in LIBRARIES)}."
    )


def write_page(sections: list[str]) -> None:
    paragraphs = [
        "---\ntitle: Performance\ndescription: Each case timed beside its peers, in one run\n---",
        at_a_glance(sections),
        "Each range runs from the worst to the best of the cases below; under 1, the peer is faster. A ratio is the "
        "fastest peer's time over robustfi's. A time is the best of as many repeats as fit in 0.7 s, after "
        "compilation. Ratios move with the processor, most of all those against NumPy's sort.",
        f"`make bench` writes this page; `make bench ONLY=binned` reruns one suite. {machine()}",
        *(f"## {text}" for text in sections),
    ]
    PAGE.write_text("\n\n".join(paragraphs) + "\n", encoding="utf-8")
