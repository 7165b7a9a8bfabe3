"""An extraction as tuples, and as the user's own objects."""

import egcanon


def test_terms_keep_their_operators_and_their_sharing():
    graph = egcanon.EGraph()
    shared = graph.add("+", graph.add(1.5), graph.add(("tuple", 1)))
    root = graph.add("*", shared, shared)
    found = egcanon.extract(graph.to_image([root, shared, root]))
    square, total, again = found.terms
    assert total == ("+", 1.5, (("tuple", 1),))
    assert square == ("*", total, total)
    assert square[1] is square[2] is total and again is square


def test_build_visits_each_row_once_at_any_depth():
    depth = 5_000
    children = [row for row in range(depth) for _ in "ab"]
    image = egcanon.Image([7] + [8] * depth, [0, *range(0, 2 * depth + 1, 2)], children)
    calls = []

    def leaves(op, *children):
        calls.append(op)
        return sum(children) or 1

    assert egcanon.extract(image, [depth, 3], method="tree").build(leaves) == [2**depth, 8]
    assert calls == [7] + [8] * depth


def test_terms_and_text_read_back():
    graph = egcanon.EGraph()
    leaves = ["x", "a b", "?a", "?", "", "(", "$1", "é\n😀", -3, 2**70, 1e22]
    roots = [graph.add(leaf) for leaf in leaves]
    found = graph.extract([*roots, graph.add("1"), graph.add("\ud800")])
    assert [graph.lookup(term) for term in found.terms] == found.roots.tolist()
    assert found.terms[:2] == ["x", ("a b",)]
    whole = graph.add("7", *roots, graph.add("1"), graph.add(1), graph.add('"q"'))
    assert graph.lookup(graph.extract(whole).term()) == whole
    assert egcanon.extract(graph.to_image([roots[2], graph.add("1")])).term() == '("?a")\n"1"'
