"""The experiment is fair, its statistics are right, and its records match its presets."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot as plt
from scipy import stats

import opslab
from opslab.course.experiment import (
    PRESETS,
    Preset,
    Results,
    Study,
    Variant,
    fashion_mnist,
    interval,
    mnist,
)
from opslab.course.experiment.images import own_data
from opslab.course.experiment.results import Run
from opslab.viz.lessons import experiment as figures

TINY = Preset(200, 100, epochs=3, seeds=2, passes=3, data="digits", network="deep", batch=20)


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="training needs PyTorch")


@pytest.mark.parametrize(("load", "count"), [(mnist, 3000), (fashion_mnist, 4000)])
def test_the_data_is_balanced_and_the_test_images_are_unseen(load, count):
    (train, train_labels), (test, test_labels) = load("train"), load("test")
    np.testing.assert_array_equal(train_labels, np.arange(count) % 10)
    np.testing.assert_array_equal(test_labels, np.arange(2000) % 10)
    assert not {image.tobytes() for image in train} & {image.tobytes() for image in test}


@pytest.mark.parametrize("size", [2, 3, 4, 8, 100])
def test_intervals_are_students(size):
    samples = np.random.default_rng(size).normal(size=size)
    low, high = stats.ttest_1samp(samples, 0).confidence_interval(0.95)
    np.testing.assert_allclose(interval(samples), [(low + high) / 2, (high - low) / 2], rtol=1e-4)


def test_verdicts_are_paired_and_averaging_uses_the_last_pass():
    def runs(*errors):
        return [Run(1, 0.0, list(np.atleast_1d(error))) for error in errors]

    pooled = runs([11, 9], [21.1, 19], [31, 29.1])
    results = Results({"base": runs(10, 20, 30), "<b>|": pooled, "noisy": runs(5, 21, 29)}, "")
    assert (results.verdict("<b>|"), results.averaged().verdict("<b>|")) == ("worse", "better")
    assert results.verdict("noisy") == "no clear difference"
    assert "<b>" not in results._repr_markdown_()


def test_failed_and_unfinished_variants_get_no_verdict_in_tables_or_figures():
    fine, broken = Run(1, 0.0, [9.0, 8.0]), Run(1, failure="diverged")
    results = Results({"base": [fine] * 3, "nan": [fine, broken, fine], "begun": [fine]}, "")
    assert results.verdict("nan") == "diverged on 1 of 3 seeds"
    assert results.verdict("begun") == "too few seeds"
    assert Results({"a": [broken] * 2, "b": [fine] * 2}, "").verdict("b") == "the baseline failed"
    assert "|  |  | diverged on 1 of 3 seeds |" in repr(results)
    assert "diverged" in figures.comparison(results).axes[1].texts[1].get_text()
    assert "diverged" in figures.averaging(results).get_legend().texts[1].get_text()
    plt.close("all")


@pytest.mark.parametrize("name", PRESETS)
def test_a_record_has_its_presets_setting_and_matched_weights(name):
    study = Study(name, live=False)
    runs = study.results.runs
    assert replace(study.preset, seeds=PRESETS[name].seeds) == PRESETS[name]
    assert {len(seeds) for seeds in runs.values()} == {study.preset.seeds}
    assert len({run.parameters for seeds in runs.values() for run in seeds}) == 1


@pytest.mark.parametrize(("installed", "need"), [(True, "a live Study"), (False, "needs PyTorch")])
def test_a_name_that_is_not_recorded_asks_for_what_is_missing(installed, need, monkeypatch):
    monkeypatch.setattr("opslab.course.experiment.study.HAS_TORCH", installed)
    study = Study("thorough", live=False)
    with pytest.raises(ValueError, match=f"'my own' is not among .*'fine centre'.*{need}"):
        study.compare(dict.fromkeys(["ReLU", "my own"]))
    assert ("pip install torch" in repr(study)) != installed


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train_images": 60000}, "only 3000"),
        ({"seeds": 1}, "seeds is 1"),
        ({"epochs": 2.5}, "whole number"),
        ({"learning_rate": 0}, "positive"),
        ({"data": "cats"}, "digits"),
        ({"network": "wide"}, "deep"),
    ],
)
def test_impossible_settings_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        Study(replace(TINY, **change), live=True)


def test_only_named_presets_are_recorded():
    with pytest.raises(ValueError, match="quick"):
        Study("fast", live=False)
    with pytest.raises(ValueError, match="your own"):
        Study("digits", live=False, train=mnist("train"), test=mnist("test"))


IMAGES = np.random.default_rng(0).integers(256, size=(12, 9, 7, 3), dtype=np.uint8)
LABELS = np.arange(12) // 4


@pytest.mark.parametrize(
    "held",
    [
        (IMAGES.transpose(0, 3, 1, 2), LABELS[:, None]),
        (IMAGES / 255, LABELS + 1.0),
        (list(IMAGES.astype(">u2") * 257), [["cat", "dog", "eel"][label] for label in LABELS]),
    ],
)
def test_own_images_give_the_same_data_however_they_are_held(held):
    clean, data = own_data((IMAGES, LABELS), (IMAGES, LABELS)), own_data(held, held)
    assert (data.train[0].shape, data.classes) == ((12, 3, 9, 7), 3)
    np.testing.assert_allclose(data.train[0], clean.train[0], atol=1e-5)
    np.testing.assert_array_equal(data.test[1], clean.test[1])


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (None, "test must be a pair"),
        ((IMAGES.reshape(12, -1), LABELS), "rows, columns"),
        ((IMAGES[:, :8], LABELS), r"test images are \(3, 8, 7\)"),
        ((IMAGES, np.eye(3)[LABELS]), "one-hot"),
        ((IMAGES, LABELS[1:]), "each of the 12"),
        ((IMAGES, LABELS + 1), "the label 3"),
        ((IMAGES * np.nan, LABELS), "NaN"),
    ],
)
def test_unusable_images_are_refused(test, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Study("digits", live=True, train=(IMAGES, LABELS), test=test)


@pytest.mark.slow
@pytest.mark.parametrize("preset", [TINY, Preset(200, 100, epochs=3, seeds=2, passes=3)])
def test_training_learns_and_seeds_are_paired(preset, torch):
    def relu_that_draws(x, training):
        return opslab.torch.rrelu(x, 0, 0, training=training).relu()

    def pool(x, size):
        return opslab.torch.fractional_max_pool2d(x, output_size=size, random_u=0.5)

    state = torch.get_rng_state()
    variants = {"a": Variant(), "b": Variant(relu_that_draws), "c": Variant(pooling=pool)}
    results = Study(preset).compare(variants)
    np.testing.assert_array_equal(results.changes("b"), 0)
    assert results.errors("c").max() < 75  # guessing gets 90
    assert results.runs["c"][0].parameters == results.runs["a"][0].parameters
    assert torch.get_rng_state().equal(state)


@pytest.mark.slow
def test_a_broken_variant_is_no_finding(torch, tmp_path):
    variants = {
        "baseline": Variant(),
        "nan": Variant(lambda x, training: x.sqrt()),
        "nan in testing": Variant(lambda x, training: x.relu() / training),
        "zero": Variant(lambda x, training: x * 0),
    }
    Study(replace(TINY, epochs=1), path=tmp_path / "study.json").compare(variants)
    results = Study.load(tmp_path / "study.json").results
    assert [results.verdict(name).removesuffix(" on 2 of 2 seeds") for name in variants] == [
        "baseline",
        "diverged",
        "diverged",
        "learnt nothing",
    ]


@pytest.mark.slow
def test_own_images_train_the_shipped_network_or_ones_own(torch):
    def linear(variant):
        return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 9 * 7, 3))

    pair = torch.tensor(IMAGES), torch.tensor(LABELS)
    for network in None, linear:
        preset = replace(TINY, train_images=12, test_images=12, epochs=30)
        study = Study(preset, train=pair, test=pair, network=network)
        results = study.compare({"baseline": Variant()})
        assert results.errors("baseline").tolist() == [0, 0]
    assert results.runs["baseline"][0].parameters == 570
    assert Study("digits", train=pair, test=pair).preset.train_images == 12
    with pytest.raises(TypeError, match="new module for each run"):
        Study("digits", network=linear(None))
