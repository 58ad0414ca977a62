"""Turns values into Arrow arrays, of types that widen as far as the values call for."""

from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from itertools import accumulate, chain, count, repeat
from operator import itemgetter
from types import NoneType
from typing import Any

import pyarrow as pa

from bucketwire.recipes.columns.declared import MOST_DIGITS
from bucketwire.recipes.columns.misfit import Misfit, shown
from bucketwire.recipes.columns.numbers import digits_of, fits_float

MOST_FIELDS = 2000

Column = Callable[[list[Any]], Any]
"""Gives an array of all the values, or raises `Misfit`."""

_KINDS = {
    str: "text",
    int: "a number",
    Decimal: "a number",
    bool: "true or false",
    list: "an array",
    dict: "an object",
}


class Fields:
    """The columns of records, or the fields of the objects in one column."""

    def __init__(self, known: Mapping[str, Column], new: Callable[[str], Column]) -> None:
        self._columns = dict(known)
        self._new = new

    def arrays(self, objects: list[dict[str, Any]]) -> dict[str, Any]:
        # Objects of the right size that have every known field have no other.
        if set(map(len, objects)) == {len(self._columns)}:
            try:
                values = [list(map(itemgetter(name), objects)) for name in self._columns]
            except KeyError:
                pass
            else:
                pairs = zip(self._columns.items(), values, strict=True)
                return {name: column(some) for (name, column), some in pairs}
        for name in dict.fromkeys(chain.from_iterable(objects)):
            if name not in self._columns:
                self._columns[name] = self._new(name)
        return {
            name: column(list(map(dict.get, objects, repeat(name))))
            for name, column in self._columns.items()
        }


class Inferred:
    """A `Column` of JSON values. `fields` counts those of the whole file."""

    def __init__(self, path: tuple[str, ...], fields: Iterator[int] | None = None) -> None:
        self._path = path
        self._count = fields or count(1)
        self._kind: str | None = None
        self._number = pa.int64()
        self._inner: Any = None
        if next(self._count) > MOST_FIELDS:
            raise Misfit(
                f"the file has more than {MOST_FIELDS:,} different fields. "
                f"If {shown(path[0])} is a map, give it the type 'json' in columns=."
            )

    def __call__(self, values: list[Any]) -> Any:
        types = set(map(type, values)) - {NoneType}
        kinds = {_KINDS[type] for type in types} | set(filter(None, [self._kind]))
        if len(kinds) > 1:
            raise self._misfit(f"is {' on one line and '.join(sorted(kinds))} on another.")
        self._kind = next(iter(kinds), None)
        match self._kind:
            case "a number":
                return self._numbers(values, types)
            case "true or false":
                return pa.array(values, pa.bool_())
            case "an array":
                return self._lists(values)
            case "an object":
                return self._objects(values)
        return pa.array(values, pa.string())  # Also for only nulls, which few engines can read.

    def _numbers(self, values: list[Any], types: set[type]) -> Any:
        if self._number == pa.int64() and Decimal not in types:
            try:
                return pa.array(values, pa.int64())
            except OverflowError:
                self._number = pa.decimal128(MOST_DIGITS, 0)
        if not pa.types.is_decimal(self._number):
            if (floats := as_floats(values)) is not None:
                self._number = pa.float64()
                return floats
            self._number = pa.decimal128(MOST_DIGITS, 0)
        digits = [digits_of(Decimal(value or 0)) for value in values] or [(0, 0)]
        scale = max(self._number.scale, *map(itemgetter(1), digits))
        if max(digits)[0] + scale > MOST_DIGITS:
            raise self._misfit(f"needs more than {MOST_DIGITS} digits to keep its numbers exact.")
        self._number = pa.decimal128(MOST_DIGITS, scale)
        return as_decimals(values, self._number)

    def _lists(self, values: list[Any]) -> Any:
        self._inner = self._inner or Inferred(self._path, self._count)
        lists = [value or () for value in values]
        offsets = pa.array([0, *accumulate(map(len, lists))], pa.int32())
        members = self._inner(list(chain.from_iterable(lists)))
        return pa.ListArray.from_arrays(offsets, members, mask=_nulls(values))

    def _objects(self, values: list[Any]) -> Any:
        self._inner = self._inner or Fields(
            {}, lambda name: Inferred((*self._path, name), self._count)
        )
        arrays = self._inner.arrays([value or {} for value in values])
        if not arrays:  # Parquet has no group without fields.
            return pa.array([None if value is None else "{}" for value in values], pa.string())
        return pa.StructArray.from_arrays(list(arrays.values()), list(arrays), mask=_nulls(values))

    def _misfit(self, fault: str) -> Misfit:
        return Misfit(
            f"{shown('.'.join(self._path))} {fault} Give {shown(self._path[0])} a type in "
            "columns=: 'string' and 'json' keep anything."
        )


def as_floats(values: list[int | Decimal | None]) -> Any:
    """None if a float would change one of them."""
    texts = list(map(str, values))
    # A float keeps any 15 digits, unless the exponent is out of its range.
    in_doubt = max(map(len, texts), default=0) > 15 or "E" in "".join(texts)
    if in_doubt and not all(fits_float(Decimal(value or 0)) for value in values):
        return None
    return pa.array([None if text == "None" else float(text) for text in texts], pa.float64())


def as_decimals(values: list[Any], type: Any) -> Any:
    """Of numbers that are known to fit. Arrow would count needless zeros against the type."""
    exact = [v if v is None else Decimal(f"{Decimal(v or 0):.{type.scale}f}") for v in values]
    return pa.array(exact, type)


def _nulls(values: list[Any]) -> Any:
    return pa.array([value is None for value in values], pa.bool_())
