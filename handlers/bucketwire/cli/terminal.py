"""Writing users' text to a terminal, where it must stay text."""

import sys


def plain(text: object) -> str:
    """Spell out control characters, so that a key cannot move the cursor or forge a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def complain(message: str) -> None:
    print(f"bucketwire: {plain(message)}", file=sys.stderr)
