"""egglog's Python package as the oracle, and a comparison of exports that ignores their ids."""

import io
from collections import Counter, defaultdict

import pytest

import egcanon

bindings = pytest.importorskip("egglog.bindings")

MAP_SORTS = ("Env", "Table")


class Peer:
    def __init__(self):
        self.graph = bindings.EGraph()

    def run(self, text):
        return self.graph.run_program(*self.graph.parse_program(text))

    def sizes(self):
        return dict(self.run("(print-size)")[0].sizes)

    def to_image(self):
        return egcanon.read(io.StringIO(self.graph.serialize([]).to_json()))


def _shape(label, children):
    """A row, with the items of an unordered container in a fixed order."""
    if label[0] == "map-of":
        children = sorted(zip(children[::2], children[1::2], strict=True))
    elif label[0] in ("set-of", "multiset-of"):
        children = sorted(children)
    return label, tuple(children)


def census(image):
    """How many rows there are of each kind, where a kind takes in all that lies below the row.

    Classes are coloured by their rows until no colour splits. Two congruence-closed graphs in
    which every class has a term then have the same census only if they are the same up to ids.
    """
    offsets, children = image.child_offsets.tolist(), image.children.tolist()
    subsumed = [False] * image.num_rows if image.subsumed is None else image.subsumed.tolist()
    rows = []
    for row, (op, eclass) in enumerate(
        zip(image.ops.tolist(), image.eclasses.tolist(), strict=True)
    ):
        data = sorted(image.class_data(eclass).items())
        name = str(image.op_names[op])
        # Before 3.0.0, egglog named a map after its sort.
        label = (
            "map-of" if name in MAP_SORTS else name,
            str(data),
            float(image.costs[row]),
            subsumed[row],
        )
        rows.append((eclass, label, children[offsets[row] : offsets[row + 1]]))
    colours, count = defaultdict(int), 0
    while True:
        shapes = defaultdict(list)
        for eclass, label, below in rows:
            shapes[eclass].append(_shape(label, [colours[child] for child in below]))
        colours = {eclass: hash(tuple(sorted(found))) for eclass, found in shapes.items()}
        if count == (count := len(set(colours.values()))):
            return Counter((label, colours[eclass]) for eclass, label, _ in rows)


def assert_same_graph(ours, theirs):
    ours, theirs = census(ours), census(theirs)
    labels = [Counter(label for label, _ in each.elements()) for each in (ours, theirs)]
    assert labels[0] == labels[1]
    assert ours == theirs
