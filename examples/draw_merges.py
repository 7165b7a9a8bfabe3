"""Draws e-graphs before and after a union, and a saturation. It needs Graphviz's `dot`.

python examples/draw_merges.py docs/images
"""

import re
import subprocess
import sys
from pathlib import Path

import egcanon

MARGIN, TITLE_HEIGHT = 24, 40


def example():
    """exp(a*x + b) and exp(b + x*k)."""
    products, sums = ["a*x", "x*k"], ["a*x + b", "b + x*k"]
    return egcanon.Image(
        ops=[0, 1, 2, 3, 4, 4, 5, 5, 6, 6],
        child_offsets=[0, 0, 0, 0, 0, 2, 4, 6, 8, 9, 10],
        children=[0, 2, 2, 1, 4, 3, 3, 5, 6, 7],
        op_names=["a", "k", "x", "b", "*", "+", "exp"],
        class_names=["a", "k", "x", "b", *products, *sums, *(f"exp({s})" for s in sums)],
        commutative=[4, 5],
        roots=[8, 9],
    )


def render(dot):
    """The drawing's SVG elements, its width and its height."""
    svg = subprocess.check_output(["dot", "-Tsvg"], input=dot, encoding="utf-8")
    parts = re.search(r'<svg width="(\d+)pt" height="(\d+)pt".*?>(.*)</svg>', svg, re.DOTALL)
    return parts[3], int(parts[1]), int(parts[2])


def side_by_side(drawings):
    panels, left, height = [], MARGIN, 0
    for title, dot in drawings.items():
        elements, panel_width, panel_height = render(dot)
        panels.append(
            f'<text x="{left + panel_width / 2}" y="{TITLE_HEIGHT - 12}" text-anchor="middle" '
            f'font-family="sans-serif" font-size="15" font-weight="bold">{title}</text>'
            f'<g transform="translate({left} {TITLE_HEIGHT})">{elements}</g>'
        )
        left += panel_width + 2 * MARGIN
        height = max(height, TITLE_HEIGHT + panel_height + MARGIN)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left - MARGIN}" height="{height}">'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(panels)}</svg>\n'
    )


def merges():
    image = example()
    result = egcanon.canonicalize(image, [(image.class_id("k"), image.class_id("a"))])
    return {"Before": image.to_dot(result), "After k = a": result.to_dot()}


def saturation():
    graph = egcanon.EGraph()
    graph.add_term("(neg (* (neg x) 2))")
    drawings = {"The term": graph.to_dot()}
    graph.saturate([egcanon.Rule("(* ?a 2)", "(<< ?a 1)")])
    drawings["After the shift rule"] = graph.to_dot()
    graph.saturate(
        [egcanon.Rule("(* (neg ?a) ?b)", "(neg (* ?a ?b))"), egcanon.Rule("(neg (neg ?a))", "?a")]
    )
    drawings["After the rules for neg"] = graph.to_dot()
    return drawings


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    for draw in (merges, saturation):
        (folder / f"{draw.__name__}.svg").write_text(side_by_side(draw()), encoding="utf-8")
