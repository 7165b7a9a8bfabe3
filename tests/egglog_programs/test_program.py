"""`egcanon.egglog.Program`, from Python."""

import gc
import heapq
import pickle
import runpy
import signal
import weakref
from collections import defaultdict
from fractions import Fraction
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest

from egcanon import ClassId, InputError, StateError
from egcanon.egglog import Program, RunError
from egglog_programs.peer import Peer, assert_same_graph

PATHS = """
(relation edge (i64 i64))
(relation path (i64 i64))
(rule ((edge a b)) ((path a b)))
(rule ((path a b) (edge b c)) ((path a c)))"""
MATH = """
(datatype M (Num i64) (Var String) (Add M M) (Mul M M :cost 5) (Secret M :unextractable))
(sort Terms (Vec M)) (constructor Sum (Terms) M) (function size (M) f64 :merge (max old new))"""
ENDLESS = "(relation n (i64)) (n 0) (rule ((n x)) ((n (+ x 1))))"
SATURATE = "(run-schedule (saturate (run)))"


def program_of(text, **options):
    program = Program(**options)
    program.run(text)
    return program


def rows(program, name):
    return set(zip(*(column.tolist() for column in program.table(name)), strict=True))


def test_transitive_closure():
    program = program_of(PATHS)
    assert program.insert("edge", range(100), range(1, 101)) is None
    assert program.run(SATURATE + "(print-size path)") == "5050\n"
    assert program.sizes() == {"edge": 100, "path": 5050}
    assert rows(program, "path") == {(a, b) for b in range(101) for a in range(b)}


def test_the_example_finds_what_dijkstra_does():
    example = runpy.run_path(Path(__file__).parents[2] / "examples/shortest_paths.py")
    neighbours, queue, expected = defaultdict(list), [(0.0, 0)], {}
    for a, b, metres in zip(*(column.tolist() for column in example["streets"]()), strict=True):
        neighbours[a].append((b, metres))
        neighbours[b].append((a, metres))
    while queue:
        minutes, corner = heapq.heappop(queue)
        if corner not in expected:
            expected[corner] = minutes
            for other, metres in neighbours[corner]:
                heapq.heappush(queue, (minutes + example["walk"](metres), other))
    assert example["minutes_from"](0) == expected


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("(+ 1 2)", 3),
        ("(/ 1.0 4.0)", 0.25),
        ("(bool-< 2 1)", False),
        ('(+ "a" "é")', "aé"),
        ("(<< (bigint 1) 100)", 2**100),
        ("(bigrat (bigint 2) (bigint -6))", Fraction(-1, 3)),
        ("()", None),
    ],
)
def test_evaluate_gives_pythons_values(text, value):
    found = Program().evaluate(text)
    assert (found, type(found)) == (value, type(value))


def test_classes_go_from_evaluate_and_insert_into_tables():
    program = program_of(MATH)
    numbers = program.insert("Num", np.arange(3, dtype=np.uint8))
    sums = program.insert("Add", numbers[:2], [numbers[2], program.evaluate('(Var "x")')])
    program.insert("size", [*sums, sums[0]], [1, 2.5, 0.5])
    assert type(sums[1]) is ClassId and sums[1] == program.evaluate('(Add (Num 1) (Var "x"))')
    assert rows(program, "size") == {(sums[0], 1.0), (sums[1], 2.5)}
    assert rows(program, "Num") == set(enumerate(numbers))
    program.insert("Sum", [program.evaluate("(vec-of (Num 0))")])
    program.run("(check (Sum (vec-of (Num 0))))")


def test_every_base_sort_comes_back_as_it_went_in():
    program = program_of("(relation r (i64 f64 bool String BigInt BigRat))")
    columns = [[-(2**63), 2**63 - 1], [0.5, np.inf], [True, False], ["", "a\0"], [1, 2**70]]
    columns.append([Fraction(1, 3), 4])
    program.insert("r", *columns)
    found = program.table("r")
    assert [column.dtype for column in found] == [np.int64, np.float64, bool, *[object] * 3]
    program.insert("r", *found)
    program.insert("r", *([*column] for column in found))
    assert rows(program, "r") == set(zip(*columns, strict=True))


@pytest.mark.parametrize(
    "column",
    [
        np.array([5, 0, 6, 0, 7])[::2],
        np.array([5, 6, 7], ">i4"),
        np.array([5, 6, 7], np.uint64),
        np.array([5, 6, 7], object),
        np.frombuffer(b"\0" + np.array([5, 6, 7]).tobytes(), np.int64, offset=1),
        range(7, 4, -1),
        (np.int16(5), 6, 7),
    ],
)
def test_any_kind_of_column_will_do(column):
    program = program_of("(relation r (i64))")
    program.insert("r", column)
    assert rows(program, "r") == {(5,), (6,), (7,)}


