"""Numbers: how they are spelt, and whether a type can hold one."""

import re
from decimal import Decimal

from bucketwire.recipes.columns.misfit import Misfit

_SIGNED = re.compile(r"\((?P<owed>.+)\)|(?P<trailing>.+)-|[-−](?P<minus>.+)|\+?(?P<plus>.+)", re.S)
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}'’"


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    # In threes or, with commas alone, in twos as in India.
    groups = r"(?:\d{3}(?P=gap))*|(?<=,)(?:\d\d,)+"
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{other}{_SPACES}])(?:{groups})\d{{3}}"
    return re.compile(
        rf"(?=[{mark}]?\d)(?P<whole>\d*|{grouped})(?:[{mark}](?P<part>\d+))?"
        r"(?P<power>[eE][-+]?\d{1,4})?",
        re.ASCII,
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def readings(text: str) -> dict[str, Decimal]:
    """What the text means under each decimal mark under which it is a number."""
    signed = _SIGNED.fullmatch(text)
    assert signed and signed.lastgroup  # noqa: PT018
    sign, digits = "" if signed["plus"] else "-", signed[signed.lastgroup]
    found = {}
    for mark, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(digits):
            whole, part, power = match.group("whole", "part", "power")
            if len(whole) > 1 and whole[0] == "0":
                raise Misfit("would lose its leading zeros as a number. Make the column a string.")
            whole = whole.replace(match["gap"], "") if match["gap"] else whole
            found[mark] = Decimal(f"{sign}{whole}.{part or ''}{power or ''}")
    return found


def digits_of(number: Decimal) -> tuple[int, int]:
    """How many digits it needs before the decimal mark, and after it."""
    if not number:
        return 0, 0
    return max(number.adjusted() + 1, 0), max(significant_digits(number) - number.adjusted() - 1, 0)


def significant_digits(number: Decimal) -> int:
    return len(bytes(number.as_tuple().digits).rstrip(b"\0"))


def fits_float(number: Decimal) -> bool:
    """Whether the nearest 64-bit float gives back every digit that was written."""
    nearest = float(number)
    if Decimal(repr(nearest)) == number:
        return True
    return Decimal(f"{nearest:.{significant_digits(number)}g}") == number
