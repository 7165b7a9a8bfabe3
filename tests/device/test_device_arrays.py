"""Device arrays in and out. A test that takes `cupy` runs on the stand-in, and on any real GPU."""

import numpy as np
import pytest

import egcanon
from device.harness import parity
from device.harness.parity import check_device_run, check_same_error, densely_numbered
from egcanon import InputError, cuda
from egcanon.cuda import _layout

# a, b, f(a), f(b)
SOUND = {"ops": [0, 1, 2, 2], "child_offsets": [0, 0, 0, 1, 2], "children": [0, 1]}


def test_random_graphs(cupy):
    for seed in range(15):
        check_device_run(cupy, *densely_numbered(*parity.random_graph(seed)))
    check_device_run(cupy, egcanon.Image([], [0], []))


@pytest.mark.parametrize("arity", [32, 33, 1100])
def test_wide_rows(cupy, arity):
    check_device_run(cupy, *parity.wide_rows(arity, commutative=True))


def test_more_wide_rows_than_a_tile_of_the_prefix_sum(cupy):
    random = np.random.default_rng(0)
    rows = [(9, []), (8, []), *((0, random.integers(2, size=33 + row % 2)) for row in range(70))]
    assert check_device_run(cupy, parity.from_rows(rows, commutative=[0])).total_pairs > 0


def test_more_unions_than_rows(cupy):
    check_device_run(cupy, parity.chain(3)[0], [*[(2, 2)] * 1500, (0, 1)])


@pytest.mark.parametrize("max_rounds", [0, 3, 7, None])
def test_a_run_that_is_cut_short_or_handed_to_the_cpu(cupy, max_rounds):
    with cuda.override(handoff_after=4):
        result = check_device_run(cupy, *parity.chain(20), max_rounds=max_rounds)
    assert result.handoff_round == (None if max_rounds in (0, 3) else 4)
    assert ("converged" in repr(result)) == (max_rounds is None)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "i8", "u8"])
def test_every_integer_type(cupy, dtype):
    check_device_run(cupy, *parity.hot_bucket(60), move=lambda ids: cupy.asarray(ids.astype(dtype)))
    if (least := np.iinfo(dtype).min) < 0:
        for bad in (least, -1):
            check_same_error(cupy, **{**SOUND, "ops": np.array([0, 1, bad, 2], dtype)})


@pytest.mark.parametrize("view", ["every other", "reversed", "transposed"])
def test_any_strides(cupy, view):
    move = {
        "every other": lambda ids: cupy.asarray(np.repeat(ids, 2, axis=0))[::2],
        "reversed": lambda ids: cupy.asarray(ids[::-1].copy())[::-1],
        "transposed": lambda ids: cupy.asarray(ids.T.copy()).T,
    }[view]
    check_device_run(cupy, *parity.hot_bucket(20), move=move)


def test_lists_and_host_arrays_are_uploaded(cupy):
    ops = cupy.asarray(np.array(SOUND["ops"]))
    result = cuda.canonicalize(ops, np.array(SOUND["child_offsets"]), [0, 1], unions=[(0, 1)])
    assert cupy.asnumpy(result.rewrites).tolist() == [[1, 0], [3, 2]]


def test_the_arrays_are_not_changed_and_a_result_can_go_back_in(cupy):
    image, unions = parity.many_wide_rows(0)
    moved = []

    def move(ids):
        moved.append((ids, cupy.asarray(ids)))
        return moved[-1][1]

    first = check_device_run(cupy, image, unions, move=move)
    columns = [getattr(first, name) for name in parity.COLUMNS[:4]]
    moved += [(cupy.asnumpy(column), column) for column in columns]
    second = cuda.canonicalize(*columns, unions=[(2, 3)], commutative=image.commutative)
    assert second.num_classes == first.num_classes - 1 - second.total_merges
    for before, after in moved:
        parity.assert_same_bytes("an input", cupy.asnumpy(after), before)


@pytest.mark.parametrize(
    "fault",
    [
        {"ops": [0, 1, 2**32 - 1, 2]},
        {"ops": [0, 1, 2**32, -5]},
        {"ops": np.array([0, 2**64 - 1, 2, 2], np.uint64)},
        {"ops": [0.0, 1.0, 2.0, 2.0]},
        {"ops": [True, False, True, True]},
        {"ops": [[0, 1], [2, 2]]},
        {"ops": 3},
        {"ops": [0, 1, 2], "children": [0, -1]},
        {"child_offsets": [0, 0, 0, 1]},
        {"child_offsets": [1, 1, 1, 1, 2]},
        {"child_offsets": [0, 0, 3, 1, 2]},
        {"child_offsets": [0, 2, 1, 9, 2]},
        {"child_offsets": [0, 0, 0, 1, 1]},
        {"ops": np.empty(0), "child_offsets": [0]},
        {"ops": np.empty(0), "child_offsets": [0], "children": np.empty(0), "unions": [[0, 0]]},
        {"eclasses": [0, 1, 2]},
        {"eclasses": [0, 1, -2, 3]},
        {"eclasses": [0, 2, 3, 3]},
        {"children": [0, 4]},
        {"children": [2**32 - 2, 4]},
        {"commutative": [-1]},
        {"unions": [[0, 1], [2, 4]]},
        {"unions": [[0, 1], [2, -1], [-3, 0]]},
        {"unions": [[0.5, 1]]},
        {"unions": [0, 1]},
        {"unions": [[0, 1, 2]]},
        {"eclasses": [0, 1, 3, 3], "unions": [[2, 0]]},
    ],
    ids=str,
)
def test_the_errors_are_those_of_an_image(cupy, fault):
    check_same_error(cupy, **{**SOUND, **fault})


