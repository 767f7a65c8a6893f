"""Figures follow rcParams, and stay legible three abreast in a paper."""

import io
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.text import Text

from opslab import viz
from opslab.course import photograph, threads

X = np.random.default_rng(0).normal(size=(2, 28, 28))
TRACE = threads.run(threads.plain_add, [1, 2], start=10, schedule="ABAB")
ROWS = [
    [
        lambda ax: viz.pooling_regions(np.tile(photograph(), (4, 3, 1)), ax=ax),
        lambda ax: viz.pooling_regions(X, ax=ax),
        lambda ax: viz.pooling_warp(np.eye(1000, dtype=np.uint8), rng=0, ax=ax),
    ],
    [
        lambda ax: viz.pooling_coverage(photograph(), draws=2, ax=ax),
        lambda ax: viz.rrelu_noise(X, ax=ax),
        lambda ax: viz.pooling_sequence(451, random_u=0.3, ax=ax),
    ],
    [
        lambda ax: viz.scatter(np.arange(12.0), np.arange(12) % 5, 2.0, reduce="mul", ax=ax),
        lambda ax: viz.strides(np.arange(12).reshape(3, 4).T, mark=(2, 1), ax=ax),
        lambda ax: viz.thread_timeline(TRACE, ax=ax),
    ],
    [
        lambda ax: viz.domain_coloring(np.exp, pixels=20, title="The exponential " * 3, ax=ax),
        lambda ax: viz.ulp_error(np.exp, np.exp, np.float32(X), ax=ax),
        lambda ax: viz.pooling_regions(X.reshape(8, 14, 14), (5, 9, 9), ax=ax),
    ],
]


@pytest.mark.parametrize("row", ROWS)
def test_three_abreast_at_seven_points(row, monkeypatch):
    drawn, draw = {}, Text.draw

    def spy(text, renderer):
        if text.get_visible() and text.get_text():
            drawn[text] = text.get_window_extent(renderer)
        draw(text, renderer)

    with plt.rc_context({"font.size": 7}):
        figure, axes = plt.subplots(1, 3, figsize=(6.75, 2.3), dpi=72, layout="constrained")
        for function, ax in zip(row, axes, strict=True):
            function(ax)
        monkeypatch.setattr(Text, "draw", spy)
        figure.savefig(io.BytesIO(), format="pdf")
    page = figure.bbox.padded(1)
    for text, box in drawn.items():
        assert 4.5 <= text.get_fontsize() <= 8, text
        assert page.count_contains(box.corners()) == 4, text
    for one, other in combinations(drawn, 2):
        assert not drawn[one].padded(-0.5).overlaps(drawn[other].padded(-0.5)), (one, other)


def test_settings_are_obeyed():
    settings = {
        "axes.titlesize": 15,
        "xtick.labelsize": 5,
        "text.color": "white",
        "image.cmap": "magma",
        "image.origin": "lower",
        "figure.figsize": (3, 3),
    }
    with plt.rc_context(settings):
        ax = viz.pooling_regions(X)
    (title,) = (text for text in ax.findobj(Text) if "→" in text.get_text())
    assert (title.get_fontsize(), to_hex(title.get_color())) == (15, "#ffffff")
    assert ax.get_xticklabels()[0].get_fontsize() == 5
    assert (ax.images[0].get_cmap().name, ax.images[0].origin) == ("magma", "upper")
    assert ax.figure.get_figwidth() == 3
