"""Keeps the cold start short."""

import gc
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def loading() -> Iterator[None]:
    """Pause the collector: a library or an API model is many new objects and no garbage."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def hasten(loader: Any) -> None:
    """Make a botocore session's loader of API models do no more than a few clients need."""
    from botocore.loaders import JSONFileLoader

    class PlainReader(JSONFileLoader):  # type: ignore[misc]
        """Plain dicts load twice as fast as botocore's ordered ones."""

        def _load_file(self, path: str, opener: Callable[..., Any]) -> Any:
            try:
                with opener(path, "rb") as file:
                    return json.load(file)
            except FileNotFoundError:
                return None

    loader.file_loader = PlainReader()
    # It would walk the folders of 400 services, only to word the error for an unknown name.
    loader.list_available_services = lambda type_name: _AnyService()


class _AnyService:
    def __contains__(self, name: str) -> bool:
        return True
