"""What to do about a tool that some machines can't have."""

import os

import pytest


def unavailable(reason):
    """Skips the test, except in CI, where a check must never go missing unnoticed."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason}, and CI=true allows no skip", pytrace=False)
    pytest.skip(reason)
