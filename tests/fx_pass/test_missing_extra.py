import importlib
import sys

import pytest

from egcanon import BackendError


def test_without_torch_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "egcanon.passes.fx", raising=False)
    with pytest.raises(BackendError, match=r'pip install "\.\[torch\]"'):
        importlib.import_module("egcanon.passes.fx")
