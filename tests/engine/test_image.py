import array
import copy
import pickle

import numpy as np
import pytest

import egcanon
from egcanon import Image, InputError

GOOD = {"ops": [0, 1, 2], "child_offsets": [0, 0, 0, 2], "children": [0, 1], "eclasses": [0, 1, 2]}
COLUMNS = [*GOOD, "commutative", "costs", "roots"]


@pytest.mark.parametrize("convert", [list, np.array], ids=["list", "array"])
@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("ops", [0, -1, 2], r"ops\[1\] is -1"),
        ("ops", [0, 1, 2**32 - 1], r"ops\[2\] is 4294967295"),
        ("ops", [0, 2**70, 2], r"ops\[1\] is 1180591620717411303424"),
        ("ops", [0.5, 1.0, 2.0], r"ops\[0\] is 0.5, but must be an integer"),
        ("ops", [True, False, True], r"ops\[0\] is True, but must be an integer"),
        ("ops", ["a", "b", "c"], r"ops\[0\] is .*'a'"),
        ("ops", [0, None, 2], r"ops\[1\] is None"),
        ("ops", [[0, 1, 2]], r"ops(\[0\] is \[0, 1, 2\]| has shape \[1, 3\])"),
        ("eclasses", [0, 1], "eclasses has 2 entries, but ops has 3"),
        ("eclasses", [0, 1, 2**32], r"eclasses\[2\] is 4294967296"),
        ("child_offsets", [0, 0, 2], "child_offsets has 3 entries"),
        ("child_offsets", [1, 1, 1, 2], r"child_offsets\[0\] is 1"),
        ("child_offsets", [0, 2, 1, 2], r"child_offsets\[2\] is 1: row 1"),
        ("child_offsets", [0, 0, 0, 3], r"child_offsets\[3\] is 3: row 2 overruns"),
        ("child_offsets", [0, 0, 0, 1], r"child_offsets\[3\] is 1, but must be .* 2"),
        ("children", [0, 3], r"children\[1\], in row 2, names class 3"),
        ("eclasses", [0, 2, 3], r"children\[1\], in row 2, names class 1"),
        ("eclasses", [0, 2, 10**9], r"children\[1\], in row 2, names class 1"),
        ("roots", [2, 5], r"roots\[1\] names class 5"),
        ("commutative", [-2], r"commutative\[0\] is -2"),
        ("costs", [1, 2], "costs has 2 entries"),
        ("costs", [1, float("nan"), 2], r"costs\[1\] is nan"),
        ("costs", [1j, 2, 3], r"costs\[0\] is 1j"),
        ("costs", ["1", "2", "3"], r"costs\[0\] is .*'1'"),
        ("op_names", ["a", "b"], "op_names has 2 names, but row 2"),
    ],
)
def test_bad_columns_are_named(convert, column, values, message):
    with pytest.raises(InputError, match=message):
        Image(**{**GOOD, column: convert(values)})


def test_the_first_fault_of_a_long_column_is_named():
    ops = np.zeros(300_000, np.uint64)
    ops[[200_000, 290_000]] = 2**64 - 1
    with pytest.raises(InputError, match=r"ops\[200000\] is 18446744073709551615"):
        Image(ops, np.zeros(300_001, np.int8), [])


@pytest.mark.parametrize("ops", [3, "abc", b"abc", None, {0: 1}])
def test_what_is_no_column_is_a_type_error(ops):
    with pytest.raises(TypeError, match="ops must be a list or an array"):
        Image(**{**GOOD, "ops": ops})


def test_masked_entries_are_refused():
    with pytest.raises(InputError, match="ops has masked entries"):
        Image(**{**GOOD, "ops": np.ma.array([0, 1, 2], mask=[0, 1, 0])})


