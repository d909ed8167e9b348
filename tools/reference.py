"""Write the reference pages from the docstrings of the public names. `make export` runs this."""

import importlib
import inspect
import re
from functools import cached_property
from pathlib import Path
from typing import Any

PAGES = Path(__file__).parents[1] / "nbs" / "reference"
PUBLIC_MODULES = ("robustfi", "robustfi.datasets", "robustfi.functions", "robustfi.widgets")

# By folder of the package, in the order of the pages: a heading, and the chapter that explains its names.
TOPICS = {
    "results": ("Rankings", "06_uncertainty"),
    "binned": ("Main effects", "05_robust"),
    "hdmr": ("HDMR", "01_hdmr_background"),
    "permutation": ("Permutation", "09_permutations"),
    "designs": ("Simulators", "07_simulators"),
    "contamination": ("Contamination", "03_contamination"),
    "ordering": ("Ranking objects", "10_ranking_objects"),
    "widgets": ("Widgets", "03_contamination"),
    "datasets": ("Data sets", "04_zhang_experiments"),
    "functions": ("Test functions", "04_zhang_experiments"),
}
# The names that another chapter explains
OWN_CHAPTERS = {
    **dict.fromkeys(["hdmr_design", "HDMRDesign", "EmulatorResult"], "08_small_budgets"),
    **dict.fromkeys(["KnownFunction", "ishigami"], "09_permutations"),
    "sobol_g": "08_small_budgets",
    **dict.fromkeys(["with_interactions", "additive", "nearly_additive", "interaction_dominated"], "09_permutations"),
    "contamination_sweep": "04_zhang_experiments",
}


def public_names() -> dict[str, Any]:
    """Every public function and class, by the name under which a user finds it."""
    found = {}
    for module in map(importlib.import_module, PUBLIC_MODULES):
        for name in module.__all__:
            if callable(getattr(module, name)):
                found[f"{module.__name__}.{name}"] = getattr(module, name)
    return found


def is_property(member: Any) -> bool:
    return isinstance(member, property | cached_property)


def members(cls: type) -> dict[str, Any]:
    """The public methods and properties of `cls`, less those that a public base class already shows."""
    public = public_names().values()
    found: dict[str, Any] = {}
    for base in cls.__mro__:
        if base is not cls and base in public:
            break
        found = {**vars(base), **found}
    shown = {name: member for name, member in found.items() if inspect.isfunction(member) or is_property(member)}
    return {name: shown[name] for name in sorted(shown) if not name.startswith("_")}


def parameters(item: Any) -> list[inspect.Parameter]:
    return [parameter for name, parameter in inspect.signature(item).parameters.items() if name != "self"]


def sections(item: Any) -> dict[str, str]:
    """The parts of a NumPy-style docstring, by heading. The text before the first heading is the "Summary"."""
    summary, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(item) or "", flags=re.MULTILINE)
    return {
        heading: text.strip() for heading, text in zip(["Summary", *rest[::2]], [summary, *rest[1::2]], strict=True)
    }


def entries(text: str) -> dict[str, str]:
    """The descriptions in a Parameters section, by the line that names them."""
    return {names: " ".join(lines.split()) for names, lines in re.findall(r"^(\S.*)\n((?: .*\n?|\n)+)", text, re.M)}


def call(name: str, item: Any) -> str:
    """The signature, without its annotations."""
    plain = [parameter.replace(annotation=inspect.Parameter.empty) for parameter in parameters(item)]
    return f"{name}{inspect.Signature(plain)}"


def described(item: Any) -> list[str]:
    """A docstring, as paragraphs of Markdown."""
    paragraphs = []
    for heading, text in sections(item).items():
        if heading == "Summary":
            paragraphs.append(text)
        elif heading == "Examples":
            paragraphs.append(f"```python\n{text}\n```")
        elif heading in ("Parameters", "Attributes"):
            paragraphs.append("\n".join(f"- `{names}`: {meaning}" for names, meaning in entries(text).items()))
        else:
            paragraphs.append(f"**{heading}:** {' '.join(text.split())}")
    return paragraphs


def topic(item: Any) -> tuple[str, str]:
    heading, chapter = TOPICS[item.__module__.split(".")[1]]
    return heading, OWN_CHAPTERS.get(item.__name__, chapter)


def chapter_link(item: Any) -> str:
    chapter = topic(item)[1]
    return f"See [chapter {int(chapter[:2])}](../book/{chapter}.ipynb)."


def entry(name: str, item: Any) -> list[str]:
    """All that the reference says of one public name, as paragraphs of Markdown."""
    paragraphs = [f"### {item.__name__}"]
    if inspect.isfunction(item) or "Parameters" in sections(item):
        paragraphs.append(f"`{call(name, item)}`")
    paragraphs += [*described(item), chapter_link(item)]
    if inspect.isclass(item):
        bases = [base.__name__ for base in item.__mro__[1:] if base in public_names().values()]
        if bases:
            paragraphs.append(f"It also has all that [`{bases[0]}`](#{bases[0].lower()}) has.")
        for member_name, member in members(item).items():
            title = f"`.{member_name}` (property)" if is_property(member) else f"`.{call(member_name, member)}`"
            paragraphs += [f"#### {title}", *described(member)]
    return paragraphs


def page(title: str, names: dict[str, Any]) -> str:
    paragraphs = [
        f"---\ntitle: {title}\n---",
        "<!-- Written by tools/reference.py from the docstrings. Edit those. -->",
    ]
    by_heading: dict[str, list[str]] = {heading: [] for heading, _ in TOPICS.values()}
    for name, item in names.items():
        by_heading[topic(item)[0]] += entry(name, item)
    for heading, texts in by_heading.items():
        if texts:
            paragraphs += [f"## {heading}", *texts]
    return "\n\n".join(paragraphs) + "\n"


def pages() -> dict[Path, str]:
    """The text of each page, by its path."""
    names = public_names()
    functions = {name: item for name, item in names.items() if inspect.isfunction(item)}
    types = {name: item for name, item in names.items() if inspect.isclass(item)}
    return {PAGES / "functions.md": page("Functions", functions), PAGES / "types.md": page("Types", types)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
