"""Each primitive on awkward arguments, against egglog's Python package."""

import itertools
import random

import pytest

from egcanon import InputError
from egcanon.egglog import Program, RunError
from egglog_programs.peer import Peer, assert_same_graph

DECLARATIONS = """
(datatype M (A) (B) (C) (Neg M) (Add M M))
(sort Ints (Vec i64)) (sort Terms (Vec M)) (sort IntSet (Set i64)) (sort Table (Map i64 String))
(sort Bag (MultiSet i64)) (sort Bags (MultiSet Bag)) (sort Two (Pair i64 String))
(sort Step (UnstableFn (i64) i64)) (sort Test (UnstableFn (i64) Unit))
(sort Join (UnstableFn (i64 i64) i64)) (sort Spread (UnstableFn (i64) Bag))
(sort Build (UnstableFn (M) M))
"""


def ratio(top, bottom):
    return f"(bigrat (bigint {top}) (bigint {bottom}))"


VALUES = {
    "i64": ["0", "1", "2", "-1", "-7", "63", "9223372036854775807", "-9223372036854775808"],
    "small": ["0", "1", "2", "3", "-1"],
    "f64": ["0.0", "1.0", "-2.5", "0.1", "1e300", "inf", "-inf", "NaN"],
    "bool": ["true", "false"],
    "String": ['""', '"a"', '"aaa"', '"é\\"\\\\"', '"-12"'],
    "BigInt": [*(f"(bigint {n})" for n in (0, 3, -7, -(2**63))), f'(from-string "{10**30}")'],
    "BigRat": [ratio(*each) for each in [(0, 1), (1, 1), (-3, 1), (9, 4), (-5, 2), (1, 3)]],
    "M": ["(A)", "(Neg (B))"],
    "Ints": ["(vec-pop (vec-of 0))", "(vec-of 1)", "(vec-of 2 0 2)"],
    "Terms": ["(vec-of (A))", "(vec-of (B) (A))"],
    "IntSet": ["(set-empty)", "(set-of 3 1)", "(set-of 2 1 2 0)"],
    "Table": ["(map-empty)", '(map-insert (map-insert (map-empty) 2 "x") 1 "y")'],
    "Bag": ["(multiset-single 0 0)", "(multiset-of 1)", "(multiset-of 3 1 2 1 3)"],
    "Bags": ["(multiset-of (multiset-of 1 2) (multiset-of 1) (multiset-of 1))"],
    "Two": ['(pair 1 "a")'],
    "Step": ['(unstable-fn "+" 10)', '(unstable-fn "/" 6)'],
    "Test": ['(unstable-fn "<" 1)'],
    "Join": ['(unstable-fn "-")'],
    "Spread": ['(unstable-fn "multiset-single" 7)'],
    "Build": ['(unstable-fn "Neg")', '(unstable-fn "Add" (C))'],
}

SIGNATURES = """
+ - * / % & | ^ << >> min max: i64 i64 -> i64
not-i64 abs: i64 -> i64
log2: positive -> i64
ordering-min ordering-max: natural natural -> i64
< > <= >= != value-eq: i64 i64 -> Unit
bool-= bool-< bool-> bool-<= bool->= bool-!=: i64 i64 -> bool
to-string: i64 -> String
to-f64: i64 -> f64
+ - * / % ^ min max: f64 f64 -> f64
neg abs: f64 -> f64
< > <= >= !=: f64 f64 -> Unit
to-i64: f64 -> i64
to-string: f64 -> String
not: bool -> bool
and or xor =>: bool bool -> bool
guard: bool -> Unit
+ replace: String String String -> String
count-matches: String String -> i64
from-string: String -> BigInt
+ - * / % & | ^ min max: BigInt BigInt -> BigInt
<< >>: BigInt natural -> BigInt
not-Z bits: BigInt -> BigInt
< > <= >=: BigInt BigInt -> Unit
bool-= bool-< bool-> bool-<= bool->=: BigInt BigInt -> bool
to-string: BigInt -> String
+ - * / min max pow: BigRat BigRat -> BigRat
neg abs floor ceil round sqrt: BigRat -> BigRat
numer denom: BigRat -> BigInt
< > <= >=: BigRat BigRat -> Unit
to-f64: BigRat -> f64
vec-append: Ints Ints Ints -> Ints
vec-push: Ints small -> Ints
vec-pop: Ints -> Ints
vec-length: Ints -> i64
vec-contains vec-not-contains: Ints small -> Unit
vec-get: Ints small -> i64
vec-range: small -> Ints
!=: Ints Ints -> Unit
unstable-vec-map: Step Ints -> Ints
unstable-vec-map: Build Terms -> Terms
set-insert set-remove: IntSet small -> IntSet
set-union set-diff set-intersect: IntSet IntSet -> IntSet
set-contains set-not-contains: IntSet small -> Unit
set-get: IntSet small -> i64
set-length: IntSet -> i64
map-insert: Table small String -> Table
map-remove: Table small -> Table
map-get: Table small -> String
map-contains map-not-contains: Table small -> Unit
map-length: Table -> i64
pair-first: Two -> i64
pair-second: Two -> String
multiset-single: small small -> Bag
multiset-insert multiset-remove: Bag small -> Bag
multiset-remove-swapped: small Bag -> Bag
multiset-sum multiset-intersection multiset-subtract multiset-subtract-swapped: Bag Bag -> Bag
multiset-contains multiset-not-contains: Bag small -> Unit
multiset-contains-swapped multiset-not-contains-swapped: small Bag -> Unit
multiset-count: Bag small -> i64
multiset-length multiset-pick-max: Bag -> i64
multiset-reset-counts: Bag -> Bag
multiset-sum-multisets: Bags -> Bag
unstable-multiset-map: Step Bag -> Bag
unstable-multiset-filter unstable-multiset-filter-not: Test Bag -> Bag
unstable-multiset-flat-map: Spread Bag -> Bag
unstable-multiset-reduce: Join small Bag -> i64
unstable-app: Step small -> i64
unstable-app: Build M -> M
"""
VALUES |= {"positive": ["1", "2", "63", "9223372036854775807"], "natural": ["0", "1", "70"]}


