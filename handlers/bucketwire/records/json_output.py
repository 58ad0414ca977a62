"""Writes records as JSON Lines."""

import math
from collections.abc import Iterable
from typing import Any

import msgspec

_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


def json_lines(records: Iterable[Any]) -> bytes:
    """Of Parquet's types, times become ISO 8601, bytes base64, and NaN and infinity strings."""
    lines = []
    for record in records:
        line = _encode(record)
        # msgspec writes NaN and infinity as null.
        lines.append(_encode(_spelt_out(record)) if b"null" in line else line)
    return b"\n".join([*lines, b""])


def _spelt_out(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _spelt_out(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_spelt_out, value))
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value
