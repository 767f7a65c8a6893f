"""`opslab lab`: the copy never loses work, and the real server is safe and shows live figures."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request

import nbformat
import pytest

import opslab
from opslab._files import shipped
from opslab.course import lab
from tests.course.notebooks import code_cells, first_edition, read


@pytest.fixture
def course(tmp_path):
    folder = tmp_path / "shipped"
    (folder / "data").mkdir(parents=True)
    for name in ("a.ipynb", "b.ipynb", "data/cat.png"):
        (folder / name).write_text("first edition")
    return folder


def test_an_upgrade_replaces_what_was_left_alone_and_goes_beside_the_rest(course, tmp_path):
    mine, new = tmp_path / "my course" / "übung", f"a-{opslab.__version__}.ipynb"
    lab.copy_course(course, mine)
    (mine / "a.ipynb").write_text("my answers")
    assert lab.copy_course(course, mine) == {}  # there is nothing new yet
    (mine / "data/cat.png").unlink()
    for name in ("a.ipynb", "b.ipynb"):
        (course / name).write_text("second edition")

    for beside in {"a.ipynb": new}, {}:
        assert lab.copy_course(course, mine) == beside
        assert (mine / "a.ipynb").read_text() == "my answers"
        assert (mine / new).read_text() == (mine / "b.ipynb").read_text() == "second edition"
        assert (mine / "data/cat.png").read_text() == "first edition"

    (mine / new).write_text("more answers")
    (course / "a.ipynb").write_text("third edition")
    assert (mine / lab.copy_course(course, mine)["a.ipynb"]).read_text() == "third edition"
    assert (mine / new).read_text() == "more answers"


def run_and_save(notebook, path):
    """Change a notebook as JupyterLab does, when its user only presses Shift+Enter."""
    for cell in code_cells(notebook):
        cell.outputs = [nbformat.v4.new_output("stream", text="mine")]
    notebook.cells.append(nbformat.v4.new_code_cell())
    notebook.metadata["widgets"] = {}
    nbformat.write(notebook, path)


def test_a_notebook_that_was_only_run_keeps_its_outputs_until_there_is_a_new_one(course, tmp_path):
    cells = [nbformat.v4.new_code_cell("x = 1\nx")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), course / "a.ipynb")
    lab.copy_course(course, tmp_path)
    run_and_save(read(tmp_path / "a.ipynb"), tmp_path / "a.ipynb")
    assert lab.copy_course(course, tmp_path) == {}
    assert "mine" in (tmp_path / "a.ipynb").read_text()
    (course / "a.ipynb").write_text("second edition")
    assert lab.copy_course(course, tmp_path) == {}
    assert (tmp_path / "a.ipynb").read_text() == "second edition"


def test_an_upgrade_from_the_first_release(launches, tmp_path, capsys):
    for name, notebook in first_edition().items():
        if name == "02_rrelu.ipynb":
            notebook.cells[0].source += " My own note."
        run_and_save(notebook, tmp_path / name)
    assert run(".") == 0

    new = f"02_rrelu-{opslab.__version__}.ipynb"
    assert re.findall(r"\S+\.ipynb", capsys.readouterr().out) == ["02_rrelu.ipynb", new]
    assert "My own note." in (tmp_path / "02_rrelu.ipynb").read_text("utf-8")
    (tmp_path / new).replace(tmp_path / "02_rrelu.ipynb")
    for path in shipped("notebooks").glob("*.ipynb"):
        sources = [
            [c.source for c in read(p).cells if c.source] for p in (path, tmp_path / path.name)
        ]
        assert sources[0] == sources[1]


@pytest.mark.parametrize("receipts", [None, b"\xff\x00 damaged"])
def test_a_file_of_unknown_origin_is_kept(course, tmp_path, receipts):
    (tmp_path / "a.ipynb").write_text("here before the course")
    if receipts:
        (tmp_path / lab.RECEIPTS).write_bytes(receipts)
    assert list(lab.copy_course(course, tmp_path)) == ["a.ipynb"]
    assert (tmp_path / "a.ipynb").read_text() == "here before the course"


def test_nothing_is_written_into_the_course_itself(course):
    before = sorted(course.rglob("*"))
    assert lab.copy_course(course, course / "data" / "..") == {}
    assert sorted(course.rglob("*")) == before


def run(*words):
    parser = argparse.ArgumentParser()
    lab.add_arguments(parser.add_subparsers().add_parser("lab"))
    return lab.run(parser.parse_args(["lab", *words]))


@pytest.fixture
def launches(monkeypatch, tmp_path):
    app = pytest.importorskip("jupyterlab.labapp", reason="needs the lab extra").LabApp
    calls = []
    monkeypatch.setattr(app, "launch_instance", calls.append)
    monkeypatch.chdir(tmp_path)
    return calls


@pytest.mark.parametrize("place", [None, 0, 2, 3, 4])
def test_options_reach_jupyterlab_wherever_the_folder_stands(launches, tmp_path, place):
    options = ["--port", "9000", "--no-browser", "--ip=::1"]
    folder = lab.DEFAULT_FOLDER if place is None else "mine"
    assert run(*options if place is None else [*options[:place], folder, *options[place:]]) == 0
    (arguments,) = launches
    assert arguments[0] == str(tmp_path / folder)
    assert arguments[-4:] == options
    assert list(tmp_path.glob(f"*/{lab.FIRST_NOTEBOOK}")) == [
        tmp_path / folder / lab.FIRST_NOTEBOOK
    ]


def test_help_and_a_bad_folder_start_no_server(launches, tmp_path, capsys):
    assert run("--help") == 0
    assert "[DIR]" in capsys.readouterr().out
    (tmp_path / "notes.txt").write_text("mine")
    assert run("notes.txt") == 1
    assert "notes.txt" in capsys.readouterr().err
    assert run("one", "two") == 2
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
    assert not launches


@pytest.mark.parametrize("option", ["--ip=::1", "--ServerApp.ip=::1", "--ip"])
def test_an_address_is_not_given_twice(option):
    assert "--ServerApp.ip=127.0.0.1" in lab.server_options([])
    assert "--ServerApp.ip=127.0.0.1" not in lab.server_options([option])


@pytest.fixture
def server(tmp_path):
    """Start the real command with no display, and give its folder, address and token."""
    folder, log = tmp_path / "course", tmp_path / "server.log"
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER", "MPLBACKEND", "JUPYTER_TOKEN")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        environment[name] = str(tmp_path / name.lower())
    command = [sys.executable, "-c", "from opslab.cli import main; main()", "lab", str(folder)]
    offline = ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--port=0", *offline], env=environment, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + 120
        url = r"(http://127\.0\.0\.1:[1-9]\d*)/lab\S*\?token=(\w{20,})"
        while not (found := re.search(url, log.read_text())):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield folder, *found.groups()
    finally:
        process.terminate()
        process.wait(60)


@pytest.mark.slow
def test_the_server_wants_its_token_and_a_slider_changes_the_figure(server):
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the dev extra")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium on the PATH")
    folder, address, token = server
    first = lab.FIRST_NOTEBOOK
    assert (folder / first).read_bytes() == (shipped("notebooks") / first).read_bytes()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="403"):
        direct.open(f"{address}/api/contents")

    notebook = nbformat.read(folder / first, as_version=4)
    notebook.cells = [nbformat.v4.new_code_cell("import opslab\nopslab.viz.explore('rrelu')")]
    nbformat.write(notebook, folder / "slider.ipynb")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(120_000)
        page.goto(f"{address}/lab/tree/slider.ipynb?token={token}")
        page.get_by_text("| Idle").wait_for()
        page.locator(".jp-Notebook .cm-content").first.click()
        page.keyboard.press("Control+Enter")

        picture = page.locator(".jp-RenderedImage img")
        playwright.expect(picture).to_have_js_property("naturalWidth", 900, timeout=120_000)
        picture.scroll_into_view_if_needed()
        area = picture.bounding_box()  # the element itself is replaced at each step of a drag
        before, source = page.screenshot(clip=area), picture.get_attribute("src")
        upper_bound = page.locator(".noUi-handle-upper")
        start = upper_bound.get_attribute("aria-valuenow")
        upper_bound.hover()
        box = upper_bound.bounding_box()
        page.mouse.down()
        page.mouse.move(box["x"] + 80, box["y"] + 5, steps=3)
        page.mouse.up()
        playwright.expect(upper_bound).not_to_have_attribute("aria-valuenow", start)
        playwright.expect(picture).not_to_have_attribute("src", source, timeout=120_000)
        playwright.expect(picture).to_have_js_property("naturalWidth", 900)
        assert page.screenshot(clip=area) != before
