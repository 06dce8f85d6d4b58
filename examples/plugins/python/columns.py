"""Turns a column's buffers into Python values and back, as docs/contract.md lays them out.

Nothing is rounded, so a decimal is its text, a date is days since 1970, a time is nanoseconds,
and a timestamp is `(seconds, nanoseconds)`, with the offset as a third item if it has one.
An array is a list, a map is a list of `(key, value)`, and a nested row is a dict.
"""

import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

from wit_world.imports.types import Column

Json = dict[str, Any]
DataType = str | Json

FIXED = {
    "tinyint": "<b",
    "smallint": "<h",
    "int": "<i",
    "bigint": "<q",
    "float": "<f",
    "double": "<d",
    "date": "<i",
    "time": "<q",
    "timestamp": "<qI",
    "timestamp_tz": "<qIi",
}
HELD_LIKE: dict[str, DataType] = {
    "float_vector": {"array": "float"},
    "sparse_float_vector": {"map": {"key": "int", "value": "float"}},
    "binary_vector": "bytes",
    "float16_vector": "bytes",
    "bfloat16_vector": "bytes",
}


def decode(data_type: DataType, count: int, buffers: Iterator[Column]) -> list[Any]:
    """Reads `count` cells from the next column, and from its children after it."""
    name, inner = _split(data_type)
    column = next(buffers)
    spans = [slice(start, end) for start, end in pairwise(column.offsets)]
    cells: list[Any]
    if name in FIXED:
        unpacked = struct.iter_unpack(FIXED[name], column.data)
        cells = [parts if len(parts) > 1 else parts[0] for parts in unpacked]
    elif name == "null":
        cells = [None] * count
    elif name == "boolean":
        cells = [_bit(column.data, index) for index in range(count)]
    elif name == "bytes":
        cells = [column.data[span] for span in spans]
    elif name in ("string", "decimal"):
        cells = [column.data[span].decode() for span in spans]
    elif name == "array":
        items = decode(inner, column.offsets[-1], buffers)
        cells = [items[span] for span in spans]
    elif name == "map":
        keys = decode(inner["key"], column.offsets[-1], buffers)
        values = decode(inner["value"], column.offsets[-1], buffers)
        cells = [list(zip(keys[span], values[span], strict=True)) for span in spans]
    elif name == "row":
        cells = decode_rows(inner, count, buffers)
    else:
        raise TypeError(f"unknown column type {name}")
    if not column.validity:
        return cells
    return [cell if _bit(column.validity, index) else None for index, cell in enumerate(cells)]


def decode_rows(fields: list[Json], count: int, buffers: Iterator[Column]) -> list[Json]:
    members = {field["name"]: decode(field["type"], count, buffers) for field in fields}
    return [{name: cells[index] for name, cells in members.items()} for index in range(count)]


def encode(data_type: DataType, cells: Sequence[Any]) -> list[Column]:
    """Gives the column of these cells, followed by its children."""
    name, inner = _split(data_type)
    present = [cell is not None for cell in cells]
    column = Column(b"" if all(present) else _bits(present), [], b"")
    if name in FIXED:
        column.data = b"".join(_pack(FIXED[name], cell) for cell in cells)
    elif name == "boolean":
        column.data = _bits(cells)
    elif name in ("bytes", "string", "decimal"):
        pieces = [cell.encode() if isinstance(cell, str) else cell or b"" for cell in cells]
        column.offsets, column.data = _offsets(pieces), b"".join(pieces)
    elif name in ("array", "map"):
        column.offsets = _offsets([cell or [] for cell in cells])
        items = [item for cell in cells for item in cell or []]
        if name == "array":
            return [column, *encode(inner, items)]
        keys, values = [key for key, _ in items], [value for _, value in items]
        return [column, *encode(inner["key"], keys), *encode(inner["value"], values)]
    elif name == "row":
        return [column, *encode_rows(inner, [cell or {} for cell in cells])]
    return [column]


def encode_rows(fields: list[Json], rows: Sequence[Json]) -> list[Column]:
    members = (encode(field["type"], [row.get(field["name"]) for row in rows]) for field in fields)
    return [column for member in members for column in member]


def _split(data_type: DataType) -> tuple[str, Any]:
    """A type's name and its parameters."""
    if isinstance(data_type, str):
        return _split(HELD_LIKE[data_type]) if data_type in HELD_LIKE else (data_type, None)
    return next(iter(data_type.items()))


def _pack(layout: str, cell: float | tuple[int, ...] | None) -> bytes:
    if cell is None:
        return bytes(struct.calcsize(layout))
    return struct.pack(layout, *cell) if isinstance(cell, tuple) else struct.pack(layout, cell)


def _offsets(pieces: Sequence[Sequence[Any]]) -> list[int]:
    return list(accumulate(map(len, pieces), initial=0))


def _bit(bits: bytes, index: int) -> bool:
    return bool(bits[index // 8] >> index % 8 & 1)


def _bits(flags: Sequence[Any]) -> bytes:
    bits = bytearray((len(flags) + 7) // 8)
    for index, flag in enumerate(flags):
        bits[index // 8] |= bool(flag) << index % 8
    return bytes(bits)
