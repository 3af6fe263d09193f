"""A checksum of an ONNX file's weights, whatever another tool has done to the bytes around them.

The runtime has no `onnx` package, so it reads just enough of protobuf's wire format.
"""

import zlib
from collections.abc import Iterator

_GRAPH, _INITIALIZER = 7, 5  # field numbers, in ModelProto and in GraphProto
_VALUES = (4, 5, 7, 9, 10)  # TensorProto's fields that hold numbers
_VARINT, _BYTES, _FIXED_LENGTHS = 0, 2, {1: 8, 5: 4}  # wire types


def weights_checksum(model: bytes) -> int:
    """Of a file that has been parsed already. Names and order do not count."""
    sums = (
        zlib.crc32(values)
        for graph in _fields(memoryview(model), _GRAPH)
        for tensor in _fields(graph, _INITIALIZER)
        for values in _fields(tensor, *_VALUES)
    )
    return sum(sums) % 2**32


def _fields(message: memoryview, *numbers: int) -> Iterator[memoryview]:
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        if key & 7 in (_VARINT, _BYTES):
            value, at = _varint(message, at)
            if key & 7 == _BYTES:
                at += value
                if key >> 3 in numbers:
                    yield message[at - value : at]
        else:
            at += _FIXED_LENGTHS.get(key & 7, 0)


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while (byte := message[at]) & 0x80:
        value, shift, at = value | (byte & 0x7F) << shift, shift + 7, at + 1
    return value | byte << shift, at + 1
