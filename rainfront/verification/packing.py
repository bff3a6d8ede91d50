"""The stored form of tallies and maps: a version byte, then a JSON header and arrays, in zstd."""

import json
from collections.abc import Iterable

import numpy as np
import zstandard

from rainfront.errors import InputError

_VERSION = b"\x01"


def pack(header: object, arrays: Iterable[np.ndarray]) -> bytes:
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-(len(text) + 1) % 8) + b"\n"  # so that the arrays are read back aligned
    body = b"".join([text, *(array.tobytes() for array in arrays)])
    return _VERSION + zstandard.ZstdCompressor(level=1, write_checksum=True).compress(body)


def unpack(data: bytes) -> tuple[bytes, memoryview]:
    """The header's JSON, and the bytes of the arrays."""
    if data[:1] != _VERSION:
        raise InputError("the stored scores have a format that this version cannot read")
    try:
        body = zstandard.decompress(data[1:])
    except zstandard.ZstdError:
        raise InputError("the stored scores are damaged") from None
    end = body.index(b"\n")
    return body[:end], memoryview(body)[end + 1 :]
