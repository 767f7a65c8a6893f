"""A study shows no stale run and loses no finished one. Training is replaced by a stand-in."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from opslab.course.experiment import Preset, Study, Variant
from opslab.course.experiment.results import Run

PRESET = Preset(train_images=300, test_images=100, epochs=2, seeds=3, passes=3)
SAVED_BY_0_1_0 = Path(__file__).with_name("study_0_1_0.json")


@pytest.fixture(autouse=True)
def trained(monkeypatch):
    """The seeds trained so far. A variant's `activation(seed)` is its test error."""
    seeds = []

    def train(variant, seed, *setting):
        run = Run(1, 0.0, [variant.activation(seed)], "a stand-in")
        seeds.append(seed)
        return run

    module = SimpleNamespace(train=train)
    monkeypatch.setitem(sys.modules, "opslab.course.experiment.training", module)
    return seeds


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.json"


def scoring(*errors):
    """A variant with these errors, which is interrupted when they run out."""

    def error(seed):
        if seed >= len(errors):
            raise KeyboardInterrupt
        return errors[seed]

    return Variant(error)


def errors(results):
    return {name: results.errors(name).tolist() for name in results.runs}


def test_changed_code_is_trained_again_unless_reuse_is_asked_for():
    constant = [10]
    study, variants = Study(PRESET, live=True), {"a": Variant(lambda seed: constant[0])}
    study.compare(variants)
    constant[0] = 20
    assert errors(study.compare(variants)) == {"a": [20] * 3}
    constant[0] = 30
    results = study.compare(variants | {"b": variants["a"]}, reuse=["a"])
    assert errors(results) == {"a": [20] * 3, "b": [30] * 3}
    assert "reusing ['a']" in results.origin
    assert errors(study.results) == {"a": [20] * 3, "b": [30] * 3, "a (earlier 1)": [10] * 3}


def test_a_bare_function_is_refused_before_anything_trains(trained):
    with pytest.raises(TypeError, match="'b' must be a Variant"):
        Study(PRESET, live=True).compare({"a": scoring(1, 2, 3), "b": abs})
    assert not trained


def test_an_interrupt_loses_only_the_run_in_progress(path, trained):
    with pytest.raises(KeyboardInterrupt):
        Study(PRESET, live=True, path=path).compare({"a": scoring(1, 2, 3), "b": scoring(4, 5)})
    assert errors(Study.load(path).results) == {"a": [1, 2, 3], "b": [4, 5]}

    trained.clear()
    restarted = Study(Study.load(path).preset, live=True, path=path)
    restarted.compare({"a": scoring(1, 2, 3), "b": scoring(4, 5, 6)}, reuse=True)
    assert trained == [2]
    assert errors(Study.load(path).results) == {"a": [1, 2, 3], "b": [4, 5, 6]}


def test_saving_only_ever_adds(path):
    first, second = Study(PRESET, live=True), Study(replace(PRESET, seeds=2), live=True)
    first.compare({"a": scoring(1, 2, 3), "b": scoring(1, 2, 3)})
    first.save(path)
    second.save(path)  # as after a restart, with nothing trained
    assert errors(Study.load(path).results) == {"a": [1, 2, 3], "b": [1, 2, 3]}

    second.compare({"a": scoring(1, 2), "b": scoring(1, 9), "c": scoring(7, 8)})
    second.save(path)
    second.save(path)
    whole = {"a": [1, 2, 3], "b": [1, 9], "c": [7, 8], "b (earlier 1)": [1, 2, 3]}
    assert errors(Study.load(path).results) == whole
    assert Study.load(path).preset == PRESET


def test_a_file_that_holds_something_else_is_left_alone(path):
    Study(replace(PRESET, epochs=9), live=True).save(path)
    for content in path.read_bytes(), b"[1]", b'{"cells": []}', b"\xff my notes":
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"epochs is 9, not 2|not a saved study"):
            Study(PRESET, live=True, path=path)
        assert path.read_bytes() == content


def test_a_save_that_fails_half_way_leaves_the_file_whole(path, monkeypatch):
    def fill_the_disk(file, text, encoding):
        file.write_bytes(text[:9].encode())
        raise OSError("No space left on device")

    study = Study(PRESET, live=True, path=path)
    study.compare({"a": scoring(1, 2, 3)})
    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        study.compare({"b": scoring(4, 5, 6)})
    assert list(path.parent.iterdir()) == [path]
    assert errors(Study.load(path).results) == {"a": [1, 2, 3]}
    assert errors(study.results) == {"a": [1, 2, 3], "b": [4]}


def test_a_file_of_0_1_0_opens_whole_and_can_be_added_to(path):
    shutil.copy(SAVED_BY_0_1_0, path)
    stored = json.loads(path.read_text())
    Study(Preset(**stored["preset"]), live=True, path=path).compare({"new": scoring(1, 2)})
    for study in Study.load(SAVED_BY_0_1_0), Study.load(path):
        assert study.preset == Preset(300, 100, 2, 2, 3, data="clothes", network="shallow")
        for name, runs in stored["runs"].items():
            assert study.results.runs[name] == [Run(**r, machine=stored["machine"]) for r in runs]
        assert "| 52.7 | 58.5 ± 44.5 | +8.5 ± 57.2 |" in repr(study.results)  # as 0.1.0 showed it
    assert errors(study.compare(["new"])) == {"new": [1, 2]}
