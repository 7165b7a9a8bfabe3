"""Give equal tensors one id, whatever their encoding, while reading as few weights as possible."""

import os
import zlib
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from itertools import count
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import SparseTensorProto, TensorProto, checker, helper, numpy_helper

from ..._support.errors import InputError
from ._weights import WeightFolder

Data = bytes | NDArray[np.uint8]
Reader = Callable[[], Data]

# A tensor of up to this many elements is its own dictionary key.
SMALL = 1024

# A larger sparse constant is compared in its sparse form alone.
_LARGEST_DENSIFIED = 1 << 24

_SAMPLE_BYTES = 256
_EXTERNAL, _STRING = TensorProto.EXTERNAL, TensorProto.STRING
_UNREADABLE = (OSError, ValueError, TypeError, KeyError, IndexError, checker.ValidationError)


class Constants:
    """A table of tensors. Ids are negative, and equal only for the same type, shape and bits."""

    def __init__(self, base_dir: str | os.PathLike[str] | None) -> None:
        self._weights = None if base_dir is None else WeightFolder(base_dir)
        self._ids = count(-1, -1)
        self._by_key: dict[Hashable, int] = {}
        self._first_of_shape: dict[Hashable, tuple[int, Reader] | None] = {}
        self._by_digest: dict[Hashable, list[tuple[int, Reader]]] = {}
        self.unread: dict[int, str] = {}
        """Why some tensors could not be compared."""
        self.shapes: dict[int, tuple[int, tuple[int, ...]]] = {}
        """The element type and the dimensions of each dense tensor."""
        self.readers: dict[int, Reader] = {}
        """What fetches the bytes of each numeric tensor that can be read."""

    def array(self, constant: int) -> NDArray[Any]:
        """The values of a tensor that has a reader, and one of NumPy's dtypes."""
        dtype, dims = self.shapes[constant]
        stored = np.dtype(helper.tensor_dtype_to_np_dtype(dtype)).newbyteorder("<")
        try:
            return np.frombuffer(self.readers[constant](), stored).reshape(dims)
        except _UNREADABLE as error:
            raise InputError(f"a tensor of shape {list(dims)} can't be read: {error}") from None

    def of_bytes(self, dtype: int, dims: tuple[int, ...], data: bytes) -> int:
        """The id of a tensor that is given as it would be in `raw_data`."""
        if prod(dims) > SMALL:
            return self.of_reader(dtype, dims, lambda: data)
        return self.of_key(dtype, dims, data)

    def of_key(self, dtype: int, dims: tuple[int, ...], content: Hashable) -> int:
        """The id of a tensor whose content compares exactly with `==`."""
        key = (dtype, dims, content)
        found = self._by_key.get(key)
        if found is None:
            read = partial(bytes, content) if isinstance(content, bytes) else None
            found = self._by_key[key] = self._new(dtype, dims, read)
        return found

    def of_reader(self, dtype: int, dims: tuple[int, ...], read: Reader) -> int:
        """The id of a tensor that `read` fetches, as it would be in `raw_data`."""
        try:
            if prod(dims) <= SMALL:
                return self.of_key(dtype, dims, bytes(read()))
            return self._of_large(dtype, dims, read)
        except _UNREADABLE as error:
            return self.unique(f"its data can't be read: {error}")

    def of_proto(self, tensor: TensorProto) -> int:
        """The id of a TensorProto."""
        dtype, dims = tensor.data_type, tuple(tensor.dims[:])
        if tensor.HasField("segment"):
            return self.unique("a segment of a tensor")
        if tensor.data_location == _EXTERNAL:
            return self._of_external(tensor, dtype, dims)
        if dtype == _STRING:
            return self.of_key(dtype, dims, tuple(tensor.string_data))
        if prod(dims) <= SMALL and (data := tensor.raw_data):
            return self.of_key(dtype, dims, data)
        return self.of_reader(dtype, dims, partial(_raw_bytes, tensor))

    def of_sparse(self, tensor: SparseTensorProto) -> int:
        """The id of a tensor that stays sparse, and so equals no dense one."""
        parts = (tuple(tensor.dims), self.of_proto(tensor.values), self.of_proto(tensor.indices))
        return self._by_key.setdefault(("sparse", parts), next(self._ids))

    def of_densified(self, tensor: SparseTensorProto) -> int:
        """The id of the dense tensor that a Constant node makes of a sparse one."""
        dims, dtype = tuple(tensor.dims), tensor.values.data_type
        is_external = tensor.values.data_location or tensor.indices.data_location
        if prod(dims) > _LARGEST_DENSIFIED or is_external or not _has_plain_zero(dtype):
            return self.of_key(dtype, dims, self.of_sparse(tensor))
        return self.of_reader(dtype, dims, partial(_dense_bytes, tensor))

    def unique(self, reason: str) -> int:
        """An id that no other tensor has, for one that can't be compared."""
        fresh = next(self._ids)
        self.unread[fresh] = reason
        return fresh

    def _new(self, dtype: int, dims: tuple[int, ...], read: Reader | None) -> int:
        fresh = next(self._ids)
        self.shapes[fresh] = (dtype, dims)
        if read is not None:
            self.readers[fresh] = read
        return fresh

    def _of_external(self, tensor: TensorProto, dtype: int, dims: tuple[int, ...]) -> int:
        if self._weights is not None:
            return self.of_reader(dtype, dims, partial(self._weights.read, tensor))
        place = frozenset((entry.key, entry.value) for entry in tensor.external_data)
        found = self.of_key(dtype, dims, place)
        self.unread[found] = "its data is in an external file; give base_dir to compare it"
        return found

    def _of_large(self, dtype: int, dims: tuple[int, ...], read: Reader) -> int:
        """A weight is not read until another has its shape, and is never kept in memory."""
        shape = (dtype, dims)
        if shape not in self._first_of_shape:
            fresh = self._new(dtype, dims, read)
            self._first_of_shape[shape] = (fresh, read)
            return fresh
        if first := self._first_of_shape[shape]:
            self._first_of_shape[shape] = None
            try:
                self._by_digest[shape, _sample(_view(first[1]))] = [first]
            except _UNREADABLE as error:
                self.unread[first[0]] = f"its data can't be read: {error}"
        data = _view(read)
        for bucket in self._buckets(shape, data):
            for other, read_other in bucket:
                if np.array_equal(data, _view(read_other)):
                    return other
        bucket.append((self._new(dtype, dims, read), read))
        return bucket[-1][0]

    def _buckets(
        self, shape: Hashable, data: NDArray[np.uint8]
    ) -> Iterable[list[tuple[int, Reader]]]:
        """The first tensor with this sample, and if there is one, the others with this checksum."""
        sampled = self._by_digest.setdefault((shape, _sample(data)), [])
        yield sampled
        if sampled:
            yield self._by_digest.setdefault((shape, zlib.crc32(data.data)), [])


