"""The quick way through plain JSON Lines: Arrow's own parser, for as long as it can be trusted.

Arrow rounds long numbers, and takes NaN and broken UTF-8. On any doubt this gives up, and the
file is read record by record, which either keeps the value or names its line.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.json import ParseOptions, ReadOptions, read_json

BLOCK_BYTES = 1 << 20

_MASK = bytes.maketrans(b"123456789.E", b"0000000000e")
# Under the mask: more digits than a float is sure to keep, and a power near the end of its range.
_RISKS = (b"0" * 16, b"0e-000")
_NUMBER = re.compile(rb"(?<=[-:,\[\s])\d+(\.\d+)?([eE][-+]?\d+)?(?=[,\]}\s])")
_DIGITS = re.compile(rb"0*")


class StartAgain(Exception):
    """The tables so far are of no use. The next pass will do better."""


def arrow_tables(file: BinaryIO, schema: Any) -> Iterator[Any]:
    """Raises `StartAgain` at the first block that is not plainly of `schema`."""
    parsing = ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
    while block := file.read(BLOCK_BYTES):
        block = (block + file.readline(BLOCK_BYTES)).lstrip(b"\r\n")
        if not block:
            continue
        if not block.startswith(b"{") or b"\0" in block:
            raise StartAgain
        try:
            reading = ReadOptions(use_threads=False, block_size=len(block) + 1)
            table = read_json(pa.BufferReader(block), reading, parsing)
            table.validate(full=True)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise StartAgain from None
        floats = [leaf for column in table.columns for leaf in _floats(column)]
        if table.num_rows != block.count(b"\n{") + 1 or (floats and not _exact(floats, block)):
            raise StartAgain
        yield table


def has_decimals(type: Any) -> bool:
    """Arrow would read those from strings too."""
    inner = (type.field(n).type for n in range(type.num_fields))
    return bool(pa.types.is_decimal(type)) or any(map(has_decimals, inner))


def _floats(column: Any) -> Iterator[Any]:
    if pa.types.is_floating(column.type):
        yield column
    elif pa.types.is_list(column.type):
        yield from _floats(pc.list_flatten(column))
    elif pa.types.is_struct(column.type):
        for field in column.flatten():
            yield from _floats(field)


def _exact(floats: list[Any], block: bytes) -> bool:
    # Below 2**53 a float holds every integer, which leaves only fractions to look for.
    if not all(pc.all(pc.less(pc.abs(leaf), 2.0**53), min_count=0).as_py() for leaf in floats):
        return False
    masked = block.translate(_MASK)
    for risk in _RISKS:
        end = 0
        while (start := masked.find(risk, end)) >= 0:
            end = _DIGITS.match(masked, start + len(risk)).end()  # type: ignore[union-attr]
            while masked[start - 1] == ord("0"):
                start -= 1
            number = _NUMBER.match(block, start)
            if number and number.lastindex and not _prints_back(number[0].decode()):
                return False
    return True


def _prints_back(text: str) -> bool:
    nearest = repr(float(text))
    try:
        return nearest == text or Decimal(nearest) == Decimal(text)
    except ArithmeticError:
        return False
