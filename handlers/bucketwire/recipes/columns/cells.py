"""Turns one file's values into the types that their columns were given."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec

from bucketwire.recipes.columns import numbers, times
from bucketwire.recipes.columns.declared import ColumnType, Files
from bucketwire.recipes.columns.misfit import Misfit

Habits = dict[str, list[str]]
"""By column, the decimal marks or the orders of day and month that its clear values use."""

_NUMBERS = ("integer", "decimal", "float")
_TIMES = ("date", "timestamp")
_BOOLEANS = dict.fromkeys(["true", "t", "yes", "y", "1"], True)
_BOOLEANS |= dict.fromkeys(["false", "f", "no", "n", "0"], False)
_LONGEST = 200  # No number or date is longer, and the patterns need not meet one that is.
_is_plain_integer = re.compile(r"-?[1-9][0-9]{0,17}|0").fullmatch
_encode = msgspec.json.Encoder(decimal_format="number").encode


class Cells:
    """A value such as 1.234 or 01/02/2024 is read as the file's clear values are, or refused.

    `records` starts another pass over the file, which is made once, on meeting such a value.
    """

    def __init__(
        self,
        types: Mapping[str, ColumnType],
        files: Files,
        records: Callable[[], Iterable[Any]],
        habits: Habits | None = None,
    ) -> None:
        self.types = types
        self.habits = habits
        self._files = files
        self._records = records

    def read(self, column: str, value: Any) -> Any:
        """The value in its column's type, or None for a missing one. Raises `Misfit`."""
        try:
            return self._typed(column, self.types[column], value)
        except Misfit as misfit:
            raise misfit.of(column, value) from None

    def _typed(self, column: str, type: ColumnType, value: Any) -> Any:
        if value is None or (type.name == "string" and isinstance(value, str)):
            return value
        if type.name in ("string", "json"):
            return _encode(value).decode()
        if isinstance(value, str) and (value := value.strip()) in self._files.missing:
            return None
        if type.name in _NUMBERS:
            return self._number(column, type, value)
        if type.name in _TIMES:
            moment = self._meaning(column, value)
            if type.name == "date":
                return times.as_date(moment)
            return times.as_instant(moment, self._files.zone)
        if (truth := _BOOLEANS.get(str(value).lower())) is None:
            raise Misfit("is none of true, false, yes, no, 1 and 0. Mend it, or the column's type.")
        return truth

    def _number(self, column: str, type: ColumnType, value: Any) -> int | float | Decimal:
        if isinstance(value, str) and _is_plain_integer(value):
            value = int(value)
        is_number = isinstance(value, int | Decimal) and not isinstance(value, bool)
        number = Decimal(value) if is_number else self._meaning(column, value)
        if type.name == "float":
            if not numbers.fits_float(number):
                raise Misfit("has more digits than a float keeps. Make the column a decimal.")
            return float(number)
        if type.name == "integer":
            if isinstance(value, str) and "e" in value.lower():
                raise Misfit("is how a spreadsheet rounds a long number. Write all of its digits.")
            if not (-(2**63) <= number < 2**63 and number == int(number)):
                raise Misfit("is no 64-bit integer. Make the column a decimal or a string.")
            return int(number)
        if type.precision:
            before, after = numbers.digits_of(number)
            if before > type.precision - type.scale or after > type.scale:
                raise Misfit(
                    f"does not fit decimal({type.precision},{type.scale}). Widen the type."
                )
        return number

    def _meaning(self, column: str, value: Any) -> Any:
        readings = self._readings(column, value)
        meanings = set(readings.values())
        if len(meanings) == 1:
            return meanings.pop()
        if readings and (habit := self._habit(column)):
            return readings[habit]
        if self.types[column].name in _NUMBERS:
            raise Misfit(self._no_number(readings))
        raise Misfit(self._no_date(readings))

    def _readings(self, column: str, value: Any) -> Mapping[str, Any]:
        if not isinstance(value, str) or not 0 < len(value) < _LONGEST:
            return {}
        if self.types[column].name in _TIMES:
            return times.readings(value, self._files.date_format)
        found, declared = numbers.readings(value), self._files.decimal_mark
        return {mark: number for mark, number in found.items() if declared in (None, mark)}

    def _habit(self, column: str) -> str | None:
        """That of the column or, if it shows none, of all the columns like it."""
        if self.habits is None:
            self.habits = self._survey()
        family = _NUMBERS if self.types[column].name in _NUMBERS else _TIMES
        alike = [name for name, type in self.types.items() if type.name in family]
        shown = self.habits.get(column) or {h for name in alike for h in self.habits.get(name, ())}
        return next(iter(shown)) if len(shown) == 1 else None

    def _survey(self) -> Habits:
        seen: dict[str, set[str]] = {
            column: set() for column, type in self.types.items() if type.name in _NUMBERS + _TIMES
        }
        for record in self._records():
            for column, habits in seen.items():
                if isinstance(record, dict) and isinstance(value := record.get(column), str):
                    with suppress(Misfit):
                        if len(readings := self._readings(column, value.strip())) == 1:
                            habits.update(readings)
        return {column: sorted(habits - {""}) for column, habits in seen.items()}

    def _no_number(self, readings: Mapping[str, Any]) -> str:
        if readings:
            return (
                f"could be {readings['.']} or {readings[',']}. "
                "Say which with decimal_mark='.' or decimal_mark=','."
            )
        mark = self._files.decimal_mark
        return (
            f"is not a number{f' with the decimal mark {mark!r}' if mark else ''}. "
            "Mend it, list it in missing=, or make the column a string."
        )

    def _no_date(self, readings: Mapping[str, Any]) -> str:
        if readings:
            return (
                f"could be {' or '.join(str(moment.date()) for moment in readings.values())}. "
                "Say which with date_format=, such as '%d/%m/%Y' or '%m/%d/%Y'."
            )
        return (
            f"is not a date like {self._files.date_format or '2024-12-25'}. "
            "Mend it, list it in missing=, or give date_format=, such as '%d/%m/%y'."
        )
