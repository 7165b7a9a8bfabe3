import copy
import itertools
import operator
import pickle
import random

import pytest

import egcanon
from egcanon import EGraph, Rule, Var, parse
from explanations.replay import MAX_STEPS, is_reordering, mutants, replay, split
from files.samples import node, saved

FOLD = {"+": operator.add, "*": operator.mul}


def match(pattern, term, bindings):
    if isinstance(pattern, Var):
        return bindings.setdefault(pattern.name, term) == term
    (op, patterns), (other, terms) = split(pattern), split(term)
    same_row = (op, len(patterns)) == (other, len(terms))
    return same_row and all(match(p, t, bindings) for p, t in zip(patterns, terms, strict=True))


def judge(rules, commutative=(), unions=()):
    sides = {rule.name: ("=", parse(rule.lhs), parse(rule.rhs)) for rule in rules}

    def allows(reason, left, right):
        if reason == "commute":
            return is_reordering(left, right, commutative)
        if reason == "fold":
            op, numbers = split(left)
            return (
                op in FOLD and all(type(n) is int for n in numbers) and FOLD[op](*numbers) == right
            )
        if reason not in sides:
            return (reason, left, right) in unions
        return match(sides[reason], ("=", left, right), {})

    return allows


def chain(why):
    return [tuple(step) for step in why.steps()]


@pytest.fixture
def simplified():
    graph = EGraph(commutative=["+", "*"], fold=FOLD, explain=True)
    graph.add_term("(+ 0 (* x (+ 1 1)))")
    rules = [Rule("(+ ?a 0)", "?a", name="add-zero"), Rule("(* ?a 2)", "(<< ?a 1)", name="shift")]
    graph.saturate(rules)
    return graph, rules, graph.explain("(+ 0 (* x (+ 1 1)))", "(<< x 1)")


def test_rules_folding_and_commutation_each_take_a_step(simplified):
    graph, rules, why = simplified
    steps = replay(why, judge(rules, ["+", "*"]))
    assert [steps[0].term, steps[-1].term] == [parse("(+ 0 (* x (+ 1 1)))"), ("<<", "x", 1)]
    assert (why.reasons, why.num_steps) == ({"commute", "add-zero", "fold", "shift"}, 4)
    assert (why.unions, str(why.check(rules))) == (None, "The proof holds.")
    back = graph.explain(("<<", "x", 1), "(* x 2)")
    assert chain(back) == [(("<<", "x", 1), None, True), (("*", "x", 2), "shift", False)]


def test_check_rejects_every_change_to_one_number(simplified):
    _, rules, why = simplified
    count = 0
    for mutant in mutants(why):
        with pytest.raises(egcanon.InputError, match="the proof doesn't hold"):
            mutant.check(rules)
        count += 1
    assert count > 300


@pytest.mark.parametrize(
    ("shift", "fault"),
    [
        (Rule("(* ?a 2)", "(<< ?a 1)", name="other"), "no such rule"),
        (Rule("(* ?a 2)", "(<< ?a 2)", name="shift"), "isn't an instance"),
        (Rule("(* ?a 2.0)", "(<< ?a 1)", name="shift"), "isn't an instance"),
        (Rule("(* ?a ?a)", "(<< ?a 1)", name="shift"), "isn't an instance"),
        (Rule("(<< ?a 1)", "(* ?a 2)", name="shift"), "isn't an instance"),
        (Rule("(* ?a 2)", "(<< ?a 1)", name="shift", where=[("a", "y")]), "isn't an instance"),
        (Rule("(* ?a 3)", lambda _: "x", name="shift"), "isn't an instance"),
    ],
    ids=range(7),
)
def test_check_rejects_a_step_that_the_named_rule_does_not_allow(simplified, shift, fault):
    _, rules, why = simplified
    with pytest.raises(
        egcanon.InputError, match=rf"\(\* x 2\) = \(<< x 1\) .* by shift: .*{fault}"
    ):
        why.check([rules[0], shift])


def test_check_computes_each_fold_again():
    offset = [0]
    graph = EGraph(fold={"+": lambda a, b: a + b + offset[0]}, explain=True)
    graph.add_term("(+ 1 1)")
    why = graph.explain("(+ 1 1)", 2)
    why.check()
    offset[0] = 1
    with pytest.raises(egcanon.InputError, match="the function gives 3"):
        why.check()


def test_check_says_what_it_took_on_trust():
    graph = EGraph(explain=True)
    graph.union(graph.add_term("(f x)"), graph.add_term("w"), reason="tied weights")
    rules = [
        Rule("(f ?a)", lambda _: ("g", Var("a"), 7), name="computed"),
        Rule("(g ?a 7)", "(h ?a)", name="guarded", when=lambda _: True),
    ]
    graph.saturate(rules)
    why = graph.explain("w", "(h x)")
    assert chain(why)[1:] == [
        (("f", "x"), "tied weights", False),
        (("g", "x", 7), "computed", True),
        (("h", "x"), "guarded", True),
    ]
    checked = why.check(rules)
    assert checked == egcanon.Checked({"computed"}, {"guarded"}, {"tied weights"})
    assert "Trusted, as the right side is a function: computed." in str(checked)


