import os
from pathlib import Path

import pytest


def pytest_ignore_collect(collection_path, config):
    """`pytest -m gpu` must work where the other tests' imports are not installed."""
    tests = Path(__file__).parent
    elsewhere = collection_path.parent == tests and collection_path.name != "device"
    return True if elsewhere and config.getoption("markexpr") == "gpu" else None


@pytest.fixture(scope="session")
def corpus():
    folder = os.environ.get("EGCANON_CORPUS")
    if not folder:
        pytest.skip("EGCANON_CORPUS doesn't name a folder of real inputs")
    return Path(folder)
