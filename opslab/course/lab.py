"""Copy the course to a folder, and open it in JupyterLab."""

import argparse
import hashlib
import json
import os
import re
import sys
from collections.abc import Container
from contextlib import suppress
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

from opslab import __version__
from opslab._files import shipped

DEFAULT_FOLDER = "opslab-course"
FIRST_NOTEBOOK = "00_start_here.ipynb"
# One line for each file as it was copied. A file that matches no line is the user's work.
RECEIPTS = ".opslab-copies"
# 0.1.0's own receipts are of bytes, which a mere run changes. These are of its notebooks' cells.
_FIRST_EDITION = (
    "0ddc015058b65307", "ef4db22c37263838", "890db9bad94a53bf", "7e44a3d7d462b4b6",
    "f02da983ff6d8063", "3cd924faa71ae579", "e4c5c31ef114666c", "2ef6d902878de700",
    "419800656e7a500c", "4ece8f5684f17c23", "d3cbad1012d9a038", "ee5d81d81829219e",
)  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [DIR] [JupyterLab's options]"
    parser.add_argument(
        "words",
        nargs=argparse.REMAINDER,
        metavar="DIR",
        help=f"where to keep your copy (default: {DEFAULT_FOLDER}); your changes are never"
        " overwritten. Options such as --port=9000 go to JupyterLab.",
    )
    # Options belong to JupyterLab, so argparse must hand them on unread.
    parser.prefix_chars = "\0"
    parser.set_defaults(print_help=parser.print_help)


def run(args: argparse.Namespace) -> int:
    if {"-h", "--help"} & set(args.words):
        args.print_help()
        return 0
    if find_spec("jupyterlab") is None:
        print("opslab lab needs JupyterLab, which opslab's `lab` extra installs.", file=sys.stderr)
        return 1
    from jupyterlab.labapp import LabApp

    folders, options = _folders_and_options(args.words, LabApp.flags)
    if len(folders) > 1:
        print(f"opslab lab takes one folder, not {' and '.join(folders)}.", file=sys.stderr)
        return 2
    folder = Path(folders[0] if folders else DEFAULT_FOLDER).expanduser().resolve()
    try:
        beside = copy_course(shipped("notebooks"), folder)
    except OSError as error:
        print(f"Cannot copy the course to {folder}: {error}", file=sys.stderr)
        return 1
    for name, new in beside.items():
        print(f"Kept your edited {name}. The new version is beside it, as {new}.")
    print(f"The course is in {folder}", flush=True)
    LabApp.launch_instance([str(folder), *server_options(options)])
    return 0


def _folders_and_options(words: list[str], flags: Container[str]) -> tuple[list[str], list[str]]:
    """Tell DIR from an option's value, as in ``--port 9000``. The `flags` take no value."""
    folders, options = [], []
    for before, word in pairwise(["", *words]):
        is_value = before.startswith("-") and "=" not in before and before.lstrip("-") not in flags
        if word.startswith("-") or is_value:
            options.append(word)
        else:
            folders.append(word)
    return folders, options


def copy_course(course: Path, folder: Path) -> dict[str, str]:
    """Add missing files to `folder`, and update those that the user has not edited.

    A new version of an edited file goes beside it, once. Return the names of both, for each.
    """
    folder.mkdir(parents=True, exist_ok=True)
    if folder.samefile(course):
        return {}
    receipts = folder / RECEIPTS
    copied = receipts.read_text("utf-8", "replace").splitlines() if receipts.exists() else []
    beside = {}
    for source in sorted([*course.glob("*.ipynb"), *course.glob("data/*.*")]):
        name = source.relative_to(course).as_posix()
        target, fresh = folder / name, _receipt(name, source)
        present = _receipt(name, target) if target.exists() else None
        if present and present not in (fresh, *copied) and not present.startswith(_FIRST_EDITION):
            if fresh in copied:
                continue
            while target.exists():
                target = target.with_stem(f"{target.stem}-{__version__}")
            beside[name] = target.name
        if present != fresh:
            target.parent.mkdir(exist_ok=True)
            # An interrupted copy must not leave half a file that passes for the user's work.
            partial = target.with_name(f".{target.name}.partial")
            partial.write_bytes(source.read_bytes())
            partial.replace(target)
        if fresh not in copied:
            with receipts.open("a", encoding="utf-8") as file:
                print(fresh, file=file)
    return beside


def _receipt(name: str, path: Path) -> str:
    """Describe what a user can edit: the text of a notebook's cells, or any other file's bytes."""
    content = path.read_bytes()
    if path.suffix == ".ipynb":
        with suppress(ValueError, KeyError, TypeError):  # a damaged notebook is its bytes
            cells = [(c["cell_type"], "".join(c["source"])) for c in json.loads(content)["cells"]]
            # Shift+Enter on the last cell adds an empty one.
            content = json.dumps([cell for cell in cells if cell[1].strip()]).encode()
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def server_options(options: list[str]) -> list[str]:
    """Put our defaults before the user's `options`, leaving out any that they set themselves."""
    defaults = {"ServerApp.ip": "127.0.0.1", "LabApp.default_url": f"/lab/tree/{FIRST_NOTEBOOK}"}
    given = {found[1] for option in options if (found := re.match(r"--(?:\w+\.)?(\w+)", option))}
    ours = [f"--{key}={value}" for key, value in defaults.items() if key.split(".")[1] not in given]
    # With no display, Python would start a text browser over the printed URL.
    display = any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    if sys.platform == "linux" and not display:
        ours.append("--no-browser")
    return ["--allow-root", *ours, *options]
