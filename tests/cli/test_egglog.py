"""`egcanon egglog`."""

import io
import os
import subprocess
import sys

import pytest

import egcanon
from egcanon._cli import main

SUM = """(datatype M (Num i64) (Add M M))
(rewrite (Add (Num a) (Num b)) (Num (+ a b)) :name "fold")
(let $e (Add (Num 1) (Num 2)))
(run 2)
(extract $e)
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sum.egg").write_text(SUM)

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        return main(["egglog", *arguments]), *capsys.readouterr()

    return run


def test_files_run_as_one_program(run, tmp_path):
    (tmp_path / "facts").mkdir()
    (tmp_path / "facts/numbers.tsv").write_text("7\n8\n")
    more = '\ufeff(input Num "numbers.tsv")\r\n(print-size Num)\r\n'
    (tmp_path / "more.egg").write_bytes(more.encode())
    assert run("sum.egg", "more.egg", "-F", "facts", "-j", "2") == (0, "(Num 3)\n5\n", "")


def test_a_failing_file_ends_the_run_and_prints_nothing(run, tmp_path):
    (tmp_path / "bad.egg").write_text("(print-size Num)\n(check (= $e (Num 1)))")
    code, out, err = run("sum.egg", "bad.egg", "sum.egg")
    assert (code, out) == (1, "(Num 3)\n")
    assert err.startswith("3\negcanon: error: bad.egg:2:")
    assert run("missing.egg")[:2] == (1, "")


def test_a_file_that_is_not_utf8(run, tmp_path):
    (tmp_path / "old.egg").write_bytes('(let $a 1)\n(let $b "é")'.encode("cp1252"))
    code, _, err = run("old.egg")
    assert code == 1 and "old.egg:2: the text isn't UTF-8" in err


def test_standard_input_goes_on_after_an_error(run):
    text = '(extract\n "a)\\"\n;(") ; )(\n(nonsense)\n\n(extract 1) (extract 2)\n(extract'
    code, out, err = run("--mode", "interactive", stdin=text)
    assert out == '"a)\\"\n;("\n(done)\n(error)\n(done)\n1\n2\n(done)\n(error)\n'
    assert code == 0 and "nonsense" in err


def test_exports_lie_beside_the_file(run, tmp_path):
    assert run("sum.egg", "--to-json", "--to-dot", "--mode", "no-messages") == (0, "", "")
    assert egcanon.read("sum.json").num_rows == 7
    assert (tmp_path / "sum.dot").read_text().startswith("digraph")
    assert run("--to-json")[0] == run("sum.json", "--to-json")[0] == 2


def test_the_report_names_the_rules(run):
    code, out, err = run("sum.egg", "--report")
    assert (code, out) == (0, "(Num 3)\n")
    assert err.splitlines()[1].split()[:3] == ["fold", "2", "1"]


def test_the_output_is_utf8_in_any_locale():
    command = [sys.executable, "-m", "egcanon", "egglog"]
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    printed = subprocess.check_output(command, input='(extract "é")'.encode(), env=ascii_only)
    assert printed == '"é"\n'.encode()


def test_it_starts_without_numpy(tmp_path):
    (tmp_path / "sum.egg").write_text(SUM)
    command = [sys.executable, "-X", "importtime", "-m", "egcanon", "egglog", "sum.egg"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "(Num 3)\n"
    assert "egcanon._native" in done.stderr and "numpy" not in done.stderr
