"""The host's share of a run: staged copies, the image that is read back, and a handoff's join."""

import numpy as np
import pytest

import egcanon
from device.harness import parity
from egcanon import BackendError, InputError, _native, cuda
from egcanon.cuda import _staging


def test_each_transfer_overlaps_the_copy_of_another_piece(machine, monkeypatch):
    monkeypatch.setattr(_staging, "_PIECE_BYTES", 64)
    parity.check_run(*parity.random_graph(1, rows=400))
    for direction in ("up", "down"):
        unfinished = [others for way, others in machine.transfers if way == direction]
        assert len(unfinished) > 100
        assert unfinished.count(1) > 0.8 * len(unfinished)


def test_classes_that_are_the_row_numbers_are_not_uploaded(machine):
    columns = [0, 0, 1], [0, 0, 0, 1], [1]
    parity.check_run(egcanon.Image(*columns))
    implied = machine.counts["bytes_up"]
    parity.check_run(egcanon.Image(*columns, eclasses=[0, 1, 2]))
    assert machine.counts["bytes_up"] == 2 * implied + 3 * 4


@pytest.mark.parametrize("is_costs", [False, True])
def test_copies_that_threads_share(is_costs):
    values = np.arange(1_300_001, dtype=np.float64 if is_costs else np.uint32)
    staged = np.zeros_like(values).view(np.uint8)
    _native.copy_bytes(staged, values.view(np.uint8))
    column = _native.Download(len(values), is_costs)
    column.append(staged[:24])
    column.append(staged[24:])
    with pytest.raises(ValueError, match="doesn't fit"):
        column.append(staged[:8])
    if is_costs:
        zeros = np.zeros(len(values) + 1)
        image = downloaded([zeros[1:], zeros, [], zeros[1:], []], 1, costs=column)
        assert np.array_equal(image.costs, values)
    else:
        assert np.array_equal(column.take(), values)


@pytest.mark.parametrize("size", [0, 2 << 20, (2 << 20) + 1, (4 << 20) - 1, (4 << 20) + 77])
def test_a_copy_writes_its_target_alone_at_any_alignment(size):
    source = np.random.default_rng(0).integers(1, 256, size + 64, np.uint8)
    memory = np.empty(size + (2 << 20) + 256, np.uint8)
    boundary = 128 + -(memory.ctypes.data + 128) % (2 << 20)
    for start, skipped in [(boundary, 0), (boundary - 1, 3), (boundary - 70, 0), (boundary + 5, 9)]:
        memory[:] = 0
        _native.copy_bytes(memory[start : start + size], source[skipped : skipped + size])
        assert np.array_equal(memory[start : start + size], source[skipped : skipped + size])
        assert np.count_nonzero(memory) == size


@pytest.mark.parametrize("commutative", [[], [0]])
def test_wide_rows_are_found_wherever_they_lie(commutative):
    for row, arity, least in [(0, 300, 299), (255, 40, 900), (256, 901, 900), (69_999, 33, 64)]:
        arities = np.zeros(70_000, int)
        arities[row] = arity
        offsets = np.concatenate([[0], np.cumsum(arities)])
        image = _native.Image(0 * arities, offsets, [0] * arity, None, commutative)
        widest, rows = _native.wide_rows(image, 32, least)
        assert (widest, rows.tolist()) == (max(arity, least), [row] * len(commutative))


def downloaded(columns, num_classes, costs=None):
    parts = [_native.Download(len(column), False) for column in columns]
    for part, column in zip(parts, columns, strict=True):
        if len(column):
            part.append(np.array(column, np.uint32).view(np.uint8))
    return _native.downloaded_image(parts, costs, np.empty(0, np.uint32), num_classes, False)


@pytest.mark.parametrize(
    ("columns", "num_classes", "message"),
    [
        ([[0], [0, 1], [7], [0], []], 1, "names class 7"),
        ([[0], [0, 1], [0], [0], [7]], 1, "names class 7"),
        ([[0], [0, 0], [], [2**32 - 1], []], 1, "ids run from"),
        ([[0, 1], [0, 0, 0], [], [0, 1], []], 1, "should have 1 classes"),
    ],
)
def test_a_downloaded_image_is_checked_before_its_ids_are_used(columns, num_classes, message):
    image = egcanon.Image._wrap(downloaded(columns, num_classes), None)
    assert image.ops.tolist() == columns[0]
    for use in (
        lambda: egcanon.canonicalize(image),
        lambda: egcanon.resident(image),
        lambda: egcanon.extract(image, [0]),
        lambda: egcanon.EGraph.from_image(image),
    ):
        with pytest.raises(InputError, match=message):
            use()


@pytest.mark.parametrize(
    "columns", [[[0], [0, 9], [0], [0], []], [[0], [0], [], [0], []], [[0], [0, 0], [], [], []]]
)
def test_a_downloaded_image_s_rows_can_always_be_read(columns):
    with pytest.raises(InputError, match=r"child_offsets|eclasses"):
        downloaded(columns, 1)


def corrupting(machine, kernel, value):
    """Overwrites the first word of the last buffer that `kernel` writes."""
    launch = machine.simulator.launch

    def corrupt(name, blocks, threads, words):
        launch(name, blocks, threads, words)
        if name == kernel:
            machine.simulator.write(words[-1], np.uint32(value).tobytes())

    machine.simulator.launch = corrupt


def test_debug_and_a_handoff_validate_what_the_device_returns(machine):
    corrupting(machine, "gather_children", 99)
    assert egcanon.canonicalize(*parity.chain(3), backend="cuda").image.children[0] == 99
    for settings in ({"debug": True}, {"handoff_after": 1}):
        with cuda.override(**settings), pytest.raises(BackendError, match=r"invalid .* class 99"):
            egcanon.canonicalize(*parity.chain(3), backend="cuda")
    with pytest.raises(BackendError, match=r"invalid .* class 99"):
        cuda._selfcheck.check()


def test_a_handoff_refuses_a_row_map_that_is_out_of_range(machine):
    corrupting(machine, "gather_rows", 99)
    with cuda.override(handoff_after=1), pytest.raises(BackendError, match="row map"):
        egcanon.canonicalize(*parity.chain(3), backend="cuda")


@pytest.mark.parametrize("span", [100, 2**32 - 1])
def test_rewrites_compose_as_mappings_do(span):
    random = np.random.default_rng(0)

    def rewrites(ids):
        """Some of `ids`, each with a smaller one that is kept."""
        kept, pairs = [], {}
        for eclass in ids:
            if kept and random.random() < share:
                pairs[eclass] = kept[random.integers(len(kept))]
            else:
                kept.append(eclass)
        return kept, pairs

    for share in (0, 0.1, 0.5, 1) * 5:  # noqa: B007
        kept, earlier = rewrites(sorted(random.choice(span, 60, replace=False).tolist()))
        _, later = rewrites(kept)
        both = {old: later.get(new, new) for old, new in earlier.items()} | later
        halves = (np.uint32(list(half.items())).reshape(-1, 2) for half in (earlier, later))
        assert _native.compose_rewrites(*halves, 60).tolist() == sorted(map(list, both.items()))
