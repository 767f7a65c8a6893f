"""An animation's frames are the still figures, in a GIF that a notebook can show."""

import base64
import io
import itertools
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image, ImageSequence

import opslab
from opslab import viz

pytestmark = pytest.mark.filterwarnings("error")
PLANE = np.random.default_rng(0).random((9, 9))


def frames(file):
    with Image.open(file) as gif:
        assert gif.format == "GIF"
        return [frame.convert("RGB").tobytes() for frame in ImageSequence.Iterator(gif)]


def test_successive_draws_differ_and_play_as_they_are_saved(tmp_path, caplog):
    film = viz.animate(viz.pooling_regions, PLANE, 6, sequence="random", frames=3, rng=0)
    film.save(tmp_path / "film.gif")
    shown = base64.b64decode(re.search('base64,(.*)"', film._repr_html_())[1])
    assert frames(io.BytesIO(shown)) == frames(tmp_path / "film.gif")
    assert len(set(frames(tmp_path / "film.gif"))) == 3
    assert not plt.get_fignums()
    assert not caplog.records


def test_u_moves_in_even_steps_and_no_frame_leaves_a_trace(tmp_path):
    titles = []

    def staircase(ax=None, **options):
        ax = viz.pooling_sequence(9, 6, ax=ax, **options)
        titles.append((ax.get_title("left"), len(ax.collections)))
        return ax

    viz.animate(staircase, over="random_u", frames=2).save(tmp_path / "u.gif")
    assert titles[-2:] == [("9 → 6, u = 0.25", 1), ("9 → 6, u = 0.75", 1)]


def test_a_sheet_is_animated_over_records(tmp_path):
    with opslab.record() as draws:
        for _ in range(2):
            opslab.rrelu(PLANE - 0.5)
    viz.animate(viz.draws, over="draws", frames=[draws[:1], draws[1:]]).save(tmp_path / "a.gif")
    assert len(set(frames(tmp_path / "a.gif"))) == 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"over": "output_ratio"}, "give its values"),
        ({"frames": 10**9}, "1 to 500"),
        ({"frames": itertools.count()}, "1 to 500"),
        ({"frames": []}, "1 to 500"),
        ({"fps": 0}, "fps"),
    ],
)
def test_a_bad_option_is_named(options, words):
    with pytest.raises(ValueError, match=words):
        viz.animate(viz.pooling_regions, PLANE, **options)
