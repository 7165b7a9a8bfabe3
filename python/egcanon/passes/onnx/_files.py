"""Load and save model files, passing external weights through one tensor at a time."""

import os
from collections.abc import Iterator
from itertools import count
from typing import Any, BinaryIO

import onnx
from google.protobuf.message import DecodeError, Message

from ..._files.atomic import replacing
from ..._support.errors import InputError
from ._constants import external_bytes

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


def weight_files(model: onnx.ModelProto, base_dir: str) -> set[str]:
    """The real paths of the files that hold a model's external weights."""
    entries = (entry for tensor in _external_tensors(model) for entry in tensor.external_data)
    locations = {entry.value for entry in entries if entry.key == "location"}
    if any(not isinstance(location, str) or "\0" in location for location in locations):
        raise InputError("the location of an external tensor is not a file name")
    return {os.path.realpath(os.path.join(base_dir, location)) for location in locations}


def save(model: onnx.ModelProto, base_dir: str, path: str, spared: set[str]) -> str | None:
    """Write a model, and any external weights to a file beside it, whose path is returned.

    None of the `spared` files is overwritten, and nothing is replaced until all is written.
    """
    if os.path.realpath(path) in spared:
        raise InputError(f"{path} holds the input's weights")
    tensors = list(_external_tensors(model))
    if not tensors:
        with replacing(path) as file:
            file.write(model.SerializeToString())
        return None
    names = (f"{path}.{number}.data" if number else f"{path}.data" for number in count())
    data_path = next(name for name in names if os.path.realpath(name) not in spared)
    with replacing(path) as file, replacing(data_path) as data_file:
        for tensor in tensors:
            _move(tensor, base_dir, data_file, os.path.basename(data_path))
        file.write(model.SerializeToString())
        file.flush()
    return data_path


def _move(tensor: onnx.TensorProto, base_dir: str, file: BinaryIO, location: str) -> None:
    try:
        data = external_bytes(tensor, base_dir)
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise InputError(f"the weights of {tensor.name!r} can't be read: {error}") from None
    file.write(bytes(-file.tell() % (_ALIGNMENT if len(data) >= _SMALLEST_ALIGNED else 64)))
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
