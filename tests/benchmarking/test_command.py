import json
import sys

import numpy as np
import pytest

import egcanon
from egcanon import bench
from egcanon._cli import main
from egcanon.bench import _timing

QUICK_FLAGS = ["--backend", "cpu", "--repeats", "1", "--rows", "200"]


def test_command_measures_families_and_files(tmp_path, capsys):
    egcanon.Image([0, 1, 2, 2], [0, 0, 0, 1, 2], [0, 1]).write(tmp_path / "mine.json")
    out = tmp_path / "out.json"
    files = [str(tmp_path / "mine.json"), "--unions", "2"]
    assert main(["bench", "hot", *files, "-o", str(out), *QUICK_FLAGS]) == 0
    text = capsys.readouterr().out
    assert all(part in text for part in ("== hot ==", "mine.json", "bytes avoided", "examined"))
    cases = json.loads(out.read_text())["cases"]
    assert [(case["rows"], case["unions"]) for case in cases] == [(200, 99), (4, 2)]


def test_command_defaults_to_every_family(capsys):
    assert main(["bench", "--json", *QUICK_FLAGS]) == 0
    report = json.loads(capsys.readouterr().out)
    assert tuple(case["name"] for case in report["cases"]) == bench.FAMILIES
    assert report["machine"]["numpy"] == np.__version__


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["twins"], 1, "neither a file nor a family"),
        (["--rows", "3"], 1, "rows must be from 8"),
        (["--plot", "plot.txt"], 1, "must end in .png"),
        (["-o", "nowhere/out.json"], 1, "nowhere: No such file"),
        (["--unions", "5"], 2, "--unions is for files"),
        (["in.json", "-o", "./in.json"], 2, "would be overwritten"),
        (["--plot", "plot.png"], 3, 'pip install ".[plot]"'),
    ],
)
def test_command_fails_before_measuring(arguments, code, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    monkeypatch.setattr(_timing, "repeat", lambda *_, **__: pytest.fail("it measured"))
    assert main(["bench", *arguments]) == code
    assert message in capsys.readouterr().err


def test_random_unions_keep_to_one_type(tmp_path, capsys):
    nodes = {f"n{i}": {"op": str(i), "eclass": f"c{i}"} for i in range(12)}
    types = {f"c{i}": {"type": "ABC"[i % 3]} for i in range(12)}
    path = tmp_path / "typed.json"
    path.write_text(json.dumps({"nodes": nodes, "class_data": types}))
    assert main(["bench", str(path), "--unions", "200", "--json", *QUICK_FLAGS]) == 0
    assert json.loads(capsys.readouterr().out)["cases"][0]["classes_after"] == 3


@pytest.mark.parametrize(("flag", "name"), [("-o", "old.json"), ("--plot", "old.SVG")])
def test_a_full_disk_leaves_the_old_output_whole(flag, name, tmp_path, capsys, monkeypatch):
    # Python would keep the cut-off bytecode of whatever is imported under the limit.
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    resource = pytest.importorskip("resource")
    pytest.importorskip("matplotlib.figure")
    path = tmp_path / name
    path.write_text("an earlier run")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        code = main(["bench", "hot", flag, str(path), *QUICK_FLAGS])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == "an earlier run"
    out, err = capsys.readouterr()
    assert code == 1 and "== hot ==" in out and f"{path}: File too large" in err
