import io
import json
import math
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest

import egcanon
from files.samples import loaded, typed

VERSION_1 = Path(__file__).with_name("version1.npz")


def version_1_arrays():
    with np.load(VERSION_1, allow_pickle=False) as archive:
        return dict(archive)


def read_with(save=np.savez, **changes):
    arrays = {**version_1_arrays(), **changes}
    file = io.BytesIO()
    save(file, **{key: array for key, array in arrays.items() if array is not None})
    return egcanon.read(io.BytesIO(file.getvalue()))


def test_files_of_version_1_stay_readable(tmp_path):
    assert egcanon.read(VERSION_1) == loaded(tmp_path, typed())
    assert egcanon.read(VERSION_1.with_name("version1-sparse.npz")) == egcanon.Image(
        [5, 9, 9],
        [0, 0, 2, 2],
        [70, 4_000_000_000],
        [70, 4_000_000_000, 70],
        op_names={5: ("const", 1.5, b"\0", None), 9: "+"},
        class_names={70: "left", 4_000_000_000: "right"},
        commutative=[9],
        costs=[math.inf, -1, 0.25],
        roots=[70],
    )


def test_numpy_may_repack_it():
    swapped = {k: a.astype(a.dtype.newbyteorder()) for k, a in version_1_arrays().items()}
    assert read_with(np.savez_compressed, **swapped) == egcanon.read(VERSION_1)


def text(value):
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


BAD = [
    ({"egcanon_version": np.array(3)}, "version 3.*upgrade"),
    ({"egcanon_version": np.array(3), "ops": np.array([{}])}, "version 3.*upgrade"),
    ({"egcanon_version": None}, "no egcanon_version"),
    ({"egcanon_version": np.array("one")}, "egcanon_version must be"),
    ({"ops": None}, "'ops' is missing"),
    ({"ops": np.array([print] * 5)}, "ops.*pickle"),
    ({"ops": np.zeros(5)}, "ops"),
    ({"children": np.array([1, 2, 0, 99, 0])}, r"children\[3\].*99"),
    ({"costs": np.full(5, math.nan)}, r"costs\[0\]"),
    ({"costs": np.array(["a"] * 5)}, "costs"),
    ({"subsumed": np.zeros(4, bool)}, "subsumed has 4"),
    ({"node_names_ends": np.array([99], np.uint64)}, "node_names: the ends"),
    ({"node_names_ends": None}, "'node_names_ends' is missing"),
    (
        {
            "node_names_text": np.full(5, 97, np.uint8),
            "node_names_ends": np.arange(1, 6, dtype="u8"),
        },
        "node_names holds 'a' twice",
    ),
    ({"op_names_json": text([{"x": 1}])}, "op_names_json isn't a list of names"),
    ({"class_data_index": np.full(4, 77, np.uint32)}, "class_data_index"),
    ({"class_data_unused": text({"a": {"b": 1}})}, "class_data_unused"),
    ({"class_data_unused": text({"M-0": {}})}, "class_data_unused"),
    ({"weights": np.zeros(3)}, "unknown array 'weights'"),
]


@pytest.mark.parametrize(("changes", "message"), BAD, ids=[message for _, message in BAD])
def test_it_is_checked_like_any_input(changes, message):
    with pytest.raises(egcanon.InputError, match=f"<stream>: .*{message}"):
        read_with(**changes)


def repacked(change):
    file = io.BytesIO()
    with zipfile.ZipFile(VERSION_1) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return io.BytesIO(file.getvalue())


def test_a_header_that_claims_terabytes_is_not_believed():
    def claim(name, data):
        return data.replace(b"(5,), }" + b" " * 12, b"(5000000000000,), }")

    with pytest.raises(egcanon.InputError, match="doesn't match its size"):
        egcanon.read(repacked(claim))


@pytest.mark.filterwarnings("ignore")
def test_damage_is_refused_or_leaves_a_usable_image():
    rng, whole, refused = random.Random(3), VERSION_1.read_bytes(), 0

    def damaged(data):
        at = rng.choice([rng.randrange(len(data)), len(data) - 1 - rng.randrange(9)])
        return data[:at] + bytes([rng.randrange(256)]) + data[at + rng.choice([1, 1, 1, 999]) :]

    for _ in range(600):
        inside = repacked(lambda _, data: damaged(data) if rng.random() < 0.08 else data)
        for file in (io.BytesIO(damaged(whole)), inside):
            try:
                image = egcanon.read(file)
            except egcanon.InputError:
                refused += 1
            else:
                assert egcanon.canonicalize(image).to_dot()
    assert refused > 500


def test_a_name_that_needs_pickle_is_refused(tmp_path):
    image = egcanon.Image([0], [0, 0], [], op_names=[frozenset()])
    with pytest.raises(egcanon.InputError, match="op_names holds a frozenset"):
        image.write(tmp_path / "a.npz")
