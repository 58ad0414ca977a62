"""Infers the types of CSV columns: only one from which each cell's text can be had back."""

import re
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import Any

import pyarrow as pa

from bucketwire.recipes.columns.declared import MOST_DIGITS

_is_fixed_point = re.compile(r"-?(?:0|[1-9][0-9]{0,17})\.[0-9]{1,18}").fullmatch
_might_be_thousands = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}").fullmatch


def _boolean(text: str) -> bool | None:
    return {"true": True, "false": False}.get(text.lower())


def _integer(text: str) -> int | None:
    number = int(text)
    return number if str(number) == text and -(2**63) <= number < 2**63 else None


def _float(text: str) -> float | None:
    number = float(text)
    plain = text[-1].isdigit() and "e" not in text  # 1e-05 may be a part number.
    return number if plain and repr(number) in (text, f"{text}.0") else None


def _date(text: str) -> date | None:
    day = date.fromisoformat(text)
    return day if day.isoformat() == text else None


class InferredText:
    """A `Column` of cells. An empty one is null."""

    def __init__(self, decimal_mark: str | None) -> None:
        self._mark = decimal_mark
        self._scale = 0
        # Whether some cell has shown that a point is no separator of thousands.
        self._sure = decimal_mark is not None
        self._empty = True
        self._candidates: dict[str, Callable[[str], Any]] = {
            "bool": _boolean,
            "int64": _integer,
            "date32": _date,
            "float64": lambda text: _float(self._pointed(text)),
            "decimal": self._decimal,
        }

    def __call__(self, cells: list[str | None]) -> Any:
        texts = [text for text in dict.fromkeys(cells) if text] if self._candidates else []
        self._empty &= not texts
        read = {name: _all(reader, texts) for name, reader in self._candidates.items()}
        self._candidates = {n: r for n, r in self._candidates.items() if read[n] is not None}
        self._sure = self._sure or any("." in t and not _might_be_thousands(t) for t in texts)
        name = next(iter(self._candidates), None)
        if name is None or self._empty or (name in ("float64", "decimal") and not self._sure):
            return pa.array([cell or None for cell in cells], pa.string())
        values = dict(zip(texts, read[name] or (), strict=True))
        type = pa.decimal128(MOST_DIGITS, self._scale) if name == "decimal" else name
        return pa.array(list(map(values.get, cells)), type)  # type: ignore[arg-type]

    def _pointed(self, text: str) -> str:
        return text.translate({ord(","): ".", ord("."): ","}) if self._mark == "," else text

    def _decimal(self, text: str) -> Decimal | None:
        if not _is_fixed_point(text := self._pointed(text)):
            return None
        scale = len(text.partition(".")[2])
        self._scale = self._scale or scale
        return Decimal(text) if scale == self._scale else None


def _all(reader: Callable[[str], Any], texts: list[str]) -> list[Any] | None:
    values = []
    for text in texts:
        try:
            values.append(reader(text))
        except ValueError:
            return None
        if values[-1] is None:
            return None
    return values
