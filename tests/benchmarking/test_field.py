"""The benchmark's driver at toy sizes, which also checks egcanon against its peers."""

import json
import shutil

import numpy as np
import pytest

import egcanon
import field
from egcanon.bench import Workload
from harness import aiger, bulk, peer_abc, peer_egg
from harness.context import partition, solve
from harness.findings import Mismatch, Target, check_partitions

pytestmark = pytest.mark.harness

TOY = ["--rows", "4000", "--egglog-rows", "800", "--step-rows", "1", "--stream-nodes", "1500"]
ONCE = {"warmups": 0, "repeats": 1}

needs_cargo = pytest.mark.skipif(not shutil.which("cargo"), reason="building egg needs cargo")


def run(tmp_path, *arguments):
    path = tmp_path / "out" / "field.json"
    assert (
        field.main([*TOY, "--warmups", "0", "--repeats", "1", "--json", str(path), *arguments]) == 0
    )
    return json.loads(path.read_text())["sections"]


def random_workload(rng, max_arity):
    """Cyclic, in no order, with several rows a class and few enough operators to collide."""
    classes = int(rng.integers(1, 300))
    eclasses = rng.permutation(
        np.append(np.arange(classes), rng.integers(classes, size=classes // 2))
    )
    arities = rng.integers(max_arity + 1, size=len(eclasses))
    ops = np.where(
        arities, rng.integers(3, size=len(arities)), rng.integers(9 * classes, size=len(arities))
    )
    children = rng.integers(classes, size=arities.sum())
    image = egcanon.Image(ops, np.append(0, arities.cumsum()), children, eclasses)
    return Workload.of(image, rng.integers(classes, size=(classes // 30, 2)))


def random_circuit(rng, inputs, gates):
    """Has many gates that are equal."""
    reads = [1 + rng.choice(inputs + gate // 4, 2, replace=False) for gate in range(gates)]
    literals = 2 * -np.sort(-np.array(reads)) + rng.integers(2, size=(gates, 2))
    return aiger.Circuit(inputs, literals, 2 * (1 + inputs + np.arange(gates)))


def distinct_gates(circuit):
    names, table = list(range(1 + circuit.inputs)), {}
    for gate in circuit.gates.tolist():
        key = frozenset((names[literal // 2], literal % 2) for literal in gate)
        names.append(table.setdefault(key, len(names)))
    return len(table)


def test_partitions_are_compared_up_to_renaming():
    check_partitions("same", [0, 0, 2, 3], [7, 7, 1, 0])
    for other in ([7, 7, 1, 1], [7, 1, 7, 0], [0, 1, 2, 3], [7, 7, 1]):
        with pytest.raises(Mismatch):
            check_partitions("different", [0, 0, 2, 3], other)


def test_verdicts():
    cases = [(29.9, "≥"), (30, "≥"), (30, "≤"), (30.1, "≤")]
    assert [Target("", *case, 30).met for case in cases] == [False, True, True, False]


@needs_cargo
@pytest.mark.parametrize("max_arity", [2, 6])
def test_random_graphs_agree_with_egg(max_arity, tmp_path):
    merges = 0
    for seed in range(60):
        work = random_workload(np.random.default_rng(seed), max_arity)
        theirs = peer_egg.close(work, tmp_path, **ONCE).partition
        for schedule in ("fastest", "synchronous"):
            check_partitions(f"seed {seed}", partition(work, schedule=schedule), theirs)
        merges += solve(work).total_merges
    assert merges > 50


@needs_cargo
def test_sections_against_egg(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    picture = tmp_path / "headline.svg"
    sections = run(tmp_path, "--only", "families", "synchronous", "stream", "--plot", str(picture))
    assert [len(section["rows"]) for section in sections.values()] == [7, 7, 2]
    row = sections["families"]["rows"][0]
    egg_total = row["egg load"]["median"] + row["egg rebuild"]["median"]
    assert row["× load + rebuild"] == pytest.approx(egg_total / row["egcanon"]["median"])
    assert "as fast" in picture.read_text()
    assert "≥ 40× |" in capsys.readouterr().out


@needs_cargo
def test_the_corpus_agrees_with_egg(corpus, tmp_path):
    rows = run(tmp_path, "--only", "corpus")["corpus"]["rows"]
    assert len(rows) == len(list(corpus.glob("egraphs/**/*.json")))


@needs_cargo
def test_a_wrong_answer_fails_the_run(monkeypatch, capsys):
    monkeypatch.setattr(bulk, "partition", lambda work, **_: np.arange(work.num_rows))
    assert field.main([*TOY, "--only", "families"]) == 1
    assert "twin and egg: the partitions differ" in capsys.readouterr().err


def test_egglog_agrees(tmp_path):
    pytest.importorskip("egglog")
    assert len(run(tmp_path, "--only", "egglog")["egglog"]["rows"]) == 2


def test_egglog_simplifies_to_terms_of_the_same_cost(tmp_path):
    pytest.importorskip("egglog")
    sections = run(tmp_path, "--terms", "10", "--only", "add_term", "simplifier")
    (added,), (simplified,) = (section["rows"] for section in sections.values())
    assert added["Nodes"] == simplified["Nodes"] > simplified["After"]


def test_sections_without_a_peer(tmp_path):
    names = ["between", "floor", "steps", "threads", "linearity", "scale", "memory", "tiny"]
    sections = run(tmp_path, "--families", "twin", "cyclic", "--only", *names)
    assert list(sections) == names
    for name, section in sections.items():
        assert section.get("rows") or (name in ("threads", "memory") and section["skipped"])


def test_what_is_missing_is_skipped_with_a_reason(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("EGCANON_CORPUS", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    peer_egg._program.cache_clear()
    sections = run(tmp_path, "--only", "families", "circuits")
    assert "cargo" in sections["families"]["skipped"]
    assert "EGCANON_CORPUS" in sections["circuits"]["skipped"]
    assert "Not measured: families, circuits." in capsys.readouterr().out


def test_aiger_bytes():
    data = b"aig 102 100 0 1 2\n205\n" + bytes([2, 0xC5, 0x01, 1, 10])
    circuit = aiger.decode(data + b"c\n\0comment\n")
    assert circuit.gates.tolist() == [[200, 3], [203, 193]]
    assert aiger.encode(circuit) == data
    with pytest.raises(ValueError, match="ends before"):
        aiger.decode(data[:-1])


def test_a_circuit_and_its_copy_hash_to_the_distinct_gates():
    for seed in range(10):
        circuit = random_circuit(np.random.default_rng(seed), 4, 300)
        result = solve(aiger.workload("", aiger.doubled(circuit)))
        assert result.image.num_rows - 5 == distinct_gates(circuit) < 300


@pytest.mark.skipif(not shutil.which("berkeley-abc"), reason="needs berkeley-abc")
def test_a_real_circuit_agrees_with_abc(corpus, tmp_path):
    circuit = aiger.decode((corpus / "circuits" / "adder.aig").read_bytes())
    _, gates = peer_abc.strash(aiger.doubled(circuit), tmp_path, **ONCE)
    assert gates == distinct_gates(circuit) == 1020
