"""Runs each page's `python` blocks, in order and in one namespace, and checks its links."""

import ast
import functools
import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import egcanon

ROOT = Path(__file__).parent.parent
PACKAGE = Path(egcanon.__file__).parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))


def with_marks(page):
    needs_torch = re.search(r"^(import|from) torch", code_of(page), re.M)
    return pytest.param(page, id=page.name, marks=[pytest.mark.torch] if needs_torch else [])


@pytest.mark.parametrize("page", [with_marks(page) for page in PAGES if code_of(page)])
def test_the_code_runs(page, tmp_path):
    (tmp_path / "page.py").write_text(code_of(page), "utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", prose_of(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        # The reference's anchors exist only in the site, where `make docs` checks them.
        if anchor and not target.name.startswith("api"):
            assert anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_sites_navigation_lists_every_page():
    listed = re.findall(r" docs/([\w-]+\.md)", (ROOT / "mkdocs.yml").read_text("utf-8"))
    assert sorted(listed) == sorted(page.name for page in PAGES[1:])


def public_modules():
    for path in sorted(PACKAGE.rglob("*.py")):
        name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        if "._" not in (name := name.removesuffix(".__init__")):
            yield pytest.param(name, marks=[pytest.mark.torch] * name.endswith(".fx"))


def members(cls):
    """The public attributes that egcanon itself gives a class."""
    for base in cls.__mro__:
        if base.__module__.startswith("egcanon"):
            names = {*vars(base), *inspect.get_annotations(base)}
            yield from (name for name in sorted(names) if not name.startswith("_"))


def names_in_code(text):
    return set(re.findall(r"\w+", " ".join(re.findall(r"^```.*?^```|`[^`]*`", text, re.M | re.S))))


def docstrings(body):
    """Each name that these statements define and give a docstring, with its statement."""
    for node, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            yield node.name, node
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant):
                yield ast.unparse(target), node


def described_in(source):
    """The names with a docstring, and the members that have one or are named in their class's."""
    body = ast.parse(source).body
    for name, node in docstrings(body) if body else ():
        yield (name,)
        if isinstance(node, ast.ClassDef):
            own = {member for member, _ in docstrings(node.body)}
            yield from ((name, member) for member in own | names_in_code(ast.get_docstring(node)))


@functools.cache
def described():
    sources = (path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyi"))
    return {name for path in sources for name in described_in(path.read_text("utf-8"))}


def undocumented(module, docstringed, texts):
    """A name needs a docstring, or to be in the code of a page that also names its owner."""
    pages = [names_in_code(text) for text in texts]
    names = [(name,) for name in module.__all__ if name != "__version__"]
    for name in module.__all__:
        if inspect.isclass(cls := getattr(module, name)):
            names += [(name, member) for member in members(cls)]
    return [
        ".".join(name)
        for name in names
        if name not in docstringed and not any(words >= set(name) for words in pages)
    ]


@pytest.mark.parametrize("name", [*public_modules()])
def test_every_public_name_is_documented(name):
    texts = [page.read_text("utf-8") for page in PAGES]
    assert any(f"\n::: {name}\n" in text for text in texts), "the reference has no page for it"
    assert undocumented(importlib.import_module(name), described(), texts) == []


def test_what_counts_as_documentation():
    source = """
class Record:
    'It has a `shape`, and an address.'
    address: int
    strides: int
    'In bytes.'
def take(): ...
"""
    pages = ["`census`: take a `CensusErrors`", "`assert_unchanged`"]
    missing = undocumented(egcanon.census, set(described_in(source)), pages)
    assert {"take", "CensusError", "Record.address"} < set(missing)
    assert not {"assert_unchanged", "Record", "Record.shape", "Record.strides"} & set(missing)


def test_the_readme_shows_what_its_examples_print():
    page = ROOT / "README.md"
    shown = re.findall(r"^print\(.*  # (.*)", code_of(page), re.M)
    printed = subprocess.check_output([sys.executable, "-c", code_of(page)], text=True)
    assert printed.splitlines() == shown
    command, output = re.search(r"^\$ (.*)\n(.*\n)", page.read_text("utf-8"), re.M).groups()
    command = [sys.executable, "-m", *command.split()]
    assert subprocess.check_output(command, cwd=ROOT, text=True) == output


def test_the_stub_has_the_docstrings_of_the_native_module():
    def pairs(owner, body):
        for name, node in docstrings(body):
            yield ast.get_docstring(node), inspect.getdoc(getattr(owner, name))
            yield from pairs(getattr(owner, name), node.body[1:] or [ast.Pass()])

    stub = ast.parse((PACKAGE / "_native.pyi").read_text("utf-8")).body
    graph = next(node for node in stub if getattr(node, "name", None) == "EGraph")
    found = [*pairs(egcanon._native, stub), *pairs(egcanon._native.EGraph, graph.body)]
    assert len(found) > 25 and [pair for pair in found if pair[0] != pair[1]] == []
