"""Run notebooks and store their outputs, tidied for a code host.

Usage: ``python -m opslab.course.refresh notebooks/*.ipynb``
"""

import argparse
import base64
from io import BytesIO
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from PIL import Image

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
_MOST_COLOURS_IN_A_DRAWING = 6000
_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def execute(notebook: NotebookNode, folder: Path) -> None:
    """Run every cell in a fresh kernel that starts in `folder`."""
    NotebookClient(
        notebook,
        timeout=900,
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
        resources={"metadata": {"path": str(folder)}},
    ).execute()


def tidy(notebook: NotebookNode) -> None:
    """Drop what means nothing without a kernel, and shrink the pictures."""
    notebook.metadata = nbformat.from_dict(_METADATA)
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            data.pop(WIDGET_VIEW, None)
            if "image/png" in data:
                data.update(_shrunk(data.pop("image/png")))


def _shrunk(png: str) -> dict[str, str]:
    """Store a drawing as a palette PNG, and a photograph as a JPEG."""
    picture = Image.open(BytesIO(base64.b64decode(png))).convert("RGB")
    packed = BytesIO()
    if picture.getcolors(_MOST_COLOURS_IN_A_DRAWING):
        kind = "png"
        picture.quantize(method=Image.Quantize.MAXCOVERAGE).save(packed, kind, optimize=True)
    else:
        kind = "jpeg"
        picture.save(packed, kind, quality=82, subsampling=0, optimize=True)
    return {f"image/{kind}": base64.b64encode(packed.getvalue()).decode()}


def rerun(notebook: NotebookNode, folder: Path) -> None:
    """Execute and tidy. A cell tagged ``recorded`` keeps its outputs if it draws nothing here."""
    recorded = [
        (cell, cell.outputs)
        for cell in notebook.cells
        if "recorded" in cell.metadata.get("tags", [])
    ]
    execute(notebook, folder)
    for cell, stored in recorded:
        if not any("image/png" in output.get("data", {}) for output in cell.outputs):
            cell.outputs = stored
    tidy(notebook)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="+", type=Path)
    for path in parser.parse_args().notebooks:
        notebook = nbformat.read(path, as_version=4)
        rerun(notebook, path.parent)
        nbformat.write(notebook, path)
        print(f"{path}: {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
