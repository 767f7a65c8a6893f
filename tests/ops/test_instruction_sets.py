"""Every instruction-set path and thread count gives the same bits, and keeps the error bounds."""

import json

import pytest

from tests.ops import large
from tests.ops.helpers import python


@pytest.fixture(scope="module", params=["plain", "baseline", "avx2", "avx512"])
def path(request):
    """The environment that forces one path."""
    environment = {"OPSLAB_CPU": request.param}
    done = python("-c", "import opslab; opslab.exp(1j)", check=False, **environment)
    if request.param.startswith("avx") and "OPSLAB_CPU" in done.stderr:
        pytest.skip(f"this processor or build has no {request.param}")
    return environment


@pytest.fixture(scope="module")
def digests():
    return large.digests([1, 3, 7])


def test_thread_counts_change_no_bit(digests):
    assert [name for name, found in digests.items() if len(set(found)) > 1] == []


def test_instruction_sets_change_no_bit(digests, path):
    theirs = json.loads(python("-m", "tests.ops.large", **path).stdout)
    assert [name for name in digests if theirs[name] != digests[name][:1]] == []


def test_exp_keeps_its_bounds(path):
    table = json.loads(python("-m", "tests.ops.accuracy", "130", "--json", **path).stdout)
    assert len(table) == 12
    for call, regions in table.items():
        assert max(regions.values())[0] <= (4 if "complex" in call else 2), (call, regions)


@pytest.mark.slow
def test_the_suite_passes(path):
    files = [
        f"tests/ops/test_{name}.py"
        for name in ("cases", "rrelu", "pooling", "pooling_paths", "exp")
    ]
    done = python("-m", "pytest", "-q", "-p", "no:cacheprovider", "--backend=cpu", *files, **path)
    assert " passed" in done.stdout
