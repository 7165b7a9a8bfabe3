import gc

import pytest


@pytest.fixture(autouse=True, scope="module")
def small_heap():
    """Hide what is already imported from the collector, which tracing would make walk it often."""
    gc.freeze()
    yield
    gc.unfreeze()
