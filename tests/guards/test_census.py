import subprocess
import sys

import numpy as np
import pytest

from egcanon import Error, InputError, census


def test_a_record_holds_address_shape_strides_and_dtype():
    array = np.zeros((3, 4), np.float32)
    records = census.take({"whole": array, "part": array[1:, ::2]})
    assert records["whole"] == (array.ctypes.data, (3, 4), (16, 4), "float32")
    assert records["part"] == (array.ctypes.data + 16, (2, 2), (16, 8), "float32")


def test_a_device_array_is_read_through_its_interface():
    class DeviceArray:
        def __init__(self):
            self.__cuda_array_interface__ = {
                "data": (4096, False),
                "shape": (5,),
                "strides": None,
                "typestr": "<u4",
            }

    assert census.take([("ops", DeviceArray())]) == {"ops": (4096, (5,), (4,), "uint32")}


def test_empty_buffers_are_skipped():
    assert list(census.take({"a": np.zeros((2, 0)), "b": None, "c": np.zeros(())})) == ["c"]


def test_bad_roles_are_refused():
    with pytest.raises(InputError, match="'a' is named twice"):
        census.take([("a", np.zeros(0)), ("a", np.zeros(1))])
    for roles in ({"a": [1, 2]}, {"a": np.float32(1)}, [np.zeros(2)]):
        with pytest.raises(TypeError):
            census.take(roles)
    with pytest.raises(TypeError, match="two results"):
        census.assert_unchanged({"a": np.zeros(2)}, {})


def test_every_change_is_named_and_nothing_else():
    old = {role: np.zeros((2, 2)) for role in ("kept", "moved", "cut", "turned", "cast", "gone")}
    before = census.take(old)
    old["kept"][:] = 1
    census.assert_unchanged(before, census.take({**old, "new": np.zeros(1)}))

    new = {
        "kept": old["kept"],
        "moved": old["moved"].copy(),
        "cut": old["cut"][:1],
        "turned": old["turned"].T,
        "cast": old["cast"].view(np.int64),
    }
    with pytest.raises(Error) as caught:
        census.assert_unchanged(before, census.take(new))
    assert caught.value.roles == ("moved", "cut", "turned", "cast", "gone")
    for line in ("moved: moved", "cut: changed shape", "turned: changed strides", "gone: vanished"):
        assert line in str(caught.value)


def test_it_works_without_asserts_and_imports_no_framework():
    script = (
        "import sys, numpy\n"
        "from egcanon import census\n"
        "before = census.take({'a': numpy.zeros(1)})\n"
        "print({'torch', 'cupy'} & set(sys.modules))\n"
        "census.assert_unchanged(before, {})\n"
    )
    done = subprocess.run([sys.executable, "-O", "-c", script], capture_output=True, text=True)
    assert done.stdout == "set()\n"
    assert "a: vanished" in done.stderr


@pytest.mark.torch
def test_a_torch_module_and_its_optimizer():
    torch = pytest.importorskip("torch")
    model = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2))
    scale = torch.ones(1, requires_grad=True)
    optimizer = torch.optim.Adam([*model.parameters(), scale], lr=torch.tensor(0.1))

    def step():
        (model(torch.randn(4, 3)) * scale).square().sum().backward()
        optimizer.step()
        return census.take(census.torch_roles(model, optimizer))

    before = step()
    assert before["parameter:0.weight"] == (model[0].weight.data_ptr(), (2, 3), (12, 4), "float32")
    assert {"optimizer:group0.lr", "optimizer:group0.params.4.exp_avg"} <= set(before)
    census.assert_unchanged(before, step())

    state = optimizer.state[model[0].bias]
    state["exp_avg"] = torch.zeros_like(state["exp_avg"])
    model[1].running_mean = torch.zeros(2)
    with pytest.raises(census.CensusError) as caught:
        census.assert_unchanged(before, census.take(census.torch_roles(model, optimizer)))
    assert caught.value.roles == ("buffer:1.running_mean", "optimizer:0.bias.exp_avg")

    for tensor in (torch.eye(2).to_sparse(), torch.zeros(2, device="meta")):
        with pytest.raises(InputError, match="'odd'"):
            census.take({"odd": tensor})
