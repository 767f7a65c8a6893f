"""One suite runs over the back ends: a test that takes `backend` runs once on each."""

import functools

import pytest
from hypothesis import HealthCheck, settings

import opslab
from tests.backends import NAMES, Backend

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.differing_executors],
)
settings.register_profile(
    "thorough", settings.get_profile("seeded"), derandomize=False, max_examples=1000
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--backend",
        choices=NAMES,
        help="run only the tests that take the `backend` fixture, and only on this back end, "
        "which must then be available",
    )


def pytest_collection_modifyitems(config, items):
    if chosen := config.getoption("--backend"):
        others = [item for item in items if _backend_of(item) != chosen]
        config.hook.pytest_deselected(items=others)
        items[:] = [item for item in items if _backend_of(item) == chosen]


def _backend_of(item):
    return item.callspec.params.get("backend") if hasattr(item, "callspec") else None


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    # Here and not in the fixture, so that -rs gives the reason once for all these tests.
    if _backend_of(item) == "cuda" and (lacking := _why_no_gpu()):
        (pytest.fail if item.config.getoption("--backend") else pytest.skip)(lacking)


@functools.cache
def _why_no_gpu():
    return "" if opslab.cuda.is_available() else f"GPU {opslab.cuda.describe()}"


@pytest.fixture(scope="session", params=NAMES)
def backend(request):
    return Backend(request.param)
