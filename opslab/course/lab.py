"""Copy the course to a folder, and open it in JupyterLab."""

import argparse
import hashlib
import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path

from opslab._files import shipped

DEFAULT_FOLDER = "opslab-course"
FIRST_NOTEBOOK = "00_start_here.ipynb"
# One line for each file as it was copied. A file that matches no line is the user's work.
RECEIPTS = ".opslab-copies"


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
    options = list(args.words)
    if {"-h", "--help"} & set(options):
        args.print_help()
        return 0
    named = options and not options[0].startswith("-")
    folder = Path(options.pop(0) if named else DEFAULT_FOLDER).expanduser().resolve()
    if find_spec("jupyterlab") is None:
        print("opslab lab needs JupyterLab, which opslab's `lab` extra installs.", file=sys.stderr)
        return 1
    try:
        kept = copy_course(shipped("notebooks"), folder)
    except OSError as error:
        print(f"Cannot copy the course to {folder}: {error}", file=sys.stderr)
        return 1
    for name in kept:
        print(f"Kept your version of {name}. Rename it to get a fresh copy next time.")
    print(f"The course is in {folder}", flush=True)

    from jupyterlab.labapp import LabApp

    LabApp.launch_instance([str(folder), *server_options(options)])
    return 0


def copy_course(course: Path, folder: Path) -> list[str]:
    """Add missing files to `folder` and update untouched ones. Return those the user changed."""
    folder.mkdir(parents=True, exist_ok=True)
    if folder.samefile(course):
        return []
    receipts = folder / RECEIPTS
    copied = receipts.read_text("utf-8", "replace").splitlines() if receipts.exists() else []
    kept = []
    for source in sorted([*course.glob("*.ipynb"), *course.glob("data/*.*")]):
        name = source.relative_to(course).as_posix()
        target, fresh = folder / name, source.read_bytes()
        if target.exists():
            present = target.read_bytes()
            if present == fresh:
                continue
            if _receipt(name, present) not in copied:
                kept.append(name)
                continue
        target.parent.mkdir(exist_ok=True)
        # An interrupted copy must not leave half a file that passes for the user's work.
        partial = target.with_name(f".{target.name}.partial")
        partial.write_bytes(fresh)
        with receipts.open("a", encoding="utf-8") as file:
            print(_receipt(name, fresh), file=file)
        partial.replace(target)
    return kept


def _receipt(name: str, content: bytes) -> str:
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
