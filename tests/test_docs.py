"""Runs each page's `python` blocks, in order and in one namespace, and checks its links."""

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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.M | re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_is_documented():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in egcanon.__all__ if name not in text] == []
