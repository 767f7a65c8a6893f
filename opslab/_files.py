"""Where the kernel sources and the course are, in a checkout and in an installed package."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).resolve().parent


def shipped(folder: Literal["cython_src", "cuda_src", "notebooks"]) -> Path:
    """Return a top-level folder of the project. A wheel carries them in ``opslab/_shipped``."""
    installed = _PACKAGE / "_shipped"
    return (installed if installed.is_dir() else _PACKAGE.parent) / folder
