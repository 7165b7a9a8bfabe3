"""Runs each page's `python` blocks, in order and in one namespace, and checks its links."""

import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import egcanon

ROOT = Path(__file__).parent.parent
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
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    linked = re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text("utf-8"))
    assert [page.name for page in PAGES[1:] if page.name not in linked] == []


def public_modules():
    package = Path(egcanon.__file__).parent
    for path in sorted(package.rglob("*.py")):
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        if "._" not in (name := name.removesuffix(".__init__")):
            yield pytest.param(name, marks=[pytest.mark.torch] * name.endswith(".fx"))


def members(cls):
    """The public attributes that egcanon itself gives a class."""
    for base in cls.__mro__:
        if base.__module__.startswith("egcanon"):
            names = {*vars(base), *inspect.get_annotations(base)}
            yield from (name for name in sorted(names) if not name.startswith("_"))


def undocumented(module, texts):
    """A name counts as a whole word in code, on a page whose code also names its owner."""
    code = (re.findall(r"^```.*?^```|`[^`]*`", text, re.M | re.S) for text in texts)
    pages = [set(re.findall(r"\w+", " ".join(spans))) for spans in code]
    owned = [(*module.__name__.split(".")[1:][-1:], name) for name in module.__all__]
    for name in module.__all__:
        if inspect.isclass(cls := getattr(module, name)):
            owned += [(name, member) for member in members(cls)]
    return [".".join(pair) for pair in owned if not any(words >= set(pair) for words in pages)]


@pytest.mark.parametrize("name", [*public_modules()])
def test_every_public_name_is_documented(name):
    texts = [page.read_text("utf-8") for page in PAGES]
    assert undocumented(importlib.import_module(name), texts) == []


def test_a_name_in_prose_or_inside_another_is_not_documentation():
    pages = ["`census`: take a `Record`, or a `CensusErrors`", "`assert_unchanged`"]
    missing = undocumented(egcanon.census, pages)
    assert {"census.take", "census.CensusError", "census.assert_unchanged"} < set(missing)
    assert "Record.address" in missing and "census.Record" not in missing
