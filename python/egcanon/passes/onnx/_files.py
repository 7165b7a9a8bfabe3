"""Load and save model files, passing external weights through one tensor at a time."""

import math
import os
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import onnx
from google.protobuf.message import DecodeError, Message

from ..._files.atomic import replacing
from ..._support.errors import InputError
from ._constants import SMALL
from ._weights import WeightFolder

# Runtimes map a large tensor into memory if it starts on a page, which is 64 KiB on Windows.
_ALIGNMENT = 1 << 16
_SMALLEST_ALIGNED = 1 << 20


def load(path: str) -> onnx.ModelProto:
    """Read a model without its external weights."""
    with open(path, "rb") as file:
        data = file.read()
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError as error:
        raise InputError(f"{path}: not an ONNX model: {error}") from None
    if not model.HasField("graph"):
        raise InputError(f"{path}: not an ONNX model: it has no graph")
    return model


def weight_files(model: onnx.ModelProto, weights: WeightFolder) -> set[str]:
    """The real paths of the files that hold a model's external weights."""
    entries = (entry for tensor in _external_tensors(model) for entry in tensor.external_data)
    locations = {entry.value for entry in entries if entry.key == "location"}
    if any(not isinstance(location, str) or "\0" in location for location in locations):
        raise InputError("the location of an external tensor is not a file name")
    return set(map(weights.real_path, locations))


def save(
    model: onnx.ModelProto,
    weights: WeightFolder,
    path: str,
    spared: set[str],
    movable: Sequence[onnx.TensorProto] = (),
) -> str | None:
    """Write a model, and any external weights to a file beside it, whose path is returned.

    The large ones of the `movable` tensors, which are in the model, go to that file too.
    None of the `spared` files is overwritten, and nothing is replaced until all is written.
    """
    if os.path.realpath(path) in spared:
        raise InputError(f"{path} holds the input's weights")
    large = (tensor for tensor in movable if math.prod(tensor.dims) > SMALL)
    tensors = [*_external_tensors(model), *large]
    if not tensors:
        with replacing(path) as file:
            file.write(model.SerializeToString())
        return None
    data_path, link = _data_paths(path, {*spared, weights.model_file})
    with replacing(path) as file, replacing(data_path) as data_file:
        for tensor in tensors:
            _move(tensor, weights, data_file, os.path.basename(data_path))
        file.write(model.SerializeToString())
        file.flush()
        if link is not None:
            os.symlink(os.path.relpath(data_path, os.path.dirname(link)), link)
    return data_path


def _data_paths(path: str, spared: set[str | None]) -> tuple[str, str | None]:
    """Where the weights go, and where a link to them is needed, if anywhere.

    If `path` is a symbolic link, the model goes to its target, and so its weights go beside that.
    Runtimes look beside the path that they were given, so a second link keeps `path` working.
    """
    target = os.path.realpath(path) if os.path.islink(path) else path
    folder = os.path.realpath(os.path.dirname(path))
    number = 0
    while True:
        data_path = f"{target}.{number}.data" if number else f"{target}.data"
        real, link = os.path.realpath(data_path), os.path.join(folder, os.path.basename(data_path))
        if real not in spared and not os.path.islink(data_path):
            if os.path.realpath(link) == real:
                return data_path, None
            if not os.path.lexists(link):
                return data_path, link
        number += 1


def _move(tensor: onnx.TensorProto, weights: WeightFolder, file: BinaryIO, location: str) -> None:
    try:
        data = weights.read(tensor) if tensor.data_location else tensor.raw_data
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise InputError(f"the weights of {tensor.name!r} can't be read: {error}") from None
    file.write(bytes(-file.tell() % (_ALIGNMENT if len(data) >= _SMALLEST_ALIGNED else 64)))
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    del tensor.external_data[:]
    for key, value in (("location", location), ("offset", file.tell()), ("length", len(data))):
        tensor.external_data.add(key=key, value=str(value))
    file.write(data)


def _external_tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    """Every external tensor, wherever it lies. onnx's own walk misses the sparse ones."""
    messages: list[Any] = [model]
    for message in messages:
        if isinstance(message, onnx.TensorProto):
            if message.data_location == onnx.TensorProto.EXTERNAL:
                yield message
        elif not isinstance(message, onnx.ValueInfoProto):
            for field, value in message.ListFields():
                if field.message_type is not None:
                    messages.extend([value] if isinstance(value, Message) else value)