def field_bytes(message: Any, name: str) -> bytes:
    """One field in its wire format. Reading floats through Python would quiet a signaling NaN."""
    alone = type(message)()
    alone.CopyFrom(message)
    alone.DiscardUnknownFields()
    for field, _ in alone.ListFields():
        if field.name != name:
            alone.ClearField(field.name)
    wire: bytes = alone.SerializeToString()
    return wire


def _raw_bytes(tensor: TensorProto) -> bytes:
    """A tensor's bits. Older releases of onnx change some floats on the way to NumPy."""
    if tensor.HasField("raw_data"):
        return tensor.raw_data
    if tensor.data_type in (TensorProto.FLOAT, TensorProto.COMPLEX64):
        wire = field_bytes(tensor, "float_data")
        return wire[len(wire) - 4 * len(tensor.float_data) :]
    if tensor.data_type in (TensorProto.DOUBLE, TensorProto.COMPLEX128):
        wire = field_bytes(tensor, "double_data")
        return wire[len(wire) - 8 * len(tensor.double_data) :]
    if tensor.data_type in (TensorProto.FLOAT16, TensorProto.BFLOAT16):
        return np.array(tensor.int32_data, np.int32).astype("<u2").tobytes()
    if TensorProto.FLOAT8E4M3FN <= tensor.data_type <= TensorProto.INT4:
        return np.array(tensor.int32_data, np.int32).astype("u1").tobytes()
    return numpy_helper.from_array(numpy_helper.to_array(tensor)).raw_data


def _has_plain_zero(dtype: int) -> bool:
    """Whether elements are whole bytes, and zero is all zero bits."""
    return 0 < dtype <= TensorProto.BFLOAT16 and dtype != TensorProto.STRING


def _dense_bytes(tensor: SparseTensorProto) -> bytes:
    indices = numpy_helper.to_array(tensor.indices)
    if indices.ndim == 2:
        indices = np.ravel_multi_index(tuple(indices.T), tuple(tensor.dims))
    width = numpy_helper.to_array(tensor.values).itemsize
    dense = np.zeros((prod(tensor.dims), width), np.uint8)
    dense[indices] = np.frombuffer(_raw_bytes(tensor.values), np.uint8).reshape(-1, width)
    return dense.tobytes()


def _view(read: Reader) -> NDArray[np.uint8]:
    return np.frombuffer(read(), np.uint8)


def _sample(data: NDArray[np.uint8]) -> bytes:
    # An odd stride meets every byte of an element.
    return data[:: len(data) // _SAMPLE_BYTES | 1].tobytes()
