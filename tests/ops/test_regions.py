"""Regions are always legal, and are the formula's whenever the formula's are."""

import itertools
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import opslab
from opslab import reference
from tests.ops import strategies as some

US = np.array(
    [1e-45, 1e-9, 0.1, 0.25, 1 / 3, 0.5, 0.6, 0.75, 0.9, 0.999999, 1 - 2**-24, 1 - 2**-53]
)


def sequences(n, m, k, us):
    """Our sequence for each u, the formula's, and the value at which they must end."""
    regions = opslab.pooling_regions((n,), m, k, np.reshape(us, (-1, 1)))
    (starts,), (stops,) = regions.starts, regions.stops
    if k:
        assert (stops == starts + k).all()
        return starts, np.array([reference.kernel_starts(n, m, k, u) for u in us]), n - k
    assert (stops[:, :-1] == starts[:, 1:]).all()
    formula = np.array([reference.pseudorandom_edges(n, m, u) for u in us])
    return np.column_stack([starts, stops[:, -1]]), formula, n


def legal(rows, end):
    steps, count = np.diff(rows), rows.shape[1] - 1
    allowed = (steps == end // count) | (steps == -(-end // count))
    return (rows[:, 0] == 0) & (rows[:, -1] == end) & allowed.all(axis=1)


def repairs(n, m, k, us):
    """Check the sequences, and count those that differ from the formula."""
    ours, formula, end = sequences(n, m, k, us)
    assert legal(ours, end).all(), (n, m, k)
    fine = legal(formula, end)
    assert (ours[fine] == formula[fine]).all(), (n, m, k)
    return int(np.sum(~fine))


@pytest.mark.parametrize("k", [None, 1, 2, 3, 7])
def test_every_small_size(k):
    sizes = [(n, m) for n in range(1, 41) for m in range(2 if k else 1, n + 2 - (k or 1))]
    assert sum(repairs(n, m, k, US) for n, m in sizes) > 0, "no u here breaks the formula"


@given(data=st.data(), n=st.integers(2, 3000) | st.integers(2, 2**53), u=some.open_unit)
def test_any_size_even_where_float32_cannot_count(data, n, u):
    m = data.draw(st.integers(2, min(n, 2000)))
    k = data.draw(st.none() | st.integers(1, n - m + 1))
    repairs(n, m, k, [u])
    ours, formula, end = sequences(n, m, k, [u])
    assert ours[0].tolist() == reference.make_legal(formula[0], end).tolist()


@pytest.mark.slow
def test_more_windows_than_float32_can_count():
    n, m = 2**25 + 3, 2**24 + 1001
    ours, _, end = sequences(n, m, None, [0.7])
    assert legal(ours, end).all()


def test_the_references_test_of_legality_is_the_definition():
    for steps in itertools.product(range(4), repeat=3):
        for end in range(8):
            sequence = np.cumsum([0, *steps])
            assert reference.is_legal(sequence, end) == legal(sequence[None], end)[0]


@pytest.mark.parametrize("planes", [(), (3,), (2, 3)])
@pytest.mark.parametrize(
    "options",
    [{}, {"kernel_size": (2, 3)}, {"overlapping": True}, {"sequence": "random"}],
    ids=str,
)
def test_draws_equal_the_reference(planes, options):
    ours, due = (
        module.pooling_regions((19, 30), (7, 22), planes=planes, rng=11, **options)
        for module in (opslab, reference)
    )
    assert (ours.input_size, ours.output_size, ours.planes) == ((19, 30), (7, 22), planes)
    for got, expected in zip(ours.starts + ours.stops, due.starts + due.stops, strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


def test_the_random_sequence_makes_every_order_equally_likely():
    regions = opslab.pooling_regions((12,), 5, sequence="random", planes=(5000,), rng=0)
    orders = Counter(map(tuple, (regions.stops[0] - regions.starts[0]).tolist()))
    assert set(orders) == set(itertools.permutations([2, 2, 2, 3, 3]))
    assert stats.chisquare(list(orders.values())).pvalue > 0.001


def test_each_axis_draws_its_own_u():
    rows, columns = opslab.pooling_regions((100, 100), 71, rng=0).starts
    assert (rows != columns).any()


def test_regions_cannot_be_changed_once_checked():
    starts, stops = np.array([0, 2]), np.array([2, 4])
    regions = opslab.Regions((4,), [starts], [stops])
    stops[1] = 99
    assert regions.stops[0].tolist() == [2, 4]
    with pytest.raises(ValueError, match="read-only"):
        regions.stops[0][1] = 99
    with pytest.raises(AttributeError):
        regions.input_size = (2,)


def test_regions_survive_pickling():
    regions = opslab.pooling_regions((9, 8), 5, planes=(2,), rng=0)
    assert pickle.loads(pickle.dumps(regions)) == regions
    assert regions != opslab.pooling_regions((9, 8), 5, planes=(2,), rng=1)


@pytest.mark.parametrize(
    ("starts", "stops", "error"),
    [
        ([[0, 2]], [[2, 2]], ValueError),
        ([[0, 3]], [[2, 2]], ValueError),
        ([[-1, 2]], [[2, 4]], ValueError),
        ([[0, 2]], [[2, 5]], ValueError),
        ([[0, 2]], [np.uint64([2, 2**64 - 1])], ValueError),
        ([[0, 2]], [[4]], ValueError),
        ([[]], [[]], ValueError),
        ([[0], [0]], [[4], [4]], ValueError),
        ([[[0], [0]]], [[[4], [4], [4]]], ValueError),
        ([[0.0]], [[4.0]], TypeError),
        (0, 4, TypeError),
    ],
)
def test_bad_windows_are_refused(starts, stops, error):
    with pytest.raises(error, match=r"starts|stops"):
        opslab.Regions((4,), starts, stops)
