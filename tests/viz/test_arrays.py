"""Every figure takes an array from any library, and any plane of a batch."""

import ml_dtypes
import numpy as np
import pytest
from matplotlib.figure import Figure

import opslab
from opslab import viz
from opslab.viz import _picture
from opslab.viz._arrays import host

# Distinct values that bfloat16 holds exactly.
MAPS = (np.random.default_rng(0).permutation(5 * 6 * 7).reshape(1, 5, 6, 7) - 100).astype("f4") / 64
FIGURES = {
    "rrelu_noise": lambda x, **more: viz.rrelu_noise(x, noise=0.25, **more),
    "pooling_sequence": lambda x, **more: viz.pooling_sequence(x, random_u=0.3, **more),
    "pooling_regions": lambda x, **more: viz.pooling_regions(x, rng=0, **more),
    "pooling_coverage": lambda x, **more: viz.pooling_coverage(x, draws=3, rng=0, **more),
    "domain_coloring": viz.domain_coloring,
    "scatter": lambda x, **more: viz.scatter(x, np.zeros((1, 1, 1, 7), int), x, grad=x, **more),
    "strides": viz.strides,
    "ulp_error": lambda x, **more: viz.ulp_error(lambda x: 2 * x, lambda x: 2 * x, x, **more),
}


def hooked(dtype):
    torch = pytest.importorskip("torch")
    return (torch.tensor(MAPS, requires_grad=True) * 1).to(getattr(torch, dtype))


def on_the_gpu():
    if not opslab.cuda.is_available():
        pytest.skip("needs a GPU")
    return opslab.cuda.to_gpu(MAPS)


HOLDERS = [
    pytest.param(lambda: MAPS.astype(ml_dtypes.bfloat16), id="bfloat16"),
    pytest.param(lambda: hooked("float32"), id="torch"),
    pytest.param(lambda: hooked("bfloat16"), id="torch-bfloat16"),
    pytest.param(on_the_gpu, id="pycuda"),
    pytest.param(
        lambda: pytest.importorskip("jax.numpy").asarray(MAPS, "bfloat16"),
        id="jax",
        marks=pytest.mark.slow,
    ),
    pytest.param(
        lambda: pytest.importorskip("paddle").to_tensor(MAPS, "bfloat16", stop_gradient=False),
        id="paddle",
        marks=pytest.mark.slow,
    ),
]


def contents(figure, x, **more):
    ax = figure(x, ax=Figure().subplots(), **more)
    return (
        [image.get_array().tolist() for image in ax.images],
        [np.nan_to_num(line.get_xydata()).tolist() for line in ax.lines],
        [text.get_text() for text in ax.texts],
    )


@pytest.mark.parametrize("holder", HOLDERS)
def test_every_figure_draws_it_as_it_draws_a_numpy_array(holder):
    x = holder()
    plain = MAPS.astype(ml_dtypes.bfloat16) if "bfloat16" in str(x.dtype).lower() else MAPS
    np.testing.assert_array_equal(host(x), plain, strict=True)
    for name, figure in FIGURES.items():
        assert contents(figure, x) == contents(figure, plain), name


def test_a_tensor_is_left_as_it_was_and_keeps_its_layout():
    torch = pytest.importorskip("torch")
    x = torch.arange(12.0).reshape(3, 4)
    assert "strides (1, 4)" in viz.strides(x.T.bfloat16()).texts[-1].get_text()
    viz.pooling_regions(x)
    x.resize_(100)
    assert host(torch.tensor([1j]).conj()) == [-1j]


@pytest.mark.parametrize(
    "name", ["rrelu_noise", "pooling_regions", "pooling_coverage", "domain_coloring"]
)
def test_plane_chooses_and_cmap_colours(name):
    figure = FIGURES[name]
    for plane in (3, -2, (0, 3)):
        assert contents(figure, MAPS, plane=plane) == contents(figure, MAPS[0, 3])
    ax, coloured = figure(MAPS, plane=3), figure(MAPS, plane=3, cmap="magma")
    assert "x[0, 3, :, :]" in ax.get_title("left")
    looks = [each.images[0].to_rgba(each.images[0].get_array()) for each in (ax, coloured)]
    assert not np.array_equal(*looks)
    with pytest.raises(IndexError, match=r"plane=5 is out of range.*\(1, 5\)"):
        figure(MAPS, plane=5)


@pytest.mark.parametrize(
    ("shape", "plane", "axes", "cut"),
    [
        ((128, 28, 28), None, None, lambda x: x[0]),
        ((512, 3, 3), 9, None, lambda x: x[9]),
        ((2, 3, 4, 4), (1, 2), None, lambda x: x[1, 2]),
        ((2, 6, 8, 8), 7, None, lambda x: x[1, 1]),
        ((2, 4, 8, 8), None, None, lambda x: x[0, 0]),
        ((4, 8, 8), None, None, lambda x: x[0]),
        ((8, 3, 9, 9), 2, None, lambda x: np.moveaxis(x[2], 0, -1)),
        ((8, 9, 9, 3), (2,), None, lambda x: x[2]),
        ((9, 9, 3), 1, None, lambda x: x[..., 1]),
        ((1, 3, 9, 9), 1, None, lambda x: x[0, 1]),
        ((2, 9, 9, 16), (1, 5), (1, 2), lambda x: x[1, :, :, 5]),
    ],
)
def test_the_plane_of_a_batch(shape, plane, axes, cut):
    x = np.random.default_rng(0).normal(size=shape)
    np.testing.assert_array_equal(_picture.load(x, plane, axes), cut(x))