@pytest.mark.parametrize("spread", [30, 2**62])
@pytest.mark.parametrize("last", [0, -(2**63)])
def test_integers_near_and_far_apart_meet_those_of_the_text(spread, last):
    random = np.random.default_rng(0)
    columns = random.choice(random.integers(-spread, spread, 40), (2, 500))
    program = program_of(f"{PATHS} (edge {columns[0, 0]} {columns[1, 0]})")
    program.insert("edge", columns[0], [*columns[1, :-1], last])
    expected = {*zip(columns[0], [*columns[1, :-1], last], strict=True)}
    assert rows(program, "edge") == expected and program.sizes()["edge"] == len(expected)


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        ("egde", [[1], [2]], "edge"),
        ("edge", [[1]], r"each of \(i64 i64\), but got 1"),
        ("edge", [[1, 2], [3]], "column 1 has 1 rows, but column 0 has 2"),
        ("edge", [[1, 2], [3, 4.0]], "row 1 of column 1 is 4.0, not of the sort i64"),
        ("edge", [[1], [True]], "is True"),
        ("edge", [[1], ["2"]], "not of the sort i64"),
        ("edge", [[1], [None]], "is None"),
        ("edge", [[1], np.array([2**63], np.uint64)], "is 9223372036854775808"),
        ("edge", [[1], np.zeros((1, 1), int)], "one dimension"),
        ("edge", [[1], np.ma.array([2], mask=True)], "masked"),
        ("Secret", [[10**6]], "not of the sort M"),
        ("Secret", [[0]], "not of the sort M"),
    ],
)
def test_bad_columns_add_nothing(name, columns, message):
    program = program_of(PATHS + MATH)
    with pytest.raises(InputError, match=message):
        program.insert(name, *columns)
    assert not any(program.sizes().values())


def test_a_class_is_no_number_and_keeps_to_its_sort():
    program = program_of(PATHS + MATH)
    with pytest.raises(InputError, match="not of the sort M"):
        program.insert("Secret", [program.evaluate("(vec-of (Num 1))")])
    classes = program.insert("Num", [1])
    for column in (classes, [*classes]):
        with pytest.raises(InputError, match="not of the sort i64"):
            program.insert("Num", column)


def test_an_illegal_merge_in_insert():
    program = program_of("(function f (i64) i64 :no-merge)")
    with pytest.raises(RunError):
        program.insert("f", [1, 1], [2, 3])
    program.insert("f", [4], [5])
    assert program.evaluate("(f 4)") == 5


@pytest.mark.parametrize("method", ["tree", "greedy", "search", "exact"])
def test_extraction_goes_by_the_programs_costs(method):
    program = program_of(f"""{MATH}
        (let $x (Var "x")) (let $e (Mul $x (Num 2)))
        (union $e (Secret $x)) (union $e (Add $x $x)) (union $e (Sum (vec-of $x $x (Num 0))))
        (set (size $e) 1.0)""")
    best = program.extract("$e", "(Num 7)", method=method)
    assert best.terms == [("Add", ("Var", "x"), ("Var", "x")), ("Num", 7)]
    assert (best.tree_cost, best.dag_cost) == (7, 5)
    assert best.roots[0] == program.evaluate("$e")
    program.run("(subsume (Add $x $x))")
    best = program.extract("$e", method=method)
    assert best.terms == [("Sum", ("vec-of", ("Var", "x"), ("Var", "x"), ("Num", 0)))]
    assert (best.tree_cost, best.dag_cost) == (7, 5)


def test_the_image_is_egglogs_export():
    text = f"""{MATH}
        (sort Two (Pair BigRat bool)) (sort Step (UnstableFn (M) M)) (relation Odd (Two Step Unit))
        (let $a (Add (Num 1) (Var "a\\"b"))) (let $b $a) (let $unused 5) (set (size $a) 1e30)
        (Odd (pair (bigrat (bigint 2) (bigint 1)) true) (unstable-fn "Mul" (Num 9)) ())
        (subsume (Num 1)) (delete (Num 9)) (Sum (vec-empty))"""
    theirs = Peer()
    theirs.run(text)
    image = program_of(text).to_image("$b", "(Num 1)")
    assert_same_graph(image, theirs.to_image())
    assert [image.class_data(root).get("let") for root in image.roots.tolist()] == ["$a, $b", None]


