"""Collapse in JupyterLab the cells that the site hides or folds, on the pages that are meant to be run.

Any progress bars in their stored outputs are dropped too.
"""

import json
import re
from pathlib import Path

NOTEBOOKS = Path(__file__).parents[1] / "nbs"
READER_PAGES = [path for folder in (".", "book", "guides") for path in sorted((NOTEBOOKS / folder).glob("*.ipynb"))]
FOLDED = re.compile(r"^#\s*\|\s*(hide|echo: false|code-fold: true)$", re.MULTILINE)

if __name__ == "__main__":
    for path in READER_PAGES:
        notebook = json.loads(path.read_text(encoding="utf-8"))
        for cell in notebook["cells"]:
            is_folded = cell["cell_type"] == "code" and FOLDED.search("".join(cell["source"]))
            cell["metadata"] = {"jupyter": {"source_hidden": True}} if is_folded else {}
            if "outputs" in cell:
                cell["outputs"] = [output for output in cell["outputs"] if "\r" not in "".join(output.get("text", ""))]
        text = json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False)
        path.write_text(text + "\n", encoding="utf-8", newline="\n")
