"""Real models, beside torch's own passes."""

import pytest

pytest.importorskip("torch")

pytest.importorskip("transformers")

from torch._functorch.compile_utils import fx_graph_cse

from fx_pass.checks import checked_cse
from fx_pass.transformer_graphs import KINDS, MODELS, transformer_graph

pytestmark = pytest.mark.torch


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", MODELS)
def test_transformers(name, kind):
    module, inputs = transformer_graph(name, kind, layers=2)
    peer = len(fx_graph_cse(module.graph).nodes)
    report = checked_cse(module, inputs)
    assert report.nodes_after <= peer
    assert report.changed