def test_functions_are_typed_and_called_once_for_each_argument():
    calls = []

    def log2(number: int) -> "int | None":
        calls.append(number)
        return np.int64(number.bit_length() - 1) if number & (number - 1) == 0 else None

    def half(value: Fraction, exactly: bool) -> Fraction:
        return value / 2

    def digits(number: Annotated[int, "BigInt"]) -> str:
        return str(number)

    program = program_of(
        "(relation n (i64 i64)) (relation k (i64))", functions=[log2, half, digits]
    )
    program.insert("n", np.arange(20_000), np.arange(20_000) % 16 + 1)
    program.run("(rule ((n _ x) (= e (log2 x))) ((k e))) (run 2)")
    assert rows(program, "k") == {(k,) for k in range(5)} and sorted(calls) == [*range(1, 17)]
    assert program.evaluate("(half (bigrat (bigint 3) (bigint 1)) true)") == Fraction(3, 2)
    assert program.evaluate("(digits (<< (bigint 1) 70))") == str(2**70)
    with pytest.raises(InputError, match="half"):
        program.evaluate("(half 3 true)")


def test_a_function_that_fails():
    def invert(number: int) -> float:
        return {0: lambda: 1 / 0, 1: lambda: 1, 2: lambda: "half"}[number]()

    program = Program(functions={"invert": invert})
    program.run("(fail (check (= x (invert 0)))) (check (= 1.0 (invert 1)))")
    with pytest.raises(RunError, match="`invert` returned half, where f64 is expected"):
        program.evaluate("(invert 2)")
    with pytest.raises(KeyError) as caught:
        program.run("(extract 1) (relation r (f64)) (rule () ((r (invert 3)))) (run 1)")
    assert caught.value.output == "1\n"
    assert program.evaluate("(invert 1)") == 1.0


def takes_a_list(items: list) -> int: ...


def takes_any_number(*items: int) -> int: ...


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x, "parameter 'x' has no annotation"),
        (lambda: 1, "result has no annotation"),
        (takes_a_list, "'items' is <class 'list'>"),
        (takes_any_number, r"can't take `\*items: int`"),
    ],
)
def test_functions_need_annotations(function, message):
    with pytest.raises(InputError, match=message):
        Program(functions={"f": function})


def test_a_function_cannot_use_its_program_and_does_not_keep_it_alive():
    class Owner:
        def peek(self) -> int:
            return len(self.program.sizes())

    owner = Owner()
    owner.program = Program(functions=[owner.peek])
    with pytest.raises(StateError):
        owner.program.evaluate("(peek)")
    reference = weakref.ref(owner)
    del owner
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize(
    ("command", "kind"),
    [("(edge 1 2.0)", InputError), ("(check (edge 2 1))", RunError), ('(panic "no")', RunError)],
)
def test_an_error_has_its_place_and_the_output_so_far(command, kind):
    program = program_of(PATHS)
    with pytest.raises(kind) as caught:
        program.run(f"(edge 1 2) (print-size edge)\n  {command} (edge 3 4)")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.file, error.line, error.output) == (None, 2, "1\n")
    assert 3 <= error.column <= 2 + len(command) and error.cause in str(error)
    assert rows(program, "edge") == {(1, 2)}


@pytest.mark.parametrize("limit", [{"time_limit": 0.01}, {"max_rows": 50}])
def test_a_limit_ends_an_endless_run(limit):
    program = program_of(ENDLESS)
    with pytest.raises(RunError, match=r"limit|rows"):
        program.run(SATURATE, **limit)
    size = program.sizes()["n"]
    program.run("(run 2)")
    assert rows(program, "n") == {(n,) for n in range(size + 2)}


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends a signal")
def test_ctrl_c_ends_an_endless_run():
    program = program_of(ENDLESS)
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            program.run(SATURATE)
    finally:
        signal.signal(signal.SIGALRM, handler)
    size = program.sizes()["n"]
    program.run("(run 2)")
    assert rows(program, "n") == {(n,) for n in range(size + 2)}


def test_files_stay_within_the_directory(tmp_path):
    (inside := tmp_path / "inside").mkdir()
    (inside / "paths.egg").write_text(PATHS)
    for folder in (inside, tmp_path):
        (folder / "edges.tsv").write_text("1\t2\n")
    program = program_of('(include "paths.egg") (input edge "edges.tsv")', directory=inside)
    assert rows(program, "edge") == {(1, 2)}
    with pytest.raises(InputError):
        program.run('(input edge "../edges.tsv")')
    with pytest.raises(InputError, match="directory"):
        Program().run(f'(include "{(inside / "paths.egg").as_posix()}")')
    with pytest.raises(InputError, match="not a folder"):
        Program(directory=tmp_path / "missing")
