import pytest

from tests.robustness import workload


@pytest.fixture(scope="session")
def fingerprint():
    """The workload's results under ordinary conditions."""
    return workload.fingerprint()
