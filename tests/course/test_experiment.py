"""The experiment is fair, its statistics are right, and its records match its presets."""

import json

import numpy as np
import pytest
from scipy import stats

import opslab
from opslab.course.experiment import PRESETS, Preset, Results, Study, Variant, design, interval
from opslab.course.experiment.results import Run

TINY = Preset(train_images=300, test_images=100, epochs=2, seeds=2, passes=3)


def test_the_data_is_balanced_and_the_test_images_are_unseen():
    (train, train_labels), (test, test_labels) = map(design.fashion_mnist, ("train", "test"))
    np.testing.assert_array_equal(train_labels, np.arange(4000) % 10)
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


@pytest.mark.parametrize("name", PRESETS)
def test_a_record_has_its_presets_size_and_matched_weights(name):
    study = Study(name, live=False)
    runs = study.compare(dict.fromkeys(["ReLU", "RReLU, uniform slope", "random, disjoint"])).runs
    assert study.preset == PRESETS[name]
    assert {len(seeds) for seeds in runs.values()} == {study.preset.seeds}
    assert len({run.parameters for seeds in runs.values() for run in seeds}) == 1
    assert "pip install torch" in repr(study)
    with pytest.raises(ValueError, match="needs PyTorch"):
        study.compare({"my own": Variant()})


def test_impossible_sizes_are_refused():
    with pytest.raises(ValueError, match="train_images"):
        Preset(train_images=60000, test_images=100, epochs=1, seeds=2, passes=1)
    with pytest.raises(ValueError, match="quick"):
        Study("fast", live=False)


@pytest.mark.slow
def test_training_learns_and_seeds_are_paired(tmp_path):
    torch = pytest.importorskip("torch", reason="training needs PyTorch")

    def relu_that_draws(x, training):
        return opslab.torch.rrelu(x, 0, 0, training=training)

    def pool(x, size):
        return opslab.torch.fractional_max_pool2d(x, output_size=size)

    state, study = torch.get_rng_state(), Study(TINY)
    variants = {"a": Variant(), "b": Variant(lambda x, t: relu_that_draws(x, t).relu())}
    results = study.compare(variants | {"c": Variant(pooling=pool)})
    np.testing.assert_array_equal(results.changes("b"), 0)
    assert results.averaged().errors("c").max() < 70  # guessing gets 90
    assert torch.get_rng_state().equal(state)
    study.save(tmp_path / "record.json")
    assert len(json.loads((tmp_path / "record.json").read_text())["runs"]["c"]) == 2
