import html
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import egcanon
from egcanon._cli.demo import example
from files.samples import loaded, node, typed

SVG = "{http://www.w3.org/2000/svg}"
needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz isn't installed")

HOSTILE = ['"]; x -> y; //', "<b>bold</b>", "<script>1</script>", "\\N\\l\\", "&amp;", "{a|b}", "é"]


def hostile_result(tmp_path):
    nodes = {label: node(label, f"{label} class", label, HOSTILE[0]) for label in HOSTILE}
    nodes["escape"] = node("\x1b[2J\n\u202e", "long" * 9000)
    return egcanon.canonicalize(loaded(tmp_path, {"nodes": nodes}), [(1, 2)])


def rendered(dot):
    done = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
    assert b"egraph" in done.stdout and not re.search(rb"(?m)^(Warning|Error)", done.stderr)
    return ElementTree.fromstring(done.stdout)


def groups(svg, kind):
    return [group for group in svg.iter(f"{SVG}g") if group.get("class") == kind]


def texts(group):
    return [text.text for text in group.iter(f"{SVG}text")]


@needs_dot
def test_classes_are_clusters(tmp_path):
    loaded(tmp_path, typed()).write(tmp_path / "graph.dot")
    svg = rendered((tmp_path / "graph.dot").read_text(encoding="utf-8"))
    titles = sorted(texts(cluster)[0] for cluster in groups(svg, "cluster"))
    assert titles == ["Big-0: BigInt", "M-0: M", "M-1: M", "i64-0: i64"]
    assert (len(groups(svg, "node")), len(groups(svg, "edge"))) == (5, 5)


@needs_dot
def test_labels_stay_text_in_a_drawing(tmp_path):
    svg = rendered(hostile_result(tmp_path).to_dot())
    shown = sorted(texts(box)[0] for box in groups(svg, "node"))
    assert shown == sorted([*HOSTILE, "\\x1b[2J\\n\\u202e"])


def fills(dot):
    return dict(re.findall(r'cluster_(\d+) \{\n.*\n.*fillcolor="(.*?)"', dot))


def test_merges_have_one_color_before_and_after(tmp_path):
    image, unions = example()
    result = egcanon.canonicalize(image, unions)
    before, after, plain = map(fills, (image.to_dot(result), result.to_dot(), image.to_dot()))
    assert len(set(plain.values())) == 1
    assert len(set(after.values())) == 5
    for eclass in range(image.num_classes):
        assert before[str(eclass)] == after[str(result.find(eclass))]
    assert 'label="a\\n= k"' in result.to_dot()
    result.write(tmp_path / "after.dot")
    assert (tmp_path / "after.dot").read_text() == result.to_dot()


@needs_dot
def test_the_manuals_pictures_can_be_drawn_again(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "draw_merges.py"
    subprocess.run([sys.executable, script, tmp_path], check=True)
    assert len(groups(ElementTree.parse(tmp_path / "merges.svg"), "cluster")) == 10 + 6
    assert len(groups(ElementTree.parse(tmp_path / "saturation.svg"), "cluster")) == 5 + 6 + 6


def test_labels_stay_text_in_a_notebook(tmp_path):
    result = hostile_result(tmp_path)
    pages = result.image._repr_html_() + result._repr_html_()
    assert "<script" not in pages and "\x1b" not in pages and len(pages) < 5000
    assert all(f"<td>{html.escape(label)}</td>" in pages for label in HOSTILE)


@pytest.mark.parametrize("readback", ["none", "signatures", "full"])
def test_summaries_are_short_and_need_no_readback(readback):
    rows = 500
    image = egcanon.Image([0, 0] + [1] * rows, [0, 0, *range(rows + 1)], range(rows))
    page = egcanon.canonicalize(image, schedule="synchronous", readback=readback)._repr_html_()
    assert "252 rounds" in page and "and 242 more" in page
    assert ("merged into" in page) == (readback == "full")
    assert "502 rows" in image._repr_html_() and "and 492 more" in image._repr_html_()
    assert "0 rows" in egcanon.Image([], [0], [])._repr_html_()
