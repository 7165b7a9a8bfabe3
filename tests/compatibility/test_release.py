"""What users wrote against a release, or stored with it, keeps working."""

import gzip
import importlib
import inspect
import io
import json
import pickle
import subprocess
import sys
import typing
from pathlib import Path

import pytest

import egcanon
from compatibility import growing, record

HERE = Path(__file__).parent
CONTENTS = {
    f"{release}/{name}": contents
    for release in ("0dccdfc", "d0c88be")
    for name, contents in json.loads(
        gzip.decompress((HERE / release / "contents.json.gz").read_bytes())
    ).items()
}
# The latest release has all the names of those before it.
SURFACE = [json.loads(line) for line in (HERE / "d0c88be/surface.jsonl").read_text().splitlines()]


def assert_holds(now, then, where):
    """An object may have gained attributes."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}[{index}]")
    else:
        assert now == then, where


@pytest.mark.parametrize("name", CONTENTS)
def test_stored_files_open_whole(name):
    assert_holds(record.view_of_file(HERE / name), CONTENTS[name], name)


def test_an_old_pickle_is_the_first_to_import_egcanon():
    stored = b"cegcanon._rounds\nRound\n(I1\nI2\nI3\nF0.5\ntR."
    program = f"import pickle; print(pickle.loads({stored!r}).merges)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "2"


@pytest.mark.parametrize("protocol", [2, 5])
def test_new_pickles_name_only_public_modules(tmp_path, protocol):
    modules = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    images = record.images(tmp_path)
    stored = record.samples(images) | growing.samples(images)
    loaded = Watcher(io.BytesIO(pickle.dumps(stored, protocol))).load()
    assert record.view(loaded) == record.view(stored)
    ours = {module for module in modules if module.startswith("egcanon")}
    assert ours == {"egcanon" + suffix for suffix in record.PACKAGES}


def test_the_fields_of_a_republished_class_keep_their_types():
    assert typing.get_type_hints(egcanon.bench.Run)["rounds"] is egcanon.Rounds


@pytest.mark.parametrize(
    "suffix",
    [*record.PACKAGES, ".passes.onnx", pytest.param(".passes.fx", marks=pytest.mark.torch)],
)
def test_names_and_parameters_stay(suffix):
    package = importlib.import_module("egcanon" + suffix)
    entries = [entry[1:] for entry in SURFACE if entry[0] == package.__name__]
    assert entries
    for name, then in entries:
        owner, _, member = name.partition(".")
        assert owner in package.__all__
        item = getattr(package, owner)
        if member and member not in getattr(item, "__dataclass_fields__", ()):
            item = getattr(item, member)
        elif member:
            continue
        if then is not None:
            assert_accepts(record.parameters(item), then, name)


def assert_accepts(now, then, name):
    """Every call that fitted the old parameters means the same to the new."""
    by_place = [each for each in then if each[1] != inspect.Parameter.KEYWORD_ONLY.name]
    assert [each[:2] for each in now[: len(by_place)]] == [each[:2] for each in by_place], name
    defaults = {each[0]: each[2] for each in now}
    for parameter, _, default in then:
        assert defaults.pop(parameter) == default or default is None, (name, parameter)
    assert None not in defaults.values(), f"{name} has a new parameter with no default"


def test_flags_and_their_choices_stay():
    now = record.flags()
    entries = [entry[1:] for entry in SURFACE if entry[0] == "command"]
    assert entries
    for flag, choices in entries:
        assert set(choices) <= set(now[flag]), flag
