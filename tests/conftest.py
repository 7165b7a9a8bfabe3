import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpus():
    folder = os.environ.get("EGCANON_CORPUS")
    if not folder:
        pytest.skip("EGCANON_CORPUS doesn't name a folder of real inputs")
    return Path(folder)