def cases():
    for line in SIGNATURES.strip().splitlines():
        names, sorts = line.split(": ")
        *inputs, _, output = sorts.split()
        for name in names.split():
            yield pytest.param(name, inputs, output, id=" ".join([name, *inputs]))


@pytest.mark.parametrize(("name", "inputs", "output"), [*cases()])
def test_it_has_egglogs_value_or_none(name, inputs, output):
    """A rule for each call records the value. Only an action may apply a constructor."""
    choices = [*itertools.product(*(VALUES[sort] for sort in inputs))]
    text = f"{DECLARATIONS} (function result (i64) {output} :no-merge)"
    for number, arguments in enumerate(random.Random(0).sample(choices, min(64, len(choices)))):
        call = f"({name} {' '.join(arguments)})"
        if "Build" in inputs:
            text += f"(rule () ((set (result {number}) {call})))"
        else:
            text += f"(rule ((= value {call})) ((set (result {number}) value)))"
    ours, theirs = Program(), Peer()
    for each in (theirs, ours):
        each.run(f"{text} (run 1)")
    assert ours.sizes()["result"] > 0
    assert_same_graph(ours.to_image(), theirs.to_image())


@pytest.mark.parametrize(
    "fact",
    [
        "(= (vec-set (vec-of 1 2) 1 5) (vec-of 1 5))",
        "(= (vec-remove (vec-of 1 2 3) 1) (vec-of 1 3))",
        '(= (map-of 1 "a" 2 "b" 1 "c") (map-insert (map-of 2 "b") 1 "c"))',
        "(= (multiset-pick (multiset-of 9 4 7)) 4)",
        f"(= (to-i64 {ratio(6, 3)}) 2)",
        f"(= (cbrt {ratio(-8, 27)}) {ratio(-2, 3)})",
        f"(= (log {ratio(1, 1)}) {ratio(0, 1)})",
        "(= (neg 0.0) 0.0)",
        "(= (exp 0.0) 1.0) (= (log 1.0) 0.0) (= (sqrt 2.25) 1.5) (= (sqrt NaN) NaN)",
    ],
)
def test_what_older_egglogs_lack_or_crash_on(fact):
    Program().run(f"{DECLARATIONS} (check {fact})")


@pytest.mark.parametrize(
    "call",
    [
        *("(log 0.0)", "(sqrt -1.0)", "(log2 0)"),
        *("(vec-set (vec-of 1) 1 0)", "(vec-remove (vec-of 1) -1)"),
        *("(<< (bigint 1) -1)", ratio(1, 0), f"(log {ratio(2, 1)})", f"(cbrt {ratio(2, 1)})"),
        f"(to-i64 {ratio(1, 2)})",
    ],
)
def test_a_call_with_no_value_fails_an_action(call):
    with pytest.raises(RunError):
        Program().run(f"{DECLARATIONS} (let $x {call})")


@pytest.mark.parametrize(
    "call",
    [
        "(vec-range 1000000000000)",
        "(multiset-single 1 1000000000000)",
        "(<< (bigint 1) 4000000000)",
        f"(pow {ratio(3, 2)} {ratio(10**15, 1)})",
    ],
)
def test_a_huge_value_is_refused(call):
    with pytest.raises(RunError, match="would have"):
        Program().run(f"{DECLARATIONS} (let $x {call})")


def test_primitives_that_merge_classes():
    program = Program()
    program.run("""
        (datatype M (A) (B) (C) (D) (E)) (sort Terms (Vec M)) (sort Bag (MultiSet M))
        (vec-union (vec-of (A) (B)) (vec-of (C) (D)))
        (check (= (A) (C)) (= (B) (D)) (!= (A) (B)))
        (rule () ((multiset-union-values (multiset-of (A) (B) (E))))) (run 1)
        (check (= (C) (D) ) (= (D) (E)))""")
    with pytest.raises(InputError, match="vec-union"):
        program.run("(rule ((= x (vec-union (vec-of (A)) (vec-of (B))))) ())")


def test_a_lattice_of_sets_of_classes():
    program = Program()
    program.run("""
        (datatype M (A) (B) (C) (D)) (sort Group (Set M))
        (function uses (M) Group :merge (set-union old new))
        (set (uses (A)) (set-of (A) (C))) (set (uses (B)) (set-of (B) (D)))
        (union (A) (B))
        (check (= (uses (A)) (set-of (D) (C) (B))) (= 3 (set-length (uses (B)))))""")
    assert program.sizes()["uses"] == 1


def test_a_multisets_index():
    program = Program()
    program.run("""
        (sort Bag (MultiSet i64)) (sort Index (UnstableFn (Bag i64) i64))
        (function times (Bag i64) i64 :merge (+ old new))
        (let $bag (multiset-of 5 6 5))
        (unstable-multiset-fill-index $bag (unstable-fn "times"))
        (unstable-multiset-fill-index $bag (unstable-fn "times"))
        (check (= (times $bag 5) 2) (= (times $bag 6) 1))
        (unstable-multiset-clear-index $bag (unstable-fn "times"))""")
    assert program.sizes() == {"times": 0}
