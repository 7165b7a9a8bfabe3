import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from egcanon._cli import main
from onnx_pass.support import FEEDS, parse, run


def test_command(tmp_path, capsys):
    source, target = str(tmp_path / "in.onnx"), str(tmp_path / "out.onnx")
    onnx.save(parse("a = Add(x, y) b = Add(y, x) d = Add(x, x) out = Sum(a, b, d)"), source)
    assert main(["onnx", source, target, "--commutative"]) == 0
    assert "4 -> 3 nodes" in capsys.readouterr().out
    assert run(target, FEEDS) == run(source, FEEDS)
    assert main(["onnx", source, target, "--equal", "x", "y", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["nodes_after"] == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.onnx", "out.onnx"]


@pytest.fixture
def external(tmp_path):
    """A model whose weights lie in the file that `egcanon onnx` would choose for it."""
    model = parse("a = MatMul(x, u) b = MatMul(x, v) d = MatMul(x, w) out = Sum(a, b, d)")
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = 1000
    weights = np.arange(3000, dtype=np.float32).reshape(3, -1)
    model.graph.initializer.extend(numpy_helper.from_array(weights, name) for name in "uv")
    value = numpy_helper.from_array(-weights)
    model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], value=value))
    path = tmp_path / "in.onnx"
    onnx.save(
        model, path, save_as_external_data=True, location="in.onnx.data", convert_attribute=True
    )
    return path


@pytest.mark.parametrize(
    ("name", "data"), [("sub/out.onnx", "sub/out.onnx.data"), ("in.onnx", "in.onnx.1.data")]
)
def test_command_with_external_weights(external, tmp_path, name, data):
    (tmp_path / "sub").mkdir()
    expected, weights = run(external, FEEDS), (tmp_path / "in.onnx.data").read_bytes()
    assert main(["onnx", str(external), str(tmp_path / name)]) == 0
    assert (tmp_path / "in.onnx.data").read_bytes() == weights
    (tmp_path / "in.onnx.data").unlink()
    onnx.checker.check_model(tmp_path / name, full_check=True)
    assert run(tmp_path / name, FEEDS) == expected
    assert 24_000 <= (tmp_path / data).stat().st_size < 24_100


@pytest.mark.parametrize(
    ("damage", "target", "message"),
    [
        (lambda path: path.write_bytes(b"\xff" * 9), "out.onnx", "not an ONNX model"),
        (lambda path: path.write_bytes(b""), "out.onnx", "not an ONNX model"),
        (lambda path: path.unlink(), "out.onnx", "No such file"),
        (lambda path: path.with_suffix(".onnx.data").unlink(), "in.onnx", "can't be read"),
        (lambda path: path.with_suffix(".onnx.data").write_bytes(b"0"), "in.onnx", "can't be read"),
        (lambda path: None, "in.onnx.data", "holds the input's weights"),
        (lambda path: None, "missing/out.onnx", "No such file"),
    ],
)
def test_a_failed_command_changes_no_file(external, tmp_path, capsys, damage, target, message):
    damage(external)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["onnx", str(external), str(tmp_path / target)]) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
