"""A union's step joins the very terms that its ids were given for."""

import copy
import itertools
import pickle
import random

import pytest

import egcanon
from egcanon import EGraph, Rule, parse
from explanations.replay import replay, split
from explanations.test_growing import chain, judge, random_term


def by_rows(graph, term):
    op, children = split(term)
    return graph.add(op, *(by_rows(graph, child) for child in children))


def by_lookup(graph, term):
    graph.add_term(term)
    return graph.lookup(term)


def by_keywords(graph, term):
    op, children = split(term)
    bound = {f"c{i}": by_keywords(graph, child) for i, child in enumerate(children)}
    return graph.add_term((op, *map(egcanon.Var, bound)), **bound)


WAYS = [EGraph.add_term, by_rows, by_lookup, by_keywords]


@pytest.mark.parametrize("class_of", WAYS)
def test_a_union_does_not_hide_an_unsound_rule(class_of):
    graph = EGraph(explain=True)
    graph.add_term("(f (/ x x))")
    graph.saturate([Rule("(/ ?a ?a)", "1", name="unsound")])
    given = class_of(graph, ("f", 1))
    assert given == graph.lookup("(f (/ x x))")
    graph.union(given, graph.add_term("c"), reason="given")
    assert graph.explain("(f (/ x x))", "c").reasons == {"unsound", "given"}
    why = graph.explain("?a", "c", a=given)
    assert chain(why) == [(("f", 1), None, True), ("c", "given", True)]


def test_random_unions_join_their_own_terms():
    explained = 0
    for seed in range(60):
        rng = random.Random(seed)
        commutative = rng.sample("+*m", rng.randrange(3))
        graph, kept, unions = EGraph(commutative=commutative, explain=True), [], []
        for number in range(6):
            for _ in range(3):
                term = parse(random_term(rng, 2, "abcd"))
                kept.append((term, rng.choice(WAYS)(graph, term)))
            (left, a), (right, b) = rng.sample(kept, 2)
            graph.union(a, b, reason=f"union {number}")
            unions.append((f"union {number}", left, right))
            graph = rng.choice([graph, copy.copy(graph), pickle.loads(pickle.dumps(graph))])
        graph.rebuild()
        pairs = itertools.combinations(kept, 2)
        equal = [(x, y) for (x, a), (y, b) in pairs if x != y and graph.find(a) == graph.find(b)]
        for left, right in rng.sample(equal, min(5, len(equal))):
            replay(graph.explain(left, right), judge([], commutative, unions))
            explained += 1
    assert explained > 200


def test_an_id_from_another_graph_is_only_its_number():
    def build(*terms):
        graph = EGraph(explain=True)
        a, b, c, d = map(graph.add_term, "abcd")
        graph.union_many([(a, b), (c, d)])
        return graph, [graph.add_term(term) for term in terms]

    graph, _ = build("d")
    _, [foreign] = build("b")
    graph.union(foreign, graph.add_term("e"))
    assert graph.explain("a", "e").num_steps == 1
    assert type(pickle.loads(pickle.dumps(foreign))) is egcanon.ClassId
