"""One suite runs over the back ends: a test that takes `backend` runs once on each."""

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


@pytest.fixture(scope="session", params=NAMES)
def backend(request):
    if request.param == "cuda" and not opslab.cuda.is_available():
        stop = pytest.fail if request.config.getoption("--backend") else pytest.skip
        stop(opslab.cuda.describe())
    return Backend(request.param)
