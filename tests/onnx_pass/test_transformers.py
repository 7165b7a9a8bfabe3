import onnx_ir as ir
import pytest
from onnx_ir.passes import common

from egcanon.passes.onnx import optimize
from onnx_pass.rewriting import SLOW, assert_close, session
from onnx_pass.support import check, clone

pytestmark = pytest.mark.torch


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("family", ["gpt2", "bert", "llama"])
def test_transformer(family, backward):
    pytest.importorskip("transformers")
    from onnx_pass.exported import export

    model, feeds = export(family, backward=backward, layers=1 if backward else 2)
    result, report = check(model, [feeds], commutative=True)
    assert report.nodes_after < report.nodes_before

    peer = ir.from_proto(clone(model))
    common.DeduplicateInitializersPass()(peer)
    common.CommonSubexpressionEliminationPass()(peer)
    assert len(result.graph.node) <= len(peer.graph)

    optimize(result, machine=SLOW)
    assert_close(session(result).run(None, feeds), session(model).run(None, feeds))
