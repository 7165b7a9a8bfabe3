import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from egcanon._cli import main
from egcanon.passes.onnx import cse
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


def cached(external):
    """The model as a Hugging Face cache holds it: named links to files named by hash."""
    root = external.parent
    for folder in ("blobs", "snapshot"):
        (root / folder).mkdir()
    for name, blob in (("in.onnx", "1a"), ("in.onnx.data", "2b")):
        (root / name).rename(root / "blobs" / blob)
        (root / "snapshot" / name).symlink_to(f"../blobs/{blob}")
    return root / "snapshot" / "in.onnx"


def test_weights_that_are_links(external, tmp_path):
    expected = run(external, FEEDS)
    source = cached(external)
    assert main(["onnx", str(source), str(tmp_path / "out.onnx")]) == 0
    assert run(tmp_path / "out.onnx", FEEDS) == expected
    assert ("v", "u") in cse(onnx.load(source, load_external_data=False), base_dir=source).merged
    # With the folder alone, nothing says that the blobs belong to the model.
    report = cse(onnx.load(source, load_external_data=False), base_dir=source.parent)
    assert "outside the model's folder; if the model is a link" in dict(report.held_back)["v"]


@pytest.mark.parametrize("route", ["link", "linked folder", "parent", "absolute", "prefix"])
def test_weights_outside_the_models_folder_are_refused(external, tmp_path, capsys, route):
    folder, model = tmp_path / "model", onnx.load(external, load_external_data=False)
    folder.mkdir()
    (folder / "link").symlink_to(tmp_path / "in.onnx.data")
    (folder / "up").symlink_to(tmp_path)
    (tmp_path / "model.data").write_bytes((tmp_path / "in.onnx.data").read_bytes())
    location = {
        "link": "link",
        "linked folder": "up/in.onnx.data",
        "parent": "../in.onnx.data",
        "absolute": str(tmp_path / "in.onnx.data"),
        "prefix": "../model.data",
    }[route]
    for tensor in (*model.graph.initializer, model.graph.node[0].attribute[0].t):
        tensor.external_data[0].value = location
    (folder / "in.onnx").write_bytes(model.SerializeToString())
    assert main(["onnx", str(folder / "in.onnx"), str(folder / "out.onnx")]) == 1
    assert "the model" in capsys.readouterr().err.partition("can't be read")[2]
    assert not (folder / "out.onnx").exists()


def test_an_output_that_is_a_link(external, tmp_path):
    expected, link, target = run(external, FEEDS), tmp_path / "latest", tmp_path / "store/v1.onnx"
    target.parent.mkdir()
    link.symlink_to("store/v1.onnx")
    for source in (external, link, external):
        assert main(["onnx", str(source), str(link)]) == 0
        assert link.is_symlink()
        assert run(onnx.load(target), FEEDS) == run(link, FEEDS) == expected


def test_an_input_that_is_a_link_with_weights_beside_its_target(external, tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/latest").symlink_to(external)
    assert main(["onnx", str(tmp_path / "links/latest"), str(tmp_path / "out.onnx")]) == 0
    assert run(tmp_path / "out.onnx", FEEDS) == run(external, FEEDS)


def test_a_link_in_the_place_of_the_new_weights_is_not_followed(external, tmp_path):
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "out.onnx.data").symlink_to("notes")
    assert main(["onnx", str(external), str(tmp_path / "out.onnx")]) == 0
    assert (tmp_path / "notes").read_text() == "mine"
    assert run(onnx.load(tmp_path / "out.onnx"), FEEDS) == run(external, FEEDS)


def test_the_new_weights_never_replace_the_input_model(external, tmp_path):
    expected, source = run(external, FEEDS), external.rename(tmp_path / "out.onnx.data")
    assert main(["onnx", str(source), str(tmp_path / "out.onnx")]) == 0
    assert run(source, FEEDS) == run(tmp_path / "out.onnx", FEEDS) == expected
