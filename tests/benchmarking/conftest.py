import types

import pytest

from egcanon import cost


@pytest.fixture(autouse=True)
def known_bandwidth(monkeypatch):
    """Spares each test the measuring, and makes floors predictable."""
    envelope = types.SimpleNamespace(sustained_bytes_per_second=1e11, source="a test")
    monkeypatch.setattr(cost, "measure_envelope", lambda **_: envelope)
