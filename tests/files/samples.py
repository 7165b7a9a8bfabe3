"""Small e-graphs, and plain-Python views of files and images to compare."""

import json

import egcanon


def node(op, eclass, *children, **more):
    return {"op": op, "children": list(children), "eclass": eclass, **more}


def typed():
    """Two literals that only their types tell apart, under names that need escaping."""
    return {
        "nodes": {
            "sum": node("· + ·", "M-0", "one", "größe", cost=2.5),
            "one": node("1", "i64-0"),
            "größe": node("1", "Big-0", cost=0),
            'q"\\\n😀': node("f", "M-1", "sum", subsumed=True, cost=-1e-7),
            "loop": node("f", "M-0", "loop", "loop"),
        },
        "root_eclasses": ["M-1", "M-0", "M-1"],
        "class_data": {
            "M-0": {"type": "M", "let": "$a"},
            "M-1": {"type": "M", "note": "é"},
            "i64-0": {"type": "i64"},
            "Big-0": {"type": "BigInt"},
            "gone": {"type": None},
        },
    }


def saved(folder, document, name="graph.json"):
    path = folder / name
    if not isinstance(document, str | bytes):
        document = json.dumps(document, indent=2, ensure_ascii=False)
    path.write_bytes(document.encode() if isinstance(document, str) else document)
    return path


def loaded(folder, document, **options):
    return egcanon.read(saved(folder, document), **options)


def meaning(document):
    """What a parsed file says, found without egcanon."""
    nodes = document["nodes"]
    classes = {str(n["eclass"]) for n in nodes.values()}

    def child_class(child):
        return str(nodes[child]["eclass"] if isinstance(child, str) else child)

    def cost(n):
        is_infinite = n.get("cost", 1) is None or n.get("egcanon_infinite")
        return float("inf") if is_infinite else float(n.get("cost", 1))

    rows = [
        (
            name,
            n["op"],
            [child_class(child) for child in n.get("children", [])],
            str(n["eclass"]),
            cost(n),
            n.get("subsumed", False),
        )
        for name, n in nodes.items()
    ]
    roots = [str(root) for root in document.get("root_eclasses", []) if str(root) in classes]
    return rows, roots


def image_meaning(image):
    """The same for an image that came from a file."""
    names, offsets = list(image.class_names), image.child_offsets.tolist()
    children = [names[child] for child in image.children.tolist()]
    subsumed = [False] * image.num_rows if image.subsumed is None else image.subsumed.tolist()
    rows = zip(
        image.node_names,
        [image.op_names[op] for op in image.ops.tolist()],
        [children[offsets[row] : offsets[row + 1]] for row in range(image.num_rows)],
        [names[eclass] for eclass in image.eclasses.tolist()],
        image.costs.tolist(),
        subsumed,
        strict=True,
    )
    return list(rows), [names[root] for root in image.roots.tolist()]


def pattern(values):
    """Which of `values` are equal, whatever they are called."""
    first = {}
    return [first.setdefault(value, len(first)) for value in values]


def structure(image):
    """Everything about an image that decides what merges, apart from its choice of ids."""
    ops, commutative = image.ops.tolist(), set(image.commutative.tolist())
    classes = [*image.eclasses.tolist(), *image.children.tolist(), *image.roots.tolist()]
    flags = [op in commutative for op in ops]
    return pattern(ops), flags, pattern(classes), image.child_offsets.tolist(), image.costs.tolist()
