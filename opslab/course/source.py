"""Show a function from the source that really runs."""

import inspect
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from opslab._files import shipped

# The comments, decorators and template headers that belong to the definition under them.
_PREAMBLE = r"(?:^[ \t]*(?:# |#$|//|@|template\b).*\n)*"
_DOCSTRING = re.compile(r'(:\n\s*r?"""[^\n"]*)\n.*?"""', re.DOTALL)


@dataclass(frozen=True, repr=False)
class Listing:
    """Source code, shown as Markdown so that Jupyter and code hosts both highlight it."""

    origin: str
    language: str
    code: str

    def __repr__(self) -> str:
        return self.code

    def _repr_markdown_(self) -> str:
        return f"From `{self.origin}`:\n\n```{self.language}\n{self.code}\n```"


def show_source(where: str | Callable[..., Any], *names: str) -> Listing:
    """List a Python function, or named definitions from a shipped Cython or CUDA file.

    Parameters
    ----------
    where : callable or str
        A Python function, whose docstring is cut to its first line. Or a path that starts with
        ``cython_src/`` or ``cuda_src/``.
    *names : str
        The functions or structs to take from that file. With none, the whole file is listed.

    Examples
    --------
    >>> show_source(show_source).origin
    'opslab.course.source'
    """
    if callable(where):
        code = _DOCSTRING.sub(r'\1"""', textwrap.dedent(inspect.getsource(where)), count=1)
        return Listing(where.__module__, "python", code.rstrip())
    folders = {"cython_src": shipped("cython_src"), "cuda_src": shipped("cuda_src")}
    folder, _, file = where.partition("/")
    if folder not in folders:
        raise ValueError(f"the path must start with cython_src/ or cuda_src/; got {where!r}")
    text = (folders[folder] / file).read_text(encoding="utf-8")
    cython = file.endswith((".pyx", ".pxd", ".pxi"))
    parts = []
    for name in names:
        found = _indented(text, name) if cython else _braced(text, name)
        if not found:
            raise ValueError(f"{where} has no definition of {name!r}")
        parts += [textwrap.dedent(part).rstrip() for part in found]
    return Listing(where, "cython" if cython else "c++", "\n\n".join(parts) or text.rstrip())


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
