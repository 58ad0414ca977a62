"""Ready-made handlers. Each is one call, and safe to run twice."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bucketwire.recipes.images.recipe import thumbnails

# Imported on first use, so that a handler's cold start pays for its own recipe alone.
_LAZY = {
    "thumbnails": "images.recipe",
}

__all__ = ["thumbnails"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'bucketwire.recipes' has no attribute {name!r}")
        return getattr(import_module(f"bucketwire.recipes.{_LAZY[name]}"), name)
