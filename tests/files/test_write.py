import gzip
import json
import math
import os
import random
import stat
import subprocess
import sys

import pytest

import egcanon
from egcanon._files import json_format
from files.samples import loaded, meaning, node, saved, structure, typed

pytestmark = pytest.mark.filterwarnings("error")


def round_trip(image, path):
    image.write(path)
    return egcanon.read(path, collisions="merge")


@pytest.mark.parametrize("name", ["a.json", "a.JSON", "a.json.gz", "a.Json.GZ", "a.npz", "a.NPZ"])
def test_everything_in_a_file_survives(tmp_path, name):
    image = loaded(tmp_path, typed())
    assert round_trip(image, tmp_path / name) == image
    assert sorted(os.listdir(tmp_path)) == [name, "graph.json"]


def test_other_readers_see_the_same_graph(tmp_path):
    loaded(tmp_path, typed()).write(tmp_path / "out.json.gz")
    text = gzip.decompress((tmp_path / "out.json.gz").read_bytes()).decode()
    assert meaning(json.loads(text)) == meaning(typed())
    assert json.loads(text)["class_data"] == typed()["class_data"]
    assert "egcanon" not in text


def awkward_image(rng):
    """Sparse ids, commutative operators, and names that print alike or are missing."""
    pool = [0, 1, 2, 3, 7, 1000, 2**32 - 2]
    ops = [rng.choice(pool) for _ in range(rng.randrange(12))]
    eclasses = [rng.choice(pool) for _ in ops]
    offsets = [0]
    for _ in ops:
        offsets.append(offsets[-1] + rng.randrange(3))
    texts = ["f", "f", "[...]", 1, "1", 1.5, None, "None", ("f", 2), b"f", "\ud800", "\\ud800", ""]
    named = rng.sample(pool, rng.randrange(len(pool)))
    return egcanon.Image(
        ops,
        offsets,
        [rng.choice(eclasses) for _ in range(offsets[-1])],
        eclasses,
        op_names=rng.choice([None, {op: rng.choice(texts) for op in pool}]),
        class_names=rng.choice([None, dict(zip(named, map(str, pool), strict=False))]),
        commutative=rng.sample(pool, 2),
        costs=[rng.choice([1, 0.1, -3, 5e-324, 1e308, math.inf]) for _ in ops],
        roots=rng.sample(eclasses, min(2, len(ops))),
    )


def test_no_image_comes_back_merging_differently(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    rng = random.Random(2)
    for _ in range(300):
        image = awkward_image(rng)
        assert structure(round_trip(image, tmp_path / "a.json")) == structure(image)
        assert round_trip(image, tmp_path / "a.npz") == image


def test_an_operator_stays_one_when_a_union_gives_some_of_its_rows_a_type(tmp_path):
    nodes = {"a": node("a", "A"), "b": node("b", "B"), "t": node("f", "T", "a", "a")}
    nodes |= {"fa": node("f", "U", "a"), "fb": node("f", "V", "b")}
    image = loaded(tmp_path, {"nodes": nodes, "class_data": {"T": {"type": "M"}}})
    merged = egcanon.canonicalize(image, [(image.class_id("T"), image.class_id("U"))]).image
    assert structure(round_trip(merged, tmp_path / "a.json")) == structure(merged)


def test_a_class_added_later_takes_no_name_or_type_from_the_file(tmp_path):
    document = {"nodes": {"n": node("x", "1")}, "class_data": {"2": {"type": "Gone"}}}
    graph = egcanon.EGraph.from_image(loaded(tmp_path, document))
    graph.add("f", graph.add("f", 0))
    image = graph.to_image()
    copy = round_trip(image, tmp_path / "a.json")
    assert structure(copy) == structure(image)
    assert (copy.class_names, copy.class_data(2)) == (["1", "1'", "2'"], {})
    assert round_trip(image, tmp_path / "a.npz") == image


def test_classes_that_share_a_name_are_refused(tmp_path):
    image = egcanon.Image([0, 1], [0, 0, 0], [], class_names=["same", "same"])
    with pytest.raises(egcanon.InputError, match=r'a\.json: two classes are named "same"'):
        image.write(tmp_path / "a.json")
    assert os.listdir(tmp_path) == []


def test_mistaken_paths(tmp_path):
    image = loaded(tmp_path, typed())
    with pytest.raises(egcanon.InputError, match=r"a\.txt: the name must end in \.json"):
        image.write(tmp_path / "a.txt")
    with pytest.raises(FileNotFoundError, match=r"nowhere/a\.json"):
        image.write(tmp_path / "nowhere" / "a.json")


def test_a_link_and_permissions_are_kept(tmp_path):
    image = loaded(tmp_path, typed())
    target = saved(tmp_path, "old", "target.json")
    target.chmod(0o640)
    (tmp_path / "link.json").symlink_to(target)
    image.write(tmp_path / "link.json")
    assert (tmp_path / "link.json").is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert egcanon.read(target) == image


def test_an_interrupted_write_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupted(core, labels, file):
        file.write(b"{")
        raise KeyboardInterrupt

    image = loaded(tmp_path, typed())
    monkeypatch.setattr(json_format, "write", interrupted)
    with pytest.raises(KeyboardInterrupt):
        image.write(tmp_path / "graph.json")
    assert os.listdir(tmp_path) == ["graph.json"]
    assert egcanon.read(tmp_path / "graph.json") == image


@pytest.mark.parametrize("name", ["a.json", "a.json.gz", "a.npz", "a.dot"])
def test_a_full_disk_leaves_the_input_whole_when_it_is_also_the_output(tmp_path, name):
    resource = pytest.importorskip("resource")
    path = saved(tmp_path, {"nodes": {str(i): node(f"x{i}", i) for i in range(30_000)}}, name)
    before = path.read_bytes()
    done = subprocess.run(
        [sys.executable, "-B", "-m", "egcanon", "run", path, "-o", path],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )
    assert (done.returncode, done.stderr) == (1, f"egcanon: error: {path}: File too large\n")
    assert path.read_bytes() == before
    assert os.listdir(tmp_path) == [name]
