import pytest

from opslab.backends.cuda.context import Context


@pytest.fixture
def launched(monkeypatch):
    """The names of the kernels that the test launches, in order."""
    names, kernel = [], Context.kernel

    def noting(self, name, dtype):
        names.append(name)
        return kernel(self, name, dtype)

    monkeypatch.setattr(Context, "kernel", noting)
    return names
