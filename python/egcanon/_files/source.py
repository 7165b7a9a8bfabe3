"""From a file's bytes to chunks of UTF-8: pipes, gzip and Windows encodings."""

from __future__ import annotations

import gzip
import io
import itertools
import json
import zlib
from collections.abc import Iterator
from typing import IO, Any

from .._support.errors import InputError

Chunks = Iterator[bytes]

# The most that a pipe or a compressed file may deliver. A plain file has no limit.
MAX_BYTES = 32 << 30
# E-graphs compress 10 to 40 times, and a decompression bomb 1,000 times.
MAX_RATIO = 200
MIN_CHECKED_BYTES = 512 << 20

ZIP_MAGIC = b"PK"

_CHUNK_BYTES = 2 << 20
_HEAD_BYTES = 8
_GZIP_MAGIC = b"\x1f\x8b"
_OTHER_COMPRESSORS = {b"BZh": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}


def check_expansion(size: int, compressed_size: int) -> None:
    limit = min(MAX_BYTES, max(MIN_CHECKED_BYTES, MAX_RATIO * compressed_size))
    if size > limit:
        raise InputError(
            f"the data expands past the limit of {limit:,} bytes; "
            "if it is genuine, read it from an uncompressed file"
        )


def chunks_of(stream: IO[bytes] | IO[str], *, is_finite: bool) -> Chunks:
    size = 0
    try:
        while chunk := stream.read(_CHUNK_BYTES):
            size += len(chunk)
            if size > MAX_BYTES and not is_finite:
                raise InputError(f"the stream runs past the limit of {MAX_BYTES:,} bytes")
            yield chunk.encode(errors="surrogatepass") if isinstance(chunk, str) else bytes(chunk)
    except UnicodeDecodeError as error:
        raise InputError(f"{error}; open the file in binary mode") from None


def peek(chunks: Chunks) -> tuple[bytes, Chunks]:
    """The first few bytes, and all the chunks again."""
    first = b""
    while len(first) < _HEAD_BYTES and (chunk := next(chunks, b"")):
        first += chunk
    return first[:_HEAD_BYTES], itertools.chain([first] if first else [], chunks)


def decompressed(chunks: Chunks) -> Chunks:
    """The chunks, unpacked if they are gzip."""
    head, chunks = peek(chunks)
    for magic, name in _OTHER_COMPRESSORS.items():
        if head.startswith(magic):
            raise InputError(f"the file is compressed with {name}; unpack it, or use gzip")
    return _gunzipped(_ChunkFile(chunks)) if head.startswith(_GZIP_MAGIC) else chunks


def as_utf8(chunks: Chunks) -> Chunks:
    """JSON text as UTF-8, whether it came as UTF-8, UTF-16 or UTF-32."""
    head, chunks = peek(chunks)
    encoding = json.detect_encoding(head)
    return chunks if encoding.startswith("utf-8") else _transcoded(_ChunkFile(chunks), encoding)


class _ChunkFile(io.RawIOBase):
    """Chunks as a file, for the standard library's wrappers."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks = chunks
        self._current = io.BytesIO()
        self.position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (size := self._current.readinto(buffer)):
            self._current = io.BytesIO(next(self._chunks, b""))
            size = self._current.readinto(buffer)
        self.position += size
        return size


def _gunzipped(file: _ChunkFile) -> Chunks:
    unpacked = gzip.GzipFile(fileobj=io.BufferedReader(file), mode="rb")
    try:
        while chunk := unpacked.read(_CHUNK_BYTES):
            check_expansion(unpacked.tell(), file.position)
            yield chunk
    except EOFError:
        cause = "the gzip data ends too soon; is the file truncated?"
        raise InputError(f"byte {file.position:,}: {cause}") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        cause = f"the gzip data is damaged ({error})"
        raise InputError(f"before byte {file.position:,}: {cause}") from None


def _transcoded(file: _ChunkFile, encoding: str) -> Chunks:
    text = io.TextIOWrapper(file, encoding, newline="")  # type: ignore[type-var]
    try:
        while chunk := text.read(_CHUNK_BYTES // 4):
            yield chunk.encode()
    except UnicodeDecodeError as error:
        place = f"byte {file.position - len(error.object) + error.start:,}"
        cause = f"the text isn't valid {encoding.upper()} ({error.reason})"
        raise InputError(f"{place}: {cause}") from None
