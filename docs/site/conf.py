"""Sphinx's settings for `make site`. The pages are the repository's own files, read in place."""

import inspect
import re
import shutil
from pathlib import Path

import opslab

ROOT = Path(__file__).resolve().parents[2]

project, release = "opslab", opslab.__version__
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
    "sphinx-mathjax-offline",
]
root_doc = "README"
include_patterns = [
    "*.md",
    "docs/*.md",
    "docs/site/api/*",
    "notebooks/*.ipynb",
    "notebooks/data/*.md",
]

myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 4
nb_execution_mode = "off"  # the notebooks are stored with their outputs
nb_render_markdown_format = "myst"
nb_merge_streams = True

default_role = "py:obj"
autodoc_default_options = {"members": True, "exclude-members": "operator"}
autosummary_generate = False
autodoc_typehints = "none"  # the docstrings say it better
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"opslab {release}"
html_show_copyright = False
html_static_path = ["site.css"]
html_css_files = ["site.css"]


def sidebar():
    """List every page. The manual's come in the order in which the README links to them."""
    linked = re.findall(r"\]\((docs/[\w-]+\.md)", (ROOT / "README.md").read_text("utf-8"))
    table = list(dict.fromkeys(reversed(linked)))[::-1]  # its table has the last link to each
    others = {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} - {*table}
    sections = {
        "Manual": [*table, *sorted(others), "CHANGELOG"],
        "Course": ["notebooks/*", "notebooks/data/*"],
        "API reference": ["docs/site/api/*"],
    }
    return "".join(
        f"\n```{{toctree}}\n:caption: {caption}\n:hidden:\n:glob:\n\n{pages}\n```\n"
        for caption, pages in zip(sections, map("\n".join, sections.values()), strict=True)
    )


def overview(module):
    """Tabulate a module's functions and classes, and show its constants, which autodoc skips."""
    values = {name: getattr(module, name) for name in module.__all__}
    lines = ["", ".. autosummary::", "   :signatures: none", ""]
    lines += [f"   {name}" for name, value in values.items() if callable(value)]
    for name, value in values.items():
        if not callable(value) and not inspect.ismodule(value):
            lines += ["", f".. py:data:: {name}", "", f"   ``{value!r}``"]
    return [*lines, ""]


def setup(app):
    def add_sidebar(app, page, source):
        if page == root_doc:
            source[0] += sidebar()

    def add_overview(app, kind, name, module, options, lines):
        if kind == "module":
            lines += overview(module)

    def add_front_page(app, error):
        if not error:
            shutil.copy(app.outdir / "README.html", app.outdir / "index.html")

    app.connect("source-read", add_sidebar)
    app.connect("autodoc-process-docstring", add_overview)
    app.connect("build-finished", add_front_page)
