"""The name by which Lambda finds a handler."""

import sys

from constructs import Construct

from bucketwire.errors import ConfigError
from bucketwire.handlers.base import BaseHandler


def find_entry_point(handler: BaseHandler) -> str | None:
    """Where the handler is bound: in the module that made it or, after a factory, in a sibling."""
    home = handler.module.partition(".")[0]
    siblings = sorted(name for name in sys.modules if name.startswith(f"{home}."))
    for module in (handler.module, *siblings):
        names = getattr(sys.modules.get(module), "__dict__", {})
        if module != handler.module and any(map(_is_construct, names.values())):
            continue
        for name, value in names.items():
            if value is handler:
                return f"{module}.{name}"
    return None


def _is_construct(value: object) -> bool:
    return Construct in (value if isinstance(value, type) else type(value)).__mro__


def importable_entry_point(handler: BaseHandler) -> str:
    if handler.module.rpartition(".")[2] == "__main__":
        raise ConfigError(
            "it is defined in the script that CDK runs, which Lambda cannot import. "
            "Move it to a module of its own, and import it from there."
        )
    entry_point = find_entry_point(handler)
    if entry_point is None:
        raise ConfigError(
            f"Lambda finds a handler by name, and no top-level name in {handler.module} holds "
            "this one. Define or assign it at the top level of a module."
        )
    if len(entry_point) > 128:
        raise ConfigError(f"{entry_point} is over Lambda's 128 characters. Shorten a name in it.")
    return entry_point
