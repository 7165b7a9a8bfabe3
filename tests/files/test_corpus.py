import csv
import json

import pytest

import egcanon
from egcanon._cli import main
from files.samples import image_meaning, meaning


def expectations(corpus):
    with open(corpus / "expected.tsv", encoding="utf-8") as file:
        lines = list(csv.DictReader(file, delimiter="\t"))
    assert lines
    return lines


@pytest.mark.parametrize("readback", ["none", "full"])
def test_run_gives_the_expected_counts(corpus, capsys, tmp_path, readback):
    lines = expectations(corpus)
    options = ["--json", "--readback", readback] + ["-o", str(tmp_path)] * (readback == "full")
    assert main(["run", *(str(corpus / line["file"]) for line in lines), *options]) == 0
    reports = map(json.loads, capsys.readouterr().out.splitlines())
    for line, report in zip(lines, reports, strict=True):
        for key in ("rows", "classes", "rows_after", "classes_after"):
            assert report[key] == int(line[key]), (line["file"], key)
        assert report["num_rounds"] == len(report["rounds"]) == int(line["rounds"]), line["file"]
        warned = any("collide" in message for message in report["warnings"])
        assert warned == (line["classes"] != line["classes_after"])
        if readback == "full":
            closed = egcanon.canonicalize(egcanon.read(report["output"]))
            assert closed.total_pairs == 0
            assert closed.image.num_rows == report["rows_after"]
            assert closed.image.num_classes == report["classes_after"]


@pytest.mark.filterwarnings("ignore:.*dropped")
def test_every_file_survives_a_round_trip(corpus, tmp_path):
    for line in expectations(corpus):
        original = json.loads((corpus / line["file"]).read_bytes())
        image = egcanon.read(corpus / line["file"], collisions="separate")
        assert egcanon.canonicalize(image).total_merges == 0
        for name in ("copy.json", "copy.npz"):
            image.write(tmp_path / name)
            assert egcanon.read(tmp_path / name) == image, line["file"]
        copy = json.loads((tmp_path / "copy.json").read_bytes())
        assert image_meaning(image) == meaning(original) == meaning(copy), line["file"]
        assert copy["class_data"] == original.get("class_data", {})
