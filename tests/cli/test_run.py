import gzip
import json
import os
import re
import signal
import subprocess
import sys

import pytest

import egcanon
from egcanon._cli import main
from files.samples import node, saved, typed

EGCANON = [sys.executable, "-m", "egcanon"]

CHAINS = {
    "nodes": {
        "a": node("a", "A"),
        "b": node("b", "B"),
        "fa": node("f", "FA", "a"),
        "fb": node("f", "FB", "b"),
        "ffa": node("f", "FFA", "fa"),
        "ffb": node("f", "FFB", "fb"),
    }
}


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path, CHAINS, "chains.json")
    saved(tmp_path, typed(), "typed.json")

    def call(line):
        try:
            code = main(line.split())
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return call


def words(text):
    return [line.split() for line in text.splitlines()]


def test_it_prints_counts_and_rounds(cli):
    code, out, err = cli("run chains.json --union A B -o out.json")
    assert (code, err) == (0, "")
    assert ["rows", "6", "4"] in words(out) and ["classes", "6", "3"] in words(out)
    rounds = [line[:3] for line in words(out) if line and line[0].isdigit()]
    assert rounds == [["1", "1", "1"], ["2", "1", "1"], ["3", "0", "0"]]
    assert egcanon.read("out.json").class_names == ["A", "FA", "FFA"]


@pytest.mark.parametrize(
    ("options", "from_collisions", "merges"),
    [
        ("", 2, 2),
        ("--readback none", 2, 2),
        ("--max-rounds 1", 1, 1),
        ("--union Y Z", 2, 3),
        ("--union A B", 1, 1),
        ("--union A Y --union B Y", 1, 2),
        ("--union Y Z --collisions separate", 0, 1),
    ],
)
def test_it_counts_the_merges_from_collisions_alone(
    cli, tmp_path, options, from_collisions, merges
):
    leaves = {name: node(op, name) for name, op in zip("ABYZ", "xxyz", strict=True)}
    parents = {f"f{name}": node("f", f"F{name}", name) for name in leaves}
    saved(tmp_path, {"nodes": leaves | parents}, "lossy.json")
    summary = json.loads(cli(f"run lossy.json --json {options}")[1])
    assert (summary["collision_merges"], summary["total_merges"]) == (from_collisions, merges)
    for files in ("lossy.json", "lossy.json lossy.json"):
        said = re.findall(
            r"(\d+) of (\d+) merges? came from coll", cli(f"run {files} {options}")[1]
        )
        assert said[:1] == [(str(from_collisions), str(merges))] * bool(from_collisions)


@pytest.mark.parametrize("limit", ["--max-rounds 0", "--max-rounds 1", "", "--schedule fastest"])
def test_counts_are_true_whatever_is_read_back(cli, limit):
    line = f"run chains.json --union A B --union B A --union A A --json {limit}"
    cli(f"{line} -o out.npz")
    image = egcanon.read("out.npz")
    for readback in ("none", "signatures", "full"):
        report = json.loads(cli(f"{line} --readback {readback}")[1])
        assert report["rows_after"] == image.num_rows
        assert report["classes_after"] == image.num_classes
        assert report["converged"] == ("max" not in limit)
        assert report["readback"]["mode"] == readback


def test_unnamed_classes_go_by_id_and_a_long_table_is_cut(cli):
    egcanon.Image([0, 1] + [2] * 200, [0, 0, *range(201)], range(200)).write("deep.npz")
    code, out, _ = cli("run deep.npz --union 0 1")
    assert code == 0 and "101 rounds" in out and "..." in out and len(words(out)) < 30


def test_it_carries_on_past_bad_files(cli, tmp_path):
    saved(tmp_path, "{", "cut.json")
    line = "run chains.json cut.json missing.json typed.json -o out/"
    code, out, err = cli(line)
    assert code == 1 and "4 files, 2 failed" in out
    assert "cut.json: line 1" in err and "missing.json: No such file" in err
    assert sorted(os.listdir("out")) == ["chains.json", "typed.json"]
    code, out, _ = cli(f"{line} --json")
    assert code == 1
    assert ["error" in json.loads(line) for line in out.splitlines()] == [False, True, True, False]


def test_collisions_warn_on_stderr_and_leave_json_clean(cli, tmp_path):
    saved(tmp_path, {"nodes": {"p": node("x", "P"), "q": node("x", "Q")}}, "twins.json")
    for policy, classes, warnings in [("warn", 1, 1), ("merge", 1, 0), ("separate", 2, 0)]:
        _, out, err = cli(f"run twins.json --json --collisions {policy}")
        assert json.loads(out)["classes_after"] == classes
        assert len(json.loads(out)["warnings"]) == err.count("warning: twins.json") == warnings