def test_a_premise_is_proved_and_checked_but_is_no_step():
    graph = EGraph(explain=True)
    graph.add_term("(/ (exp x) (exp x))")
    rules = [
        Rule("(exp ?a)", "(nonzero (exp ?a))", name="exp"),
        Rule("(/ ?a ?a)", "1", name="cancel", where=[("a", "(nonzero ?b)")]),
    ]
    graph.saturate(rules)
    why = graph.explain("(/ (exp x) (exp x))", 1)
    assert why.reasons == {"cancel"}
    why.check(rules)
    with pytest.raises(egcanon.InputError, match="by exp: no such rule"):
        why.check(rules[1:])


def test_an_unsound_rule_that_only_proves_a_premise_is_named():
    graph = EGraph(fold={}, explain=True)
    graph.union(graph.add_term("(/ 0 0)"), graph.add_term(0), reason="given")
    rules = [
        Rule("(/ ?a ?b)", "(nonzero ?b)", name="unsound"),
        Rule("(/ ?a ?a)", "1", name="cancel", where=[("a", "(nonzero ?b)")]),
    ]
    with pytest.raises(egcanon.ContradictionError, match=r"with premises by unsound$") as caught:
        graph.saturate(rules)
    assert str(caught.value.explanation).splitlines()[0].endswith("with premises by unsound")


def test_a_rule_applies_to_the_term_as_it_stands():
    graph = EGraph(explain=True)
    graph.union(graph.add_term("z"), graph.add_term("(* z 1)"))
    graph.add_term("(+ (* z 1) 0)")
    graph.saturate([Rule("(+ ?a 0)", "?a", name="add-zero")])
    assert graph.explain("(+ (* z 1) 0)", "(* z 1)").reasons == {"add-zero"}
    assert graph.explain("(+ (* z 1) 0)", "z").reasons == {"add-zero", "union"}


def test_a_contradiction_points_at_the_unsound_rule():
    graph = EGraph(fold=FOLD, explain=True)
    graph.add_term("(/ (- x x) (- x x))")
    rules = [
        Rule("(/ ?a ?a)", "1", name="div-self"),
        Rule("(- ?a ?a)", "0", name="sub-self"),
        Rule("(/ 0 ?a)", "0", name="zero-div"),
    ]
    with pytest.raises(egcanon.ContradictionError, match="div-self") as caught:
        graph.saturate(rules)
    why = pickle.loads(pickle.dumps(caught.value)).explanation
    steps = replay(why, judge(rules))
    assert (steps[0].term, steps[-1].term) == caught.value.constants
    assert why.reasons == {"div-self", "sub-self", "zero-div"}
    why.check(rules)
    with pytest.raises(egcanon.InputError, match="aren't equal"):
        graph.explain(0, 1)


@pytest.mark.parametrize(
    ("join", "reasons"),
    [
        (lambda g, c: g.union(c("(f a)"), c(2), reason="bad"), {"given", "bad"}),
        (lambda g, c: g.union_many([(c("a"), c("b")), (c("(f a)"), c(2))]), {"given", "union"}),
        (lambda g, c: (g.union(c("a"), c("b")), g.rebuild()), {"given", "union"}),
        (lambda g, c: (g.union(c("b"), c(2)), g.rebuild()), {"given", "union", "fold"}),
    ],
    ids=["union", "batch", "congruence", "fold"],
)
def test_every_way_to_a_contradiction_is_explained(join, reasons):
    def build(explain):
        graph = EGraph(fold=FOLD, explain=explain)
        for term, value in [("(f a)", 1), ("(f b)", 2), ("(+ b b)", 1)]:
            graph.union(graph.add_term(term), graph.add_term(value), reason="given")
        with pytest.raises(egcanon.ContradictionError) as caught:
            join(graph, graph.add_term)
        return caught.value.explanation

    assert build(explain=False) is None
    why = build(explain=True)
    assert (why.reasons, why.check().assumed) == (reasons, reasons - {"fold"})


@pytest.mark.parametrize("twin_of", [copy.copy, lambda graph: pickle.loads(pickle.dumps(graph))])
def test_a_copy_explains_its_past_and_its_own_future(simplified, twin_of):
    graph, rules, _ = simplified
    graph.union(graph.add_term("x"), y := graph.add_term("y"), reason="past")
    twin = twin_of(graph)
    twin.union(y, twin.add_term("(g z)"), reason="twin")
    graph.union(y, graph.add_term("(h z)"), reason="original")
    for each, term, reason in [(twin, "(g z)", "twin"), (graph, "(h z)", "original")]:
        why = each.explain("(* x (+ 1 1))", f"(<< {term} 1)")
        assert why.reasons == {"fold", "shift", "past", reason}
        why.check(rules)


