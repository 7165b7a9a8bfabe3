"""The onnx package's own test cases, each computed twice in one graph, and each lowered."""

import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

from egcanon.passes._tensor.driver import Rewrites
from egcanon.passes.onnx._constants import Constants
from egcanon.passes.onnx._lowered import Lowered
from egcanon.passes.onnx._operators import Operators
from egcanon.passes.onnx._proto import ProtoModel
from egcanon.passes.onnx._rows import Rows
from egcanon.passes.onnx._splice import edit_of
from onnx_pass.support import all_nodes, clone, optimize, run

RANDOM = ("test_bernoulli", "test_random", "test_training_dropout", "test_multinomial")


def doubled(model):
    result = clone(model)
    copy = clone(model)
    copy.ClearField("functions")
    shared = {value.name for value in (*model.graph.input, *model.graph.initializer)} | {""}
    graphs = [copy.graph] + [a.g for n in all_nodes(copy) for a in n.attribute if a.HasField("g")]
    for graph in graphs:
        for value in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
            value.name += "" if value.name in shared else "_again"
        for node in graph.node:
            node.name = ""
            for names in (node.input, node.output):
                names[:] = [name if name in shared else f"{name}_again" for name in names]
    result.graph.node.extend(copy.graph.node)
    result.graph.output.extend(copy.graph.output)
    return result


def outputs_or_none(model, feeds):
    try:
        return run(model, feeds)
    except Exception:  # ONNX Runtime lacks many types and the newest opsets.
        return None


def check_case(case):
    """Whether the case could also be run."""
    model = doubled(case.model)
    onnx.checker.check_model(model)
    results, report = optimize(model)
    for result in results:
        onnx.checker.check_model(result)
    if case.name.startswith(RANDOM):
        assert any("random" in why or "training" in why for _, why in report.held_back)
        return False
    assert report.changed or report.held_back
    assert not any("random" in why or "not known" in why for _, why in report.held_back)
    values = [
        numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value
        for value in case.data_sets[0][0]
    ]
    feeds = {info.name: value for info, value in zip(model.graph.input, values, strict=False)}
    expected = outputs_or_none(model, feeds)
    if expected is not None:
        assert run(results[0], feeds) == expected
    return expected is not None


def respelled(case):
    """Check the inferred types, and what the language can say once it is written out again."""
    model = clone(case.model)
    given = {info.name: x for info, x in zip(model.graph.input, case.data_sets[0][0], strict=False)}
    for info in model.graph.input[1:]:
        if getattr(given.get(info.name), "dtype", None) == np.int64:  # Axes, bounds and shapes.
            model.graph.input.remove(info)
            array = np.asarray(given.pop(info.name))
            model.graph.initializer.append(numpy_helper.from_array(array, info.name))
    constants = Constants(None)
    view = ProtoModel(model, constants)
    rows = Rows(view, view.main, Operators(view.main, {}), constants, commutative=False)
    lowered = Lowered(rows)
    for info, expected in zip(model.graph.output, case.data_sets[0][1], strict=False):
        if info.name in lowered.values and isinstance(expected, np.ndarray):
            tensor = lowered.values[info.name].tensor
            sizes = zip(tensor.shape, expected.shape, strict=True)
            assert all(size == real for size, real in sizes if isinstance(size, int)), case.name
            assert tensor.dtype == expected.dtype.name, case.name
    expected = outputs_or_none(model, given) if lowered.nodes and lowered.opset >= 10 else None
    if expected is None:
        return False
    plan = Rewrites([(value, value.definition) for value in lowered.nodes])
    view.apply([edit_of(plan, lowered, rows, {})])
    for (dtype, shape, got), want in zip(run(model, given), expected, strict=True):
        assert (dtype, shape) == want[:2], case.name
        arrays = (np.frombuffer(data, dtype).astype(float) for data in (got, want[2]))
        np.testing.assert_allclose(*arrays, rtol=1e-4, atol=1e-6, err_msg=case.name)
    return True


def test_node_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    assert sum(respelled(case) for case in cases if "expanded" not in case.name) > 300
    ran, failures = 0, []
    for case in cases:
        try:
            ran += check_case(case)
        except Exception as error:
            failures.append(f"{case.name}: {error!r}"[:300])
    if failures:
        pytest.fail("\n".join(failures))
    print(f"{len(cases)} cases checked, {ran} of them run")
    assert ran > 500