@pytest.mark.parametrize(
    ("line", "expected_code", "message"),
    [
        ("", 2, "required"),
        ("run .", 1, "Is a directory"),
        ("run chains.json --union A Z", 1, "chains.json: no class is named 'Z'"),
        ("run chains.json --union 0 1", 1, "no class is named '0'"),
        ("run typed.json --union M-0 i64-0", 1, "typed.json: unions[0] would join class 'M-0'"),
        ("run chains.json -o nowhere/a.json", 1, "nowhere/a.json: No such file"),
        ("run chains.json -o a.txt", 2, "must end in"),
        ("run chains.json -o a.json --readback none", 2, "-o needs --readback full"),
        ("run chains.json typed.json -o a.json", 2, "must be a folder"),
        ("run chains.json ./chains.json -o out/", 2, "would both go to"),
        ("run chains.json -o - --json", 2, "both need standard output"),
        ("run - -", 2, "only once"),
        ("run chains.json --max-rounds -1", 2, "0 or more"),
        ("demo --threads 0", 2, "1 or more"),
    ],
)
def test_a_mistake_gets_a_message_and_a_code(cli, line, expected_code, message):
    code, out, err = cli(line)
    assert (code, out) == (expected_code, "")
    assert message in err


def test_a_backend_that_cannot_run_has_its_own_code(cli, monkeypatch):
    def unavailable(*_, **__):
        raise egcanon.BackendError("install it")

    monkeypatch.setattr("egcanon._cli.job.canonicalize", unavailable)
    assert cli("run chains.json typed.json") == (3, "", "egcanon: error: install it\n")


def test_labels_stay_text_on_a_terminal(cli, tmp_path):
    evil = "\x1b]0;title\x07\x9b"
    saved(tmp_path, {"nodes": {evil: node(evil, evil), "q": node(evil, "Q")}}, f"{evil}.json")
    saved(tmp_path, f"{evil},", "bad.json")
    for line in (f"run {evil}.json", f"run {evil}.json bad.json"):
        _, out, err = cli(line)
        assert "title" in out and "title" in err
        assert (out + err).replace("\n", "").isprintable()


def test_demo_and_version(cli):
    code, out, _ = cli("demo -o demo.dot")
    assert code == 0 and "exp(b + x*k) = exp(a*x + b)" in out and os.path.exists("demo.dot")
    assert [r["merges"] for r in json.loads(cli("demo --json")[1])["rounds"]] == [1, 1, 1, 0]
    assert "one value" not in cli("demo --max-rounds 1")[1]
    assert cli("--version") == (0, f"egcanon {egcanon.__version__}\n", "")


def test_in_a_pipe():
    data = gzip.compress(json.dumps(CHAINS).encode("utf-16"))
    command = [*EGCANON, "run", "-", "--union", "A", "B", "-o", "-"]
    done = subprocess.run(command, input=data, capture_output=True, check=True)
    assert list(json.loads(done.stdout)["nodes"]) == ["a", "b", "fa", "ffa"]
    assert b"Fixed point" in done.stderr


def test_a_reader_that_has_gone_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*EGCANON, "demo"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_terminal_shows_progress_and_ctrl_c_is_quiet():
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [*EGCANON, "run", "-", "--json"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        shown = b""
        while b"s] reading" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        while b"interrupted" not in shown:
            shown += os.read(screen, 4096)
        assert (process.wait(), process.stdout.read()) == (130, b"")
    os.close(screen)
    assert b"Traceback" not in shown


def test_a_terminal_does_not_change_the_schedule(cli, monkeypatch):
    line = "run chains.json --union A B --schedule fastest --backend cpu --json"
    piped = json.loads(cli(line)[1])
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert json.loads(cli(line)[1])["num_rounds"] == piped["num_rounds"] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs a shell and /dev/full")
@pytest.mark.parametrize(
    ("redirection", "code", "message"),
    [(">&-", 0, ""), ("2>&-", 0, ""), (">/dev/full", 1, "egcanon: error: No space left on device")],
)
def test_a_closed_or_full_stream_brings_no_traceback(redirection, code, message):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *EGCANON, "demo"]
    buffered = {**os.environ, "PYTHONUNBUFFERED": ""}
    done = subprocess.run(command, capture_output=True, text=True, env=buffered)
    assert (done.returncode, done.stderr.strip()) == (code, message)
