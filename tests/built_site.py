"""Checks of the site in build/site. `make site` builds it, then names this file to pytest."""

import importlib
import inspect
import json
import pkgutil
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

import opslab

ROOT = Path(__file__).resolve().parents[1]
SITE = ROOT / "build" / "site"
# Every other part of the package is public. Of autodiff, all but the report is opslab's own too.
INTERNAL = {"autodiff", "backends", "bench", "cli", "ops"}
PARTS = [part.name for part in pkgutil.iter_modules(opslab.__path__) if part.name[0] != "_"]
PUBLIC = [
    "opslab",
    "opslab.course.experiment",
    *(f"opslab.{p}" for p in PARTS if p not in INTERNAL),
]


class Page(HTMLParser):
    """The ids that a page defines, and the addresses that it links to or loads."""

    def __init__(self, path):
        super().__init__()
        self.ids, self.links, self.loads, self.tags = set(), [], [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append(tag)
        self.ids.add(attributes.get("id"))
        if address := attributes.get("href") or attributes.get("src"):
            (self.links if tag == "a" else self.loads).append(address)


page = cache(Page)


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_is_in_the_reference(name):
    module, ids = importlib.import_module(name), page(SITE / f"docs/site/api/{name}.html").ids
    names = [item for item in module.__all__ if not inspect.ismodule(getattr(module, item))]
    assert [item for item in names if f"{name}.{item}" not in ids] == []


def test_the_gradcheck_report_is_in_the_reference():
    assert "opslab.autodiff.GradcheckReport.plot" in page(SITE / "docs/site/api/opslab.html").ids


def test_every_link_leads_somewhere_and_nothing_is_loaded_from_elsewhere():
    broken = []
    for path in SITE.rglob("*.html"):
        if "_static" in path.parts:
            continue
        broken += [(path.name, url) for url in page(path).loads if urlsplit(url).netloc]
        for url in map(urlsplit, page(path).links + page(path).loads):
            if url.scheme:
                continue
            target = (path.parent / unquote(url.path)).resolve() if url.path else path
            if not target.is_file() or (
                url.fragment and unquote(url.fragment) not in page(target).ids
            ):
                broken.append((path.name, url.geturl()))
    assert broken == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_lesson_keeps_its_pictures_and_folds_its_solutions(path):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    tags = page(SITE / "notebooks" / f"{path.stem}.html").tags
    assert tags.count("img") >= sum("image/png" in data for data in outputs) > 0
    assert tags.count("details") >= sum("solution" in c["metadata"].get("tags", []) for c in cells)