def test_sparse_ids_are_refused_with_a_remedy(cupy):
    with pytest.raises(InputError, match=r"class 4194304, .* dense ids, below 4194304 .* renumber"):
        cuda.canonicalize(**SOUND, eclasses=[0, 1, 2, 2**22])
    with pytest.raises(InputError, match="max_rounds is -1"):
        cuda.canonicalize(**SOUND, max_rounds=-1)


class Foreign:
    """Another library's array, whose values are still being written on that library's stream."""

    def __init__(self, cupy, ids):
        self._cupy, self._stream = cupy, cupy.cuda.Stream(non_blocking=True)
        self._array = self._on_its_stream(lambda: cupy.asarray(ids))

    def _on_its_stream(self, call):
        current = self._cupy.cuda.get_current_stream()
        self._stream.use()
        try:
            return call()
        finally:
            current.use()

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self._on_its_stream(lambda: self._array.__dlpack__(**options))


@pytest.mark.parametrize("foreign", [False, True])
def test_a_producer_s_unfinished_work_is_waited_for(cupy, foreign):
    move = (lambda ids: Foreign(cupy, ids)) if foreign else cupy.asarray
    before, chosen = cupy.cuda.get_current_stream(), cupy.cuda.Stream(non_blocking=True)
    for stream in (chosen, before):
        stream.use()
        try:
            check_device_run(cupy, *parity.hot_bucket(20), move=move)
            assert cupy.cuda.get_current_stream() is stream
        finally:
            before.use()


@pytest.mark.parametrize("method", ["__dlpack__", "__dlpack_device__"])
def test_an_array_that_its_library_will_not_share(cupy, monkeypatch, method):
    def refuse(*_, **__):
        raise BufferError("it is sharded")

    monkeypatch.setattr(Foreign, method, refuse)
    with pytest.raises(InputError, match=r"^children can't be shared .*: it is sharded"):
        cuda.canonicalize(**{**SOUND, "children": Foreign(cupy, np.arange(2))})


@pytest.mark.parametrize("kind", [TypeError, NotImplementedError])
def test_an_array_of_a_type_that_cupy_lacks(cupy, monkeypatch, kind):
    def refuse(_):
        raise kind("no bfloat16")

    monkeypatch.setattr(cupy, "from_dlpack", refuse)
    with pytest.raises(InputError, match=r"^children can't be shared .*: no bfloat16"):
        cuda.canonicalize(**{**SOUND, "children": cupy.asarray(np.arange(2))})


def test_an_image_copies_device_arrays(cupy):
    image, unions = parity.random_graph(1)
    columns = {name: cupy.asarray(np.array(getattr(image, name))) for name in parity.COLUMNS}
    copy = egcanon.Image(**columns, commutative=cupy.asarray(image.commutative))
    assert copy == image
    result = egcanon.canonicalize(copy, cupy.asarray(unions), backend="cpu")
    assert result.image == egcanon.canonicalize(image, unions, backend="cpu").image


def test_an_image_copies_a_tensor_that_only_its_cpu_method_will_give():
    class Tensor:
        def __dlpack_device__(self):
            return 2, 0

        def __array__(self, dtype=None, copy=None):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")

        def cpu(self):
            return np.array([7])

    assert egcanon.Image(Tensor(), [0, 0], []).ops.tolist() == [7]


@pytest.mark.gpu
@pytest.mark.parametrize("cupy", ["gpu"], indirect=True)
@pytest.mark.parametrize("library", ["torch", "jax"])
def test_the_arrays_of_other_libraries(cupy, library, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module = pytest.importorskip(library)
    if not (
        module.cuda.is_available() if library == "torch" else module.default_backend() == "gpu"
    ):
        pytest.skip(f"this {library} has no CUDA")

    def move(ids):
        ids = ids.astype(np.int32)
        return (module.tensor(ids).cuda() if library == "torch" else module.device_put(ids)) + 0

    image, unions = parity.hot_bucket(100_000)
    check_device_run(cupy, image, unions, move=move)
    assert egcanon.Image(*(move(getattr(image, name)) for name in parity.COLUMNS[:4])) == image


def test_only_control_words_cross_to_the_host(machine):
    cupy = machine.modules()["cupy"]
    traffic = []
    for size in (20, 2000):
        image, unions = parity.hot_bucket(size)
        columns = [cupy.asarray(getattr(image, name)) for name in parity.COLUMNS[:4]]
        unions = cupy.asarray(np.array(unions))
        before = machine.counts.copy()
        assert cuda.canonicalize(*columns, unions=unions).total_pairs == size - 1
        work = machine.counts - before
        traffic.append((work["bytes_up"], work["bytes_down"]))
    assert traffic[0] == traffic[1]
    assert max(traffic[0]) < 3 * _layout.CONTROL.itemsize


def test_a_run_is_on_the_device_of_its_arrays_and_keeps_only_its_result(machine):
    cupy = machine.modules()["cupy"]
    with cupy.cuda.Device(1):
        ops = cupy.asarray(np.array(SOUND["ops"]))
    result = cuda.canonicalize(**{**SOUND, "ops": ops}, unions=[(0, 1)])
    assert (result.ops.data.device_id, machine.device) == (1, 0)
    with pytest.raises(InputError, match="children is on CUDA device 0, but ops is on 1"):
        cuda.canonicalize(ops, SOUND["child_offsets"], cupy.asarray(np.arange(2)))
    del ops, result
    machine.stream.synchronize()
    assert machine.bytes_held == cuda.cache.nbytes
