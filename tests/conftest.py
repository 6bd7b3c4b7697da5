import os
from unittest import mock

import pytest
from hypothesis import settings

# Tests run side by side, and threads that share cores slow each other many times over.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ.pop("MKL_NUM_THREADS", None)  # torch lets it overrule the one above

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def environment():
    """Dask sets thread counts in its caller's environment, which later tests' workers would get."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has a home of its own, and cannot download from anywhere but this machine."""
    monkeypatch.setenv("MLPLAB_HOME", str(tmp_path / "home"))
    for scheme in ("http", "https"):
        monkeypatch.setenv(f"{scheme}_proxy", "http://127.0.0.1:0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "home"


def pytest_runtest_setup(item):
    if item.get_closest_marker("fashion"):
        from mlplab.data.images import local_copy

        if not local_copy("fashion-mnist"):
            pytest.skip("needs Debian's dataset-fashion-mnist")
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA card")
