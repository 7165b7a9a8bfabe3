"""From a file's bytes to chunks of UTF-8: pipes, gzip and Windows encodings."""

from __future__ import annotations

import codecs
import itertools
import json
import zlib
from collections.abc import Iterator
from typing import IO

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
_GZIP_STEP_BYTES = 1 << 16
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
    return _regrouped(_gunzipped(chunks)) if head.startswith(_GZIP_MAGIC) else chunks


def _gunzipped(chunks: Chunks) -> Chunks:
    """Unpacks gzip members in small steps, so that a bomb can't outrun the check."""
    member = zlib.decompressobj(zlib.MAX_WBITS + 16)
    size = compressed_size = 0
    for chunk in chunks:
        for start in range(0, len(chunk), _GZIP_STEP_BYTES):
            data = chunk[start : start + _GZIP_STEP_BYTES]
            compressed_size += len(data)
            while data := data.lstrip(b"\0") if member.eof else data:  # Tapes pad with zeros.
                if member.eof:
                    member = zlib.decompressobj(zlib.MAX_WBITS + 16)
                try:
                    unpacked = member.decompress(data, _CHUNK_BYTES)
                except zlib.error as error:
                    cause = f"before byte {compressed_size:,}: the gzip data is damaged ({error})"
                    raise InputError(cause) from None
                size += len(unpacked)
                check_expansion(size, compressed_size)
                yield unpacked
                data = member.unused_data if member.eof else member.unconsumed_tail
    if not member.eof:
        cause = f"byte {compressed_size:,}: the gzip data ends too soon; is the file truncated?"
        raise InputError(cause)


def _regrouped(chunks: Chunks) -> Chunks:
    """Joins small chunks, since the parser shares only large ones among threads."""
    group = bytearray()
    for chunk in chunks:
        group += chunk
        if len(group) >= _CHUNK_BYTES:
            yield bytes(group)
            group.clear()
    if group:
        yield bytes(group)


def as_utf8(chunks: Chunks) -> Chunks:
    """JSON text as UTF-8, whether it came as UTF-8, UTF-16 or UTF-32."""
    head, chunks = peek(chunks)
    encoding = json.detect_encoding(head)
    return chunks if encoding.startswith("utf-8") else _transcoded(chunks, encoding)


def _transcoded(chunks: Chunks, encoding: str) -> Chunks:
    decoder, size = codecs.getincrementaldecoder(encoding)(), 0
    for chunk in itertools.chain(chunks, [b""]):
        size += len(chunk)
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeDecodeError as error:
            place = f"byte {size - len(error.object) + error.start:,}"
            cause = f"the text isn't valid {encoding.upper()} ({error.reason})"
            raise InputError(f"{place}: {cause}") from None
        if text:
            yield text.encode()
