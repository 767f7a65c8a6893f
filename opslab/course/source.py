"""Show a function from the source that really runs."""

import inspect
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from opslab._files import shipped

# The comments, decorators and template headers that belong to the definition under them.
_PREAMBLE = r"(?:^[ \t]*(?:# |#$|//|@|template\b).*\n)*"
_DOCSTRING = re.compile(r'(:\n\s*r?"""[^\n"]*)\n.*?"""', re.DOTALL)
_CYTHON = (".pyx", ".pxd", ".pxi")
_CUDA = (".cu", ".cuh", ".h")
NOT_THERE = "This version of opslab has no"


@dataclass(frozen=True, repr=False)
class Listing:
    """Source code, shown as Markdown so that Jupyter and code hosts both highlight it."""

    origin: str
    language: str
    code: str
    note: str = ""

    def __repr__(self) -> str:
        return f"{self.note}\n\n{self.code}" if self.note else self.code

    def _repr_markdown_(self) -> str:
        heading = f"{self.note} From `{self.origin}`:".lstrip()
        # With less room, JupyterLab breaks long lines anywhere, even inside a name. It drops
        # `max-content` from the stored outputs of a notebook that has not been run yet.
        width = 0.66 * max(map(len, self.code.split("\n")))
        block = f"```{self.language}\n{self.code}\n```"
        return f'{heading}\n\n<div style="min-width: {width:.0f}em">\n\n{block}\n\n</div>'


def show_source(where: str | Callable[..., Any], *names: str) -> Listing:
    """List a Python function, or named definitions from a shipped Cython or CUDA file.

    Parameters
    ----------
    where : callable or str
        A Python function, whose docstring is cut to its first line. Or a path that starts with
        ``cython_src/`` or ``cuda_src/``.
    *names : str
        The functions or structs to take from that file. With none, the whole file is listed.

    Returns
    -------
    Listing
        If the file or a name is not there, its ``note`` says so, and it holds the same
        definitions from another file, or else the names of the files.

    Examples
    --------
    >>> show_source(show_source).origin
    'opslab.course.source'
    """
    if callable(where):
        code = _DOCSTRING.sub(r'\1"""', textwrap.dedent(inspect.getsource(where)), count=1)
        return Listing(where.__module__, "python", code.rstrip())
    folders = {"cython_src": shipped("cython_src"), "cuda_src": shipped("cuda_src")}
    top = where.partition("/")[0]
    if top not in folders:
        raise ValueError(f"the path must start with cython_src/ or cuda_src/; got {where!r}")
    files = {
        f"{top}/{path.relative_to(folders[top]).as_posix()}": path
        for path in sorted(folders[top].rglob("*"))
        if path.suffix in _CYTHON + _CUDA
    }
    if where in files and (listing := _listing(where, files[where], names)):
        return listing

    # A student's notebook outlives the release that it came with, and must still run to its end.
    wanted = f"`{where}`" + (f" with `{'`, `'.join(names)}`" if names else "")
    note = f"{NOT_THERE} {wanted}."
    for origin, path in files.items():
        if names and (listing := _listing(origin, path, names)):
            return replace(listing, note=f"{note} Another file has it.")
    advice = (
        "If this notebook came with an earlier release, `opslab lab` puts the new one beside it."
        " `show_source` takes any of the paths below."
    )
    return Listing(top, "text", textwrap.fill("  ".join(files), 96), f"{note} {advice}")


def _listing(origin: str, path: Path, names: tuple[str, ...]) -> Listing | None:
    """List the definitions, if the file has them all."""
    text = path.read_text(encoding="utf-8")
    language, find = ("cython", _indented) if path.suffix in _CYTHON else ("c++", _braced)
    found = [find(text, name) for name in names]
    parts = [textwrap.dedent(part).rstrip() for overloads in found for part in overloads]
    return Listing(origin, language, "\n\n".join(parts) or text.rstrip()) if all(found) else None


def _indented(text: str, name: str) -> list[str]:
    """Find Cython definitions: a header, then every line that is blank or indented further."""
    header = rf"^([ \t]*)(?:def|cp?def|ctypedef)\b[^=\n]*?\b{re.escape(name)}[(:].*\n"
    body = r"(?:\1[ \t)].*\n|\n)*"
    return [found[0] for found in re.finditer(_PREAMBLE + header + body, text, re.MULTILINE)]


def _braced(text: str, name: str) -> list[str]:
    """Find C++ definitions, overloads included: a header, then up to the matching brace."""
    header = rf"^(?:\w[^;{{}}\n]*\n)?(?=\w)[^;={{}}\n]*?\b{re.escape(name)}\b\s*(?:\([^;{{}}]*)?\{{"
    definitions = []
    for found in re.finditer(_PREAMBLE + header, text, re.MULTILINE):
        depth = 1
        for brace in re.compile(r"\{|\};?").finditer(text, found.end()):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                definitions.append(text[found.start() : brace.end()])
                break
    return definitions