@pytest.mark.parametrize(
    ("unions", "message"),
    [
        ([(0, 1), (1, 3)], r"unions\[1\] names class 3"),
        (np.array([(0, 1), (-4, 1)]), r"unions\[1\]\[0\] is -4"),
        (np.array([(0.0, 1.0)]), r"unions\[0\]\[0\] is 0.0"),
        ([(0, "y")], r"unions\[0\]\[1\] is 'y'"),
        ([0, 1], r"unions\[0\] is 0, but must be a pair"),
        ([(0, 1, 2)], r"unions\[0\] is \(0, 1, 2\)"),
        (np.zeros((2, 3), int), r"unions has shape \[2, 3\]"),
    ],
)
@pytest.mark.parametrize("entry", [egcanon.canonicalize, egcanon.resident])
def test_bad_unions_are_named(entry, unions, message):
    with pytest.raises(InputError, match=message):
        entry(Image(**GOOD), unions)


def unaligned(values):
    return np.frombuffer(b"\0" + np.array(values, np.uint32).tobytes(), np.uint32, offset=1)


@pytest.mark.parametrize(
    "convert",
    [
        *(
            lambda values, dtype=dtype: np.array(values, dtype)
            for dtype in ["i1", "u1", "i2", "<u2", "i4", "u4", "i8", "u8", ">u4", ">i8", object]
        ),
        lambda values: np.repeat(values, 3)[::3],
        lambda values: np.array(values[::-1], np.uint32)[::-1],
        lambda values: [np.int16(value) for value in values],
        lambda values: array.array("H", values),
        unaligned,
        tuple,
    ],
)
def test_any_integer_layout_gives_the_same_image(convert):
    assert Image(**{name: convert(values) for name, values in GOOD.items()}) == Image(**GOOD)


def test_unions_in_column_major_order():
    unions = np.array([[0, 0], [1, 1]], np.uint32).T
    assert egcanon.canonicalize(Image(**GOOD), unions).rewrites.tolist() == [[1, 0]]


def test_an_image_cannot_be_changed():
    given = {name: np.array(values, np.uint32) for name, values in GOOD.items()}
    image = Image(**given)
    for column in given.values():
        column[:] = 99
    assert image == Image(**GOOD)
    for name in COLUMNS:
        column = getattr(image, name)
        assert column.dtype == (np.float64 if name == "costs" else np.uint32)
        assert not column.flags.writeable
        with pytest.raises(AttributeError):
            setattr(image, name, column)
    for column in (image.children, image.costs):
        with pytest.raises(ValueError, match="WRITEABLE"):
            column.flags.writeable = True


def test_columns_outlive_their_image():
    ops = Image(np.arange(500_000), np.zeros(500_001, int), []).ops
    assert ops[-1] == 499_999


def test_images_compare_by_value_and_pickle():
    extras = {"op_names": list("abf"), "class_names": {2: "top"}, "commutative": [2]}
    extras |= {"costs": [1, 2, 3], "roots": [2]}
    image = Image(**GOOD, **extras)
    for clone in (pickle.loads(pickle.dumps(image)), copy.deepcopy(image)):
        assert clone == image and hash(clone) == hash(image)
    for name in extras:
        assert image != Image(**GOOD, **{key: v for key, v in extras.items() if key != name})
    assert Image(**GOOD, costs=[1, 1, 1]) == Image(*list(GOOD.values())[:3])


def test_an_image_with_no_rows():
    image = Image([], [0], np.array([]))
    for schedule in ("fastest", "synchronous"):
        result = egcanon.canonicalize(image, np.empty((0, 2), int), schedule=schedule)
        assert result.converged and result.image == image and len(result.rounds) == 1
        assert result.rewrites.shape == (0, 2)


def test_names_in_a_set_are_refused_because_it_has_no_order():
    with pytest.raises(TypeError, match="op_names must be a sequence or a mapping, not set"):
        egcanon.Image([0, 1], [0, 0, 0], [], op_names={"a", "b"})


def test_finding_a_class_by_name_compares_no_other_names():
    compared = []

    class Name(str):
        __hash__ = str.__hash__

        def __eq__(self, other):
            compared.append(str(self))
            return super().__eq__(other)

    image = egcanon.Image([0] * 3, [0] * 4, [], class_names=map(Name, "abc"))
    assert (image.class_id("c"), compared) == (2, ["c"])
    assert egcanon.Image([0] * 2, [0] * 3, [], class_names=[["a"], "b"]).class_id("b") == 1