def test_a_graph_from_a_file_is_explained_by_its_texts(tmp_path):
    nodes = {"x": node('"x"', "X"), "0": node("0", "Z"), "s": node("+", "S", "x", "0")}
    nodes |= {"t": node("t", "S"), "loop": node("f", "L", "loop"), "p": node("+", "P", "loop", "0")}
    image = egcanon.read(saved(tmp_path, {"nodes": nodes}))
    graph = EGraph.from_image(image, commutative=["+"], explain=True)
    rules = [Rule("(+ 0 ?a)", "?a", name="add-zero")]
    graph.saturate(rules)
    graph = pickle.loads(pickle.dumps(graph))
    why = graph.explain("t", '"x"')
    assert [step.reason for step in why.steps()] == [None, "image", "commute", "add-zero"]
    why.check(rules)
    why = graph.explain("?a", "?b", a=image.class_id("P"), b=image.class_id("L"))
    assert str(why).splitlines()[-1].split() == ["=", "[<class", "L>]", "add-zero"]
    why.check(rules)


def test_a_deep_term_is_explained():
    left, right = ("g", "a"), ("h", "a")
    for _ in range(14_000):  # Past the work that the search for a short proof may take.
        left, right = ("f", left, left, *"uvwxyz"), ("f", *"uvwxyz", right, right)
    graph = EGraph(commutative=["f"], explain=True)
    graph.add_term(left), graph.add_term(right)
    graph.saturate(rules := [Rule("(g ?x)", "(h ?x)")])
    why = graph.explain(left, right)
    assert (why.reasons, why.check(rules).trusted) == ({"(g ?x) => (h ?x)", "commute"}, set())


def test_what_cannot_be_explained_says_why(simplified):
    graph, _, _ = simplified
    for left, right, message in [
        ("x", 0, "x and 0 aren't equal"),
        ("(f x)", "x", r"\(f x\) isn't in the graph"),
        ("x", "?a", r"\?a"),
        (5, 6, r'5 isn.t in the graph; for class ids, write explain\("\?a"'),
    ]:
        with pytest.raises(egcanon.InputError, match=message):
            graph.explain(left, right)
    with pytest.raises(TypeError, match="reason"):
        graph.union(0, 1, reason=3)
    with pytest.raises(egcanon.StateError, match="explain=True"):
        EGraph().explain("x", "x")


def test_strings_are_told_from_numbers_and_variables():
    graph = EGraph(explain=True)
    terms = [("1",), 1, ("?a",), ("a b",)]
    for a, b in itertools.pairwise([*map(graph.add_term, terms)]):
        graph.union(a, b)
    why = graph.explain(terms[0], terms[-1])
    assert [step.term for step in why.steps()] == terms
    lines = [line.removesuffix("union").strip() for line in str(why).splitlines()[1:]]
    assert lines == ['"1"', "= [1]", '= ["?a"]', '= ["a b"]']


def test_a_graph_is_drawn_around_any_id_that_it_issued():
    graph = EGraph()
    a, b = graph.add_term("(f a)"), graph.add_term("(g (h b))")
    graph.union(a, b)
    assert [graph.to_dot(b, depth).count("subgraph") for depth in (0, 1, None)] == [1, 3, 4]


def random_term(rng, depth, leaves):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(leaves)
    op, arity = rng.choice([("+", 2), ("*", 2), ("f", 1), ("m", 3)])
    return f"({op} {' '.join(random_term(rng, depth - 1, leaves) for _ in range(arity))})"


@pytest.mark.parametrize("batch", range(3))
def test_each_step_of_a_random_run_is_one_rewrite(batch):
    explained = 0
    for seed in range(batch, 90, 3):
        rng = random.Random(seed)
        commutative = rng.sample("+*m", rng.randrange(4))
        graph = EGraph(commutative=commutative, fold=FOLD if seed % 2 else None, explain=True)
        terms = [random_term(rng, 3, ["a", "b", "c", "0", "1"]) for _ in range(6)] + ["a", "b"]
        rules = []
        for number in range(4):
            lhs = random_term(rng, rng.choice([1, 1, 2]), ["?x", "?x", "?y", "?z", "1"])
            leaves = [name for name in ("?x", "?y", "?z") if name in lhs] or ["c"]
            rules.append(Rule(lhs, random_term(rng, 2, leaves), name=f"rule {number}"))
        allows = judge(rules, commutative, [("given", "a", "b")])
        try:
            a, b = graph.add("a"), graph.add("b")
            for term in terms:
                graph.add_term(term)
            for round_ in range(3):
                graph.saturate(rules, max_iterations=1, max_rows=300)
                if round_ == 1:
                    graph.union(a, b, reason="given")
                found = [parse(term) for term in terms]
                found += graph.extract([*map(graph.lookup, found)], method="tree").terms
                pairs = itertools.combinations(dict.fromkeys(found), 2)
                pairs = [(x, y) for x, y in pairs if graph.lookup(x) == graph.lookup(y)]
                for left, right in rng.sample(pairs, min(3, len(pairs))):
                    why = graph.explain(left, right)
                    why.check(rules)
                    steps = replay(why, allows)
                    assert steps[0].term == left
                    assert why.num_steps > MAX_STEPS or steps[-1].term == right
                    explained += 1
        except egcanon.ContradictionError as error:
            error.explanation.check(rules)
            replay(error.explanation, allows)
    assert explained > 100
